#pragma once

#include <uv.h>

#include <cstdint>

#include "platform/platform.h"

namespace loopscope {

// Milliseconds on the performance.now() timeline. The CPU's counter is several times cheaper than
// uv_hrtime, but is trusted only for a millisecond after each uv_hrtime reading, so drift, a
// suspended machine or a counter that jumps cannot build up an error.
class Clock {
 public:
  void SetOrigin(double hrtime_ms) {
    *this = Clock();
    origin_ = hrtime_ms;
  }
  double origin() const { return origin_; }

  // The loop's thread only.
  double Now() {
    uint64_t ticks = platform::CpuCounter() - anchor_ticks_;
    if (LOOPSCOPE_UNLIKELY(ticks >= trusted_ticks_)) return Anchor();
    return anchor_ + static_cast<double>(static_cast<int64_t>(ticks)) * ms_per_tick_;
  }

  // Any thread.
  double Exact() const { return static_cast<double>(uv_hrtime()) / 1e6 - origin_; }

 private:
  double Anchor();
  void Calibrate();

  uint64_t anchor_ticks_ = 0;
  uint64_t trusted_ticks_ = 0;
  double anchor_ = 0;
  double ms_per_tick_ = 0;
  double origin_ = 0;

  uint64_t calibration_ticks_ = 0;
  double calibration_start_ = 0;
  double last_estimate_ = 0;
};

}  // namespace loopscope
