#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "sampler/causes.h"

namespace loopscope {

// A sleep of a few milliseconds in a callback uses no CPU, so no signal samples it, and it fits
// between two looks of the watchdog. Once a look has caught one, the watchdog also looks at fixed
// instants while the loop is busy. Each that finds the thread asleep stands for one step.
//
// A sleep of microseconds, as in fsync on a fast disk, is over before the watchdog has woken. Where
// those come in a row, it also looks just before each instant, and the thread's clocks tell for
// what share of the time between the two looks it slept.
class SleepGrid {
 public:
  bool is_on() const { return looks_left_ > 0; }

  void NoteLook(bool caught_asleep) {
    looks_left_ = caught_asleep ? kLooksAfterSleep : std::max(looks_left_ - 1, 0);
  }

  double NextLook(double now) const {
    double instant = NextAfter(now), early = instant - kLeadMs;
    return paired_looks_left_ > 0 && early > now ? early : instant;
  }

  static bool HasBriefSleeps(const SinceLook& since) {
    return since.off_cpu > 0 &&
           since.turns >= std::max(kFewestBriefSleeps, since.elapsed / kLeadMs);
  }

  // A look can come very late, even because it got its CPU only when the thread fell asleep. So it
  // counts the instants in the time for which the thread has been off the CPU, and just before.
  double Weigh(double now, const SinceLook& since) {
    bool is_brief = HasBriefSleeps(since);
    paired_looks_left_ = is_brief ? kLooksAfterSleep : std::max(paired_looks_left_ - 1, 0);
    double unweighed = now - std::exchange(weighed_until_, now);
    if (!is_brief) return StepsIn(now, std::min(since.most_off_cpu + kUsualLatenessMs, unweighed));
    // Waking up is much of such a sleep, so the wait for a CPU counts too.
    return StepsIn(now, since.elapsed) * (1 - since.cpu / since.elapsed);
  }

 private:
  // No whole number, so as not to keep step with timers or the kernel's tick.
  static constexpr double kStepMs = 3.37;
  static constexpr double kLeadMs = 0.25;
  // The kernel's timer slack, and waking a core.
  static constexpr double kUsualLatenessMs = 0.15;
  // One turn may follow a look that took the thread's CPU, and another a single long sleep.
  static constexpr double kFewestBriefSleeps = 3;
  // The grid stays on while about one look in this many finds the thread asleep.
  static constexpr int kLooksAfterSleep = 250;

  static double NextAfter(double time) { return (std::floor(time / kStepMs) + 1) * kStepMs; }
  static double StepsIn(double now, double last_ms) {
    return kStepMs * (std::floor(now / kStepMs) - std::floor((now - last_ms) / kStepMs));
  }

  double weighed_until_ = 0;
  int looks_left_ = 0;
  int paired_looks_left_ = 0;
};

}  // namespace loopscope
