#pragma once

#include <algorithm>
#include <cmath>

namespace loopscope {

// A sleep of a few milliseconds in a callback uses no CPU, so no signal samples it, and it fits
// between two looks of the watchdog. Once a look has caught one, the watchdog also looks at fixed
// instants while the loop is busy. Each that finds the thread asleep stands for one step.
class SleepGrid {
 public:
  bool is_on() const { return looks_left_ > 0; }

  void NoteLook(bool caught_asleep) {
    looks_left_ = caught_asleep ? kLooksAfterSleep : std::max(looks_left_ - 1, 0);
  }

  static double NextAfter(double time) { return (std::floor(time / kStepMs) + 1) * kStepMs; }

  // A look can come late, even because it got its CPU only when the thread fell asleep. So it
  // counts the instants in the time for which the thread has been off the CPU.
  static double Weight(double now, double off_cpu) {
    return NextAfter(now) - NextAfter(now - off_cpu);
  }

 private:
  // No whole number, so as not to keep step with timers or the kernel's tick.
  static constexpr double kStepMs = 3.37;
  // The grid stays on while about one look in this many finds the thread asleep.
  static constexpr int kLooksAfterSleep = 250;

  int looks_left_ = 0;
};

}  // namespace loopscope
