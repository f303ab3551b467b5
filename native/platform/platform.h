// Everything that differs by operating system, compiler or CPU, apart from libuv's own structures.
// What only Linux, or Windows on x64, can do is in linux_*.cpp and windows.cpp. Elsewhere it
// reports that it is unavailable.
#pragma once

#include <uv.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#ifdef _MSC_VER
#include <intrin.h>
#endif

#if defined(_WIN32) && (defined(_M_X64) || defined(__x86_64__))
#define LOOPSCOPE_WINDOWS
#endif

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

// Roughly. A local's address would not do, since a sanitizer may keep locals elsewhere.
inline uintptr_t StackPointer() {
#if defined(__GNUC__)
  return reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
#else
  return reinterpret_cast<uintptr_t>(_AddressOfReturnAddress());
#endif
}

// Whether the counter is steady and the same on every core.
bool CpuCounterIsSafe();

// Milliseconds of CPU that the calling thread has used.
double ThreadCpuTime();
#ifdef _WIN32
// It grows in steps of the system's tick, which is 15.6 ms.
double CpuTimeOf(HANDLE thread);
#endif
// How often the calling thread has given up its CPU to sleep. Only where it has a run-queue time.
double ThreadSleeps();

// 0 if it cannot be read, as when the host has no descriptor to spare.
double ResidentBytes();

// libuv aborts when it closes a descriptor under 3, and gets one if the program has closed its own.
// While this lives, those numbers are taken.
class StandardDescriptors {
 public:
  StandardDescriptors();
  ~StandardDescriptors();

 private:
  std::vector<int> held_;
};

// A function or variable of the running process, by the linker's name for it; null if it has none.
void* FindSymbol(const char* name);

// A worker that ends would otherwise unload the addon from under its threads and V8's callbacks.
void KeepAddonLoaded();

// Null on failure. The mapping outlives the descriptor.
void* MapFile(int fd, size_t bytes, bool writable);
void UnmapFile(void* memory, size_t bytes);

// As libuv would read it from the environment, if its pool started now.
unsigned ThreadPoolSize();

// Whether the limits on tasks and address space allow this many more threads, and still leave the
// host a reserve: libuv aborts if it cannot start its pool. True where it cannot be told.
bool HasRoomForThreads(int count);
// The same for the threads of another process, which has an address space of its own.
bool HasRoomForTasks(int count);

constexpr size_t kThreadStackBytes = 256 << 10;

// Both start a thread with that small a stack, if there is room for it. Nobody waits for a detached
// one.
bool StartThread(uv_thread_t* thread, void (*work)(void*), void* argument);
bool StartDetachedThread(void (*work)(void*), void* argument);

// The thread owns the closure, and with that what it has captured.
template <typename Closure>
bool RunDetached(Closure closure) {
  auto* held = new Closure(std::move(closure));
  auto run = [](void* held) { (*std::unique_ptr<Closure>(static_cast<Closure*>(held)))(); };
  if (StartDetachedThread(run, held)) return true;
  delete held;
  return false;
}

// What tells one file from another.
struct FileId {
  uint64_t device = 0, inode = 0;

  static FileId Of(const uv_stat_t& status);
  bool operator==(const FileId& other) const {
    return device == other.device && inode == other.inode;
  }
};

// A descriptor, and the file that it first stood for. The host can close any descriptor and get its
// number again for another file, which must then be neither written to nor closed.
class File {
 public:
  enum Ownership { kBorrowed, kOwned };

  File(int fd, Ownership ownership);
  ~File();
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  int fd() const { return fd_; }
  FileId id() const { return id_; }
  bool is_open() const { return fd_ >= 0; }
  bool SameAs(const File& other) const { return fd_ == other.fd_ && IsAt(other.fd_); }

  // Blocks until all is written, or cannot be. It changes none of the descriptor's flags.
  bool Write(std::string_view text) const;

 private:
  bool IsAt(int fd) const;

  int fd_;
  Ownership ownership_;
  FileId id_;
};

// Copies memory of this process that may be unmapped. Safe in a signal handler.
bool ReadMemory(uintptr_t address, void* target, size_t bytes);
// Replaces each address with the word at it, or with 0. Safe in a signal handler.
void ReadWords(uintptr_t* addresses, size_t count);

// For each mapping that looks like a stack of this size, where its thread's first frames would be.
// `own_start` is that place for the calling thread, which must be one of ours.
std::vector<uintptr_t> FindStacks(size_t bytes, uintptr_t own_start);

// Zero where it cannot be read.
template <typename Value>
Value Read(uintptr_t address) {
  Value value;
  return ReadMemory(address, &value, sizeof value) ? value : Value{};
}

// For a rare read that must also work on macOS, or with no /proc. Not for a signal handler.
bool ReadMemorySlowly(uintptr_t address, void* target, size_t bytes);

// For a number that another thread writes with no lock, where an old value will do.
#ifdef __SANITIZE_THREAD__
__attribute__((no_sanitize_thread, noinline))
#endif
inline double
Peek(const volatile double& number) {
  return number;
}

struct Registers {
  uintptr_t pc, sp, fp;
  uintptr_t return_address;  // If the function that runs has made no frame.
};

// What the kernel knows of the thread that constructs it. Any thread may ask.
class ThreadState {
 public:
  struct Activity {
    bool runnable = false;
    bool asleep = false;  // Neither is true where it cannot be told.
    const char* system_call = nullptr;
    uintptr_t stack_pointer = 0;
  };

  struct Scheduling {
    double run_queue_time = 0;
    double turns = 0;  // How often it has been given a CPU.
  };

  enum Detail { kClocksOnly, kWithActivity };

  explicit ThreadState(Detail detail);

  // Milliseconds; always 0 where unavailable.
  double CpuTime() const;
  Scheduling ReadScheduling() const;
  double RunQueueTime() const { return ReadScheduling().run_queue_time; }
  bool has_run_queue_time() const { return schedstat_.is_open(); }
  Activity CurrentActivity() const;

  // Windows has no CpuTimer, but one thread can stop another for a moment. `callback` runs
  // meanwhile, under the rules of a signal handler, since the stopped thread may hold any lock.
  static bool CanSuspend();
  void WhileSuspended(const std::function<void(const Registers&)>& callback) const;

 private:
  [[maybe_unused]] int id_;
  std::shared_ptr<void> handle_;
  [[maybe_unused]] mutable uintptr_t suspended_at_ = 0;
  File schedstat_;
  File syscall_;
  File stat_;
  // The host may close the file.
  [[maybe_unused]] mutable std::atomic<double> run_queue_time_{0};
};

// Milliseconds for which CPU limits have held back the process's cgroup, since the first call.
double ThrottledTime();
// gVisor counts a thread's CPU time in ticks of the wall clock, also while its host holds it back.
bool CpuClockCountsTicks();

// In bytes, of the cgroup with the lowest limit. Both are 0 where there is none.
struct ContainerMemory {
  double used = 0;  // Without the cache of files, which the kernel drops before it kills.
  double limit = 0;
};
ContainerMemory ReadContainerMemory();

// Interrupts the constructing thread for each interval of CPU time that it uses. A thread that
// sleeps uses none, so it is never woken, and no system call of its is cut short.
class CpuTimer {
 public:
  // Runs in a signal handler. `cpu_time` is the milliseconds that the call stands for.
  using Callback = void (*)(void* data, const Registers& registers, double cpu_time);

  // Null where there is no such timer, or ReadMemory does not work.
  static std::unique_ptr<CpuTimer> Create(Callback callback, void* data);
  virtual ~CpuTimer() = default;

  virtual void SetInterval(double ms) = 0;

  // Its handler ignores a signal that comes from no timer. Linux only.
  static int Signal();
};

class Mutex {
 public:
  Mutex() { uv_mutex_init(&mutex_); }
  ~Mutex() { uv_mutex_destroy(&mutex_); }
  Mutex(const Mutex&) = delete;
  Mutex& operator=(const Mutex&) = delete;

 private:
  friend class Lock;
  friend class Condition;
  uv_mutex_t mutex_;
};

class Lock {
 public:
  explicit Lock(Mutex& mutex) : mutex_(mutex.mutex_) { uv_mutex_lock(&mutex_); }
  ~Lock() { uv_mutex_unlock(&mutex_); }

 private:
  uv_mutex_t& mutex_;
};

// On libuv's, because std::condition_variable would tie a prebuild to a recent libstdc++.
class Condition {
 public:
  Condition() { uv_cond_init(&condition_); }
  ~Condition() { uv_cond_destroy(&condition_); }

  void Notify() { uv_cond_broadcast(&condition_); }

  // With `mutex` held. Returns whether `done` became true within `ms`.
  template <typename Done>
  bool Wait(Mutex& mutex, double ms, Done done) {
    uint64_t deadline = uv_hrtime() + static_cast<uint64_t>(ms * 1e6);
    for (uint64_t now = uv_hrtime(); !done() && now < deadline; now = uv_hrtime()) {
      uv_cond_timedwait(&condition_, &mutex.mutex_, deadline - now);
    }
    return done();
  }

 private:
  uv_cond_t condition_;
};

}  // namespace loopscope::platform
