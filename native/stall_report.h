#pragma once

#include <napi.h>

#include <vector>

#include "causes.h"
#include "hooks.h"
#include "watchdog.h"

namespace loopscope {

// The raw facts of one stretch, for lib/stalls to interpret.
class StallReport {
 public:
  // Describes the stretch in progress up to `now`. Without a watchdog there are only the times.
  StallReport(Hooks& hooks, Watchdog* watchdog, double now);

  Napi::Value ToValue(Napi::Env env) const;

 private:
  double start_;
  double duration_;
  double iteration_;
  double phases_[kPhaseCount];
  bool watched_;
  CauseTimes causes_{};
  double suspended_ = 0;
  double runnable_ = 0;
  std::vector<Sample> samples_;
};

}  // namespace loopscope
