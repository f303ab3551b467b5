#pragma once

#include "recording/log_sink.h"
#include "sampler/stall.h"

namespace loopscope {

// Where one monitor wants its hang notices.
struct HangSink {
  double after;
  std::shared_ptr<LogSink> log;
  double reported_at = -1;
};

// The line for the stretch in progress. `sample` is a recent one, or null.
std::string HangNotice(const StallFacts& hang, Phase phase, double thread_id, const Sample* sample);

}  // namespace loopscope
