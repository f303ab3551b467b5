#pragma once

#include <atomic>

namespace loopscope::platform {

// A long sleep that another thread can end, and that knows when a stop of the process began. It
// needs a CpuTimer to exist, whose signal it borrows. The constructing thread is the one that
// sleeps.
class Nap {
 public:
  Nap();

  // An End at any time after Plan, which is for under a second, cuts Take short.
  void Plan(double ms);
  void Take();

  // Any thread.
  void End();
  // How much of it had passed when it was ended, or the process was stopped. Otherwise all of it.
  double TimeBeforeInterruption() const;

 private:
  // The kernel's struct timespec.
  struct Time {
    long seconds = 0;
    std::atomic<long> nanoseconds{0};
  };

  [[maybe_unused]] int thread_ = 0;
  std::atomic<double> planned_{0};
  Time wanted_, left_;
};

}  // namespace loopscope::platform
