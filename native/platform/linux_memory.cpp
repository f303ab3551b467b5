// Reads the process's own memory through the kernel, so that a wrong address is only an error.
#include <algorithm>

#include "platform/linux_files.h"

#ifdef LOOPSCOPE_LINUX

#include <sys/syscall.h>
#include <sys/uio.h>

namespace loopscope::platform {
namespace {

long ReadOwnMemory(const iovec* target, const iovec* sources, size_t count) {
  static const pid_t process = getpid();
  return syscall(SYS_process_vm_readv, process, target, 1, sources, count, 0);
}

// A seccomp filter may kill the process for process_vm_readv, and cannot be asked beforehand. An
// emulator may refuse the call.
bool MayReadOwnMemory() {
  if (FindNumber("\nSeccomp:\t", ReadFile("/proc/thread-self/status")) != 0u) return false;
  char source = 0, target;
  iovec from{&source, 1}, to{&target, 1};
  return ReadOwnMemory(&to, &from, 1) == 1;
}

// Empty where process_vm_readv serves instead. Negative if the file cannot be opened either.
std::optional<int> MemoryFile() {
  static const std::optional<int> fd =
      MayReadOwnMemory() ? std::nullopt : std::optional(Open("/proc/self/mem"));
  return fd;
}

}  // namespace

bool ReadMemory(uintptr_t address, void* target, size_t bytes) {
  iovec from{reinterpret_cast<void*>(address), bytes}, to{target, bytes};
  std::optional<int> file = MemoryFile();
  long read =
      file ? syscall(SYS_pread64, *file, target, bytes, address) : ReadOwnMemory(&to, &from, 1);
  return read == static_cast<long>(bytes);
}

void ReadWords(uintptr_t* addresses, size_t count) {
  constexpr size_t kBatch = 32;
  while (count > 0) {
    size_t batch = std::min(count, kBatch);
    iovec sources[kBatch], target{addresses, batch * sizeof *addresses};
    for (size_t index = 0; index < batch; index++) {
      sources[index] = {reinterpret_cast<void*>(addresses[index]), sizeof *addresses};
    }
    // The kernel stops at the first address that it cannot read.
    size_t done = MemoryFile() ? 0 : std::max(ReadOwnMemory(&target, sources, batch), 0L) / 8;
    if (done < batch) {
      addresses[done] = Read<uintptr_t>(reinterpret_cast<uintptr_t>(sources[done].iov_base));
      done++;
    }
    addresses += done;
    count -= done;
  }
}

// A stack lies right above a small guard. Its top is not told, since the kernel may join it to the
// next mapping. The C library keeps the same data at the top of each, so our own gives the depth.
std::vector<uintptr_t> FindStacks(size_t bytes, uintptr_t own_start) {
  constexpr uintptr_t kLargestGuard = 1 << 16;
  std::string maps = ReadFile("/proc/self/maps");
  std::vector<uintptr_t> tops;
  uintptr_t guard_end = 0, own_top = 0;
  // Each line begins with "start-end permissions".
  for (size_t at = 0, next; (next = maps.find('\n', at)) != maps.npos; at = next + 1) {
    std::string_view line = std::string_view(maps).substr(at, next - at);
    uintptr_t start = NumberAfter("", line, 16), end = NumberAfter("-", line, 16);
    if (start == guard_end && end - start >= bytes) tops.push_back(start + bytes);
    if (start == guard_end && start <= own_start && own_start < end)
      own_top = start + kThreadStackBytes;
    bool is_guard = line.find(" ---p ") != line.npos && end - start <= kLargestGuard;
    guard_end = is_guard ? end : 0;
  }
  if (own_top == 0) return {};
  for (uintptr_t& top : tops) top -= own_top - own_start;
  return tops;
}

}  // namespace loopscope::platform

#else

namespace loopscope::platform {

#ifndef LOOPSCOPE_WINDOWS
bool ReadMemory(uintptr_t, void*, size_t) { return false; }
#endif

void ReadWords(uintptr_t* addresses, size_t count) {
  std::transform(addresses, addresses + count, addresses, Read<uintptr_t>);
}

std::vector<uintptr_t> FindStacks(size_t, uintptr_t) { return {}; }

}  // namespace loopscope::platform

#endif

bool loopscope::platform::ReadMemorySlowly(uintptr_t address, void* target, size_t bytes) {
  if (ReadMemory(address, target, bytes)) return true;
#ifdef _WIN32
  return false;
#else
  // The kernel refuses to write to a pipe from a wrong address.
  uv_file ends[2];
  if (uv_pipe(ends, UV_NONBLOCK_PIPE, UV_NONBLOCK_PIPE) != 0) return false;
  auto length = static_cast<ssize_t>(bytes);
  bool is_copied = write(ends[1], reinterpret_cast<void*>(address), bytes) == length &&
                   read(ends[0], target, bytes) == length;
  for (int fd : ends) close(fd);
  return is_copied;
#endif
}
