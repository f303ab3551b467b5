// Everything that differs by operating system, compiler or CPU, apart from libuv's own structures.
#pragma once

#include <cstddef>
#include <cstdint>

#if defined(__GNUC__)
#define LOOPSCOPE_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#else
#define LOOPSCOPE_UNLIKELY(condition) (condition)
#endif

namespace loopscope::platform {

inline uint64_t CpuCounter() {
#if defined(__GNUC__) && defined(__aarch64__)
  uint64_t ticks;
  __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
  return ticks;
#elif defined(__GNUC__) && defined(__x86_64__)
  return __builtin_ia32_rdtsc();
#else
  return 0;
#endif
}

// Whether the counter is steady and the same on every core.
bool CpuCounterIsSafe();

// Milliseconds of CPU that the calling thread has used.
double ThreadCpuTime();

// How long the constructing thread has been runnable without running. Any thread may read it.
class RunQueueClock {
 public:
  RunQueueClock();
  ~RunQueueClock();
  RunQueueClock(const RunQueueClock&) = delete;
  RunQueueClock& operator=(const RunQueueClock&) = delete;

  bool available() const { return fd_ >= 0; }
  double Read() const;  // Milliseconds; always 0 where unavailable.
  // Whether the thread is running or ready to; false where that cannot be told.
  bool IsRunnable() const;

 private:
  int fd_ = -1;
  int state_fd_ = -1;
};

// A function of the running process, by its C or Itanium C++ name; null where there is none.
void* FindSymbol(const char* name);

// Null on failure. The mapping outlives the descriptor.
void* MapFile(int fd, size_t bytes);
void UnmapFile(void* memory, size_t bytes);

// Runs `work` on a thread that nobody waits for.
bool RunDetached(void (*work)(void*), void* argument);

}  // namespace loopscope::platform
