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
  wanted_.nanoseconds = left_.nanoseconds = static_cast<long>(ms * 1e6);
}

double Nap::TimeBeforeInterruption() const {
  return planned_ - static_cast<double>(left_.nanoseconds) / 1e6;
}

#ifdef LOOPSCOPE_LINUX

Nap::Nap() : thread_(static_cast<int>(syscall(SYS_gettid))) {}

// Unlike a wait on a condition, this call writes down the time left before its thread is stopped.
void Nap::Take() {
  left_.nanoseconds = 0;
  syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &wanted_, &left_);
}

// A signal that comes before the call is lost, so the call is left nothing to sleep for.
void Nap::End() {
  wanted_.nanoseconds = 0;
  syscall(SYS_tgkill, getpid(), thread_, CpuTimer::Signal());
}

#else

Nap::Nap() = default;
void Nap::Take() {}
void Nap::End() {}

#endif

}  // namespace loopscope::platform
