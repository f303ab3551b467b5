#include "platform/nap.h"

#include "platform/linux_files.h"

#ifdef LOOPSCOPE_LINUX
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#endif

namespace loopscope::platform {

void Nap::Plan(double ms) {
  planned_ = ms;
  left_.nanoseconds = static_cast<long>(ms * 1e6);
  Arm(ms);
}

double Nap::TimeBeforeInterruption() const {
  return planned_ - static_cast<double>(left_.nanoseconds) / 1e6;
}

#ifdef LOOPSCOPE_LINUX

Nap::Nap() : thread_(static_cast<int>(syscall(SYS_gettid))) {}

void Nap::Arm(double ms) { wanted_.nanoseconds = static_cast<long>(ms * 1e6); }

// Unlike a wait on a condition, this call writes down the time left before its thread is stopped.
void Nap::Take() {
  left_.nanoseconds = 0;
  syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &wanted_, &left_);
}

// A signal that comes before the call is lost, so the call is left nothing to sleep for.
void Nap::End() {
  Arm(0);
  syscall(SYS_tgkill, getpid(), thread_, CpuTimer::Signal());
}

#elif defined(LOOPSCOPE_WINDOWS)

// The thread suspends the loop's after a nap, and must not lose its CPU meanwhile. Windows before
// 2018 refuses CREATE_WAITABLE_TIMER_HIGH_RESOLUTION.
Nap::Nap() {
  SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_HIGHEST);
  constexpr DWORD kHighResolution = 2;
  HANDLE timer = CreateWaitableTimerExW(nullptr, nullptr, kHighResolution, TIMER_ALL_ACCESS);
  timer_.reset(timer ? timer : CreateWaitableTimerW(nullptr, FALSE, nullptr), CloseHandle);
}

// In units of 100 ns, and negative for a time from now.
void Nap::Arm(double ms) {
  LARGE_INTEGER due;
  due.QuadPart = -1 - static_cast<LONGLONG>(ms * 1e4);
  SetWaitableTimer(timer_.get(), &due, 0, nullptr, nullptr, FALSE);
}

void Nap::Take() {
  left_.nanoseconds = 0;
  if (WaitForSingleObject(timer_.get(), INFINITE) == WAIT_FAILED)
    uv_sleep(static_cast<unsigned>(planned_));
}

void Nap::End() { Arm(0); }

#else

Nap::Nap() = default;
void Nap::Arm(double) {}
void Nap::Take() {}
void Nap::End() {}

#endif

}  // namespace loopscope::platform
