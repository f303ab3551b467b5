#include "platform.h"

#include <uv.h>

#include <charconv>
#include <cstring>

#ifndef _WIN32
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
#endif

namespace loopscope::platform {
namespace {

bool StartThread(uv_thread_t* thread, void (*work)(void*), void* argument) {
  uv_thread_options_t options{UV_THREAD_HAS_STACK_SIZE, 256 * 1024};
  return uv_thread_create_ex(thread, &options, work, argument) == 0;
}

}  // namespace

#ifdef __linux__

// The kernel checks the counter across cores and stops keeping time by it if it misbehaves.
bool CpuCounterIsSafe() {
  int fd = open("/sys/devices/system/clocksource/clocksource0/current_clocksource",
                O_RDONLY | O_CLOEXEC);
  if (fd < 0) return false;
  char name[32] = {};
  bool was_read = read(fd, name, sizeof name - 1) > 0;
  close(fd);
  return was_read && CpuCounter() != 0 &&
         (std::strcmp(name, "tsc\n") == 0 || std::strcmp(name, "arch_sys_counter\n") == 0);
}

RunQueueClock::RunQueueClock()
    : fd_(open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC)),
      state_fd_(open("/proc/thread-self/stat", O_RDONLY | O_CLOEXEC)) {}

RunQueueClock::~RunQueueClock() {
  if (available()) close(fd_);
  if (state_fd_ >= 0) close(state_fd_);
}

bool RunQueueClock::IsRunnable() const {
  char text[64] = {};
  if (pread(state_fd_, text, sizeof text - 1, 0) <= 0) return false;
  // The state follows the thread's name, which is in brackets and may hold any itself.
  const char* name_end = std::strrchr(text, ')');
  return name_end != nullptr && std::strncmp(name_end, ") R", 3) == 0;
}

double RunQueueClock::Read() const {
  char text[96] = {};
  if (!available() || pread(fd_, text, sizeof text - 1, 0) <= 0) return 0;
  // The second field. sscanf and strtoull would tie the binary to the glibc that built it.
  uint64_t waiting_ns = 0;
  const char* space = std::strchr(text, ' ');
  if (space != nullptr) std::from_chars(space + 1, text + sizeof text, waiting_ns);
  return static_cast<double>(waiting_ns) / 1e6;
}

#else

bool CpuCounterIsSafe() { return false; }
RunQueueClock::RunQueueClock() = default;
RunQueueClock::~RunQueueClock() = default;
double RunQueueClock::Read() const { return 0; }
bool RunQueueClock::IsRunnable() const { return false; }

#endif

#ifdef _WIN32

double ThreadCpuTime() {
  FILETIME created, exited, kernel, user;
  GetThreadTimes(GetCurrentThread(), &created, &exited, &kernel, &user);
  auto to_ms = [](FILETIME time) {
    return (time.dwHighDateTime * 4294967296.0 + time.dwLowDateTime) / 1e4;
  };
  return to_ms(kernel) + to_ms(user);
}

void* FindSymbol(const char*) { return nullptr; }

void* MapFile(int fd, size_t bytes) {
  HANDLE mapping = CreateFileMappingW(uv_get_osfhandle(fd), nullptr, PAGE_READWRITE, 0, 0, nullptr);
  if (mapping == nullptr) return nullptr;
  void* memory = MapViewOfFile(mapping, FILE_MAP_WRITE, 0, 0, bytes);
  CloseHandle(mapping);
  return memory;
}

void UnmapFile(void* memory, size_t) { UnmapViewOfFile(memory); }

bool RunDetached(void (*work)(void*), void* argument) {
  // A worker that ends would otherwise unload the addon from under the thread.
  HMODULE addon;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                     reinterpret_cast<LPCWSTR>(work), &addon);
  uv_thread_t thread;
  if (!StartThread(&thread, work, argument)) return false;
  CloseHandle(thread);
  return true;
}

#else

double ThreadCpuTime() {
  timespec used{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return static_cast<double>(used.tv_sec) * 1e3 + static_cast<double>(used.tv_nsec) / 1e6;
}

// Through libuv, because a binary that links to dlsym on glibc 2.34 loads on no earlier one.
void* FindSymbol(const char* name) {
  uv_lib_t process;
  void* address = nullptr;
  if (uv_dlopen(nullptr, &process) == 0) uv_dlsym(&process, name, &address);
  uv_dlclose(&process);
  return address;
}

void* MapFile(int fd, size_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  return memory == MAP_FAILED ? nullptr : memory;
}

void UnmapFile(void* memory, size_t bytes) { munmap(memory, bytes); }

bool RunDetached(void (*work)(void*), void* argument) {
  // Looked up for the same reason as dlsym is avoided. uv_thread_detach needs libuv 1.50.
  static auto* const detach = reinterpret_cast<int (*)(pthread_t)>(FindSymbol("pthread_detach"));
  uv_thread_t thread;
  if (detach == nullptr || !StartThread(&thread, work, argument)) return false;
  detach(thread);
  return true;
}

#endif

}  // namespace loopscope::platform
