// The log lines that the addon words itself, since no collector is there to.
#pragma once

#include "recording/log_sink.h"
#include "sampler/stall.h"

namespace loopscope {

// Where one monitor wants its hang notices.
struct HangSink {
  double after;
  std::shared_ptr<LogSink> log;
  double reported_at = -1;
  // The latest look in the first half of `after`, and the thread's time awake by then.
  double halfway = -1, awake_at_halfway = 0;
};

// How the line of a hang begins, also in its record.
std::string HangMessage(const RawStall& hang);
// The line for the stretch in progress. `sample` is a recent one, or null.
std::string HangNotice(const RawStall& hang, double thread_id, const Sample* sample);

std::string WarningNotice(const std::string& message);

}  // namespace loopscope
