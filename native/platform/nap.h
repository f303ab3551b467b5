#pragma once

#include <atomic>
#include <memory>

namespace loopscope::platform {

// A long sleep that another thread can end, and that knows when a stop of the process began. On
// Linux it needs a CpuTimer to exist, whose signal it borrows. On Windows it is the one sleep that
// is not rounded to the system's tick. The constructing thread is the one that sleeps.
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
  void Arm(double ms);

  // The kernel's struct timespec.
  struct Time {
    long seconds = 0;
    std::atomic<long> nanoseconds{0};
  };

  [[maybe_unused]] int thread_ = 0;
  std::shared_ptr<void> timer_;
  std::atomic<double> planned_{0};
  Time wanted_, left_;
};

}  // namespace loopscope::platform
