// What lib/monitor/resources/ needs of the addon.
#pragma once

#include <napi.h>

#include <limits>

#include "hooks/hooks.h"

namespace loopscope {

// Has JavaScript called between two stretches, to count what keeps the loop alive.
class Census {
 public:
  explicit Census(Hooks& hooks) : hooks_(hooks) {}

  // For one call, at the loop's first turn from `at` on. With `wakes`, a loop that has turned since
  // the last call is not left to sleep much past that time.
  void Plan(Napi::Function take, double at, bool wakes);
  void Cancel();

  // Null unless it is due. It needs a handle scope.
  napi_value TakeIfDue(double now);
  bool IsIdleAt(double now) const { return now < at_ && (!wakes_ || has_alarm_); }
  bool wakes() const { return wakes_; }

 private:
  Hooks& hooks_;
  Napi::FunctionReference take_;
  double at_ = std::numeric_limits<double>::infinity();
  bool wakes_ = false;
  bool has_alarm_ = false;
  uv_timer_t alarm_;
};

void ExportCensus(Napi::Env env, Napi::Object exports);

}  // namespace loopscope
