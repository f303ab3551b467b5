#include "platform/platform.h"

#include <algorithm>
#include <charconv>

#ifndef _WIN32
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
#endif

namespace loopscope::platform {
namespace {

constexpr unsigned kFullPipeSleepMs = 10;

bool Stat(int fd, uv_stat_t& status) {
  uv_fs_t request;
  if (uv_fs_fstat(nullptr, &request, fd, nullptr) != 0) return false;
  status = request.statbuf;
  return true;
}

// Far above the lowest free number, which the host may be about to open.
int Duplicate([[maybe_unused]] int fd) {
#ifdef _WIN32
  return -1;
#else
  constexpr int kLowestNumber = 200;
  return fcntl(fd, F_DUPFD_CLOEXEC, kLowestNumber);
#endif
}

}  // namespace

unsigned ThreadPoolSize() {
  constexpr unsigned kDefaultSize = 4, kLargestSize = 1024;
  char text[16];
  size_t length = sizeof text;
  if (uv_os_getenv("UV_THREADPOOL_SIZE", text, &length) != 0) return kDefaultSize;
  unsigned size = 0;
  std::from_chars(text, text + length, size);
  return std::clamp(size, 1u, kLargestSize);
}

bool StartThread(uv_thread_t* thread, void (*work)(void*), void* argument) {
  uv_thread_options_t options{UV_THREAD_HAS_STACK_SIZE, kThreadStackBytes};
  return HasRoomForThreads(1) && uv_thread_create_ex(thread, &options, work, argument) == 0;
}

FileId FileId::Of(const uv_stat_t& status) {
#ifdef _WIN32
  // A volume's serial number is not always given, so it can differ between two calls.
  return {0, status.st_ino};
#else
  return {status.st_dev, status.st_ino};
#endif
}

File::File(int fd, Ownership ownership) : fd_(fd), ownership_(ownership) {
  uv_stat_t status;
  if (fd >= 0 && Stat(fd, status)) {
    id_ = FileId::Of(status);
  } else {
    fd_ = -1;
  }
}

File::~File() {
  uv_fs_t request;
  if (ownership_ == kOwned && IsAt(fd_)) uv_fs_close(nullptr, &request, fd_, nullptr);
}

bool File::IsAt(int fd) const {
  uv_stat_t status;
  return is_open() && Stat(fd, status) && FileId::Of(status) == id_;
}

bool File::Write(std::string_view text) const {
  // A copy cannot change its file between the check and the write. With no descriptor to spare for
  // one, that instant is risked.
  File copy(Duplicate(fd_), kOwned);
  int fd = copy.is_open() ? copy.fd_ : fd_;
  while (!text.empty() && IsAt(fd)) {
    uv_fs_t request;
    uv_buf_t buffer =
        uv_buf_init(const_cast<char*>(text.data()), static_cast<unsigned>(text.size()));
    // Node ignores SIGPIPE, so a closed pipe is only an error.
    int written = uv_fs_write(nullptr, &request, fd, &buffer, 1, -1, nullptr);
    if (written == UV_EAGAIN) {
      uv_sleep(kFullPipeSleepMs);
    } else if (written <= 0) {
      break;
    } else {
      text.remove_prefix(written);
    }
  }
  return text.empty();
}

// On Linux, libuv's own function is one that aborts for a descriptor under 3.
double ResidentBytes() {
  size_t bytes = 0;
#ifdef __linux__
  // Opening it takes four times as long as reading it. Threads may still be using it at exit.
  static const File& file = *new File(open("/proc/self/statm", O_RDONLY | O_CLOEXEC), File::kOwned);
  char text[64];
  char* end = text + std::max<ssize_t>(pread(file.fd(), text, sizeof text, 0), 0);
  if (char* space = std::find(text, end, ' '); space != end) std::from_chars(space + 1, end, bytes);
  bytes *= getpagesize();
#else
  uv_resident_set_memory(&bytes);
#endif
  return static_cast<double>(bytes);
}

#ifdef _WIN32

StandardDescriptors::StandardDescriptors() = default;
StandardDescriptors::~StandardDescriptors() = default;

double CpuTimeOf(HANDLE thread) {
  FILETIME created, exited, kernel{}, user{};
  GetThreadTimes(thread, &created, &exited, &kernel, &user);
  auto to_ms = [](FILETIME time) {
    return (time.dwHighDateTime * 4294967296.0 + time.dwLowDateTime) / 1e4;
  };
  return to_ms(kernel) + to_ms(user);
}

double ThreadCpuTime() { return CpuTimeOf(GetCurrentThread()); }

void* FindSymbol(const char* name) {
  return reinterpret_cast<void*>(GetProcAddress(GetModuleHandleW(nullptr), name));
}

void KeepAddonLoaded() {
  HMODULE addon;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                     reinterpret_cast<LPCWSTR>(&KeepAddonLoaded), &addon);
}

void* MapFile(int fd, size_t bytes, bool writable) {
  HANDLE mapping =
      CreateFileMappingW(uv_get_osfhandle(fd), nullptr, writable ? PAGE_READWRITE : PAGE_READONLY,
                         0, static_cast<DWORD>(bytes), nullptr);
  if (mapping == nullptr) return nullptr;
  void* memory = MapViewOfFile(mapping, writable ? FILE_MAP_WRITE : FILE_MAP_READ, 0, 0, bytes);
  CloseHandle(mapping);
  return memory;
}

void UnmapFile(void* memory, size_t) { UnmapViewOfFile(memory); }

bool StartDetachedThread(void (*work)(void*), void* argument) {
  uv_thread_t thread;
  if (!StartThread(&thread, work, argument)) return false;
  CloseHandle(thread);
  return true;
}

#else

StandardDescriptors::StandardDescriptors() {
  for (int fd = 0; fd <= STDERR_FILENO; fd++) {
    if (fcntl(fd, F_GETFD) < 0) held_.push_back(open("/dev/null", O_RDONLY | O_CLOEXEC));
  }
}

StandardDescriptors::~StandardDescriptors() {
  for (int fd : held_) close(fd);
}

double ThreadCpuTime() {
  timespec used{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return static_cast<double>(used.tv_sec) * 1e3 + static_cast<double>(used.tv_nsec) / 1e6;
}

// The linker's nodelete flag sees to it on Linux, and macOS unloads nothing that has thread-locals.
void KeepAddonLoaded() {}

// Through libuv, because a binary that links to dlsym on glibc 2.34 loads on no earlier one.
void* FindSymbol(const char* name) {
  uv_lib_t process;
  void* address = nullptr;
  if (uv_dlopen(nullptr, &process) == 0) uv_dlsym(&process, name, &address);
  uv_dlclose(&process);
  return address;
}

void* MapFile(int fd, size_t bytes, bool writable) {
  void* memory = mmap(nullptr, bytes, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED, fd, 0);
  return memory == MAP_FAILED ? nullptr : memory;
}

void UnmapFile(void* memory, size_t bytes) { munmap(memory, bytes); }

bool StartDetachedThread(void (*work)(void*), void* argument) {
  // Looked up for the same reason as dlsym is avoided. uv_thread_detach needs libuv 1.50.
  static auto* const detach = reinterpret_cast<int (*)(pthread_t)>(FindSymbol("pthread_detach"));
  uv_thread_t thread;
  if (detach == nullptr || !StartThread(&thread, work, argument)) return false;
  detach(thread);
  return true;
}

#endif

}  // namespace loopscope::platform
