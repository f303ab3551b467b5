#include "hooks/clock.h"

#include <cmath>

namespace loopscope {
namespace {

constexpr double kTrustedMs = 1;
constexpr double kCalibrationMs = 5;
// Estimates of the counter's rate must agree this closely. The clock then runs twice that much
// slow between anchors, so that an anchor only ever moves it forward.
constexpr double kRateTolerance = 0.0002;
constexpr double kLongestAnchorReadMs = 0.002;

}  // namespace

double Clock::Anchor() {
  static const bool counter_is_safe = platform::CpuCounterIsSafe();
  if (!counter_is_safe) return Exact();

  uint64_t before = platform::CpuCounter();
  anchor_ = Exact();
  anchor_ticks_ = platform::CpuCounter();
  trusted_ticks_ = 0;
  bool preempted =
      static_cast<double>(anchor_ticks_ - before) * ms_per_tick_ > kLongestAnchorReadMs;
  if (preempted) return anchor_;

  if (anchor_ - calibration_start_ >= kCalibrationMs) Calibrate();
  if (ms_per_tick_ > 0) trusted_ticks_ = static_cast<uint64_t>(kTrustedMs / ms_per_tick_);
  return anchor_;
}

void Clock::Calibrate() {
  double ticks = static_cast<double>(anchor_ticks_ - calibration_ticks_);
  double estimate = (anchor_ - calibration_start_) / ticks;
  bool steady = std::fabs(estimate - last_estimate_) < estimate * kRateTolerance;
  ms_per_tick_ = steady ? estimate * (1 - 2 * kRateTolerance) : 0;
  last_estimate_ = estimate;
  calibration_start_ = anchor_;
  calibration_ticks_ = anchor_ticks_;
}

}  // namespace loopscope
