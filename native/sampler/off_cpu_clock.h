#pragma once

#include <algorithm>
#include <utility>

#include "hooks/hooks.h"
#include "sampler/sample.h"

namespace loopscope {

// No tick finds a thread that is off the CPU, so each tick is told how much busy time went by like
// that since the tick before. It is for the loop's thread and its signal handler.
class OffCpuClock {
 public:
  explicit OffCpuClock(Hooks& hooks) : hooks_(hooks), last_(Read()) {}

  // A collection's own sample stands for that time.
  void LeaveOut(double ms) { left_out_.Set(left_out_.Get() + ms); }

  OffCpu TakeSinceLast() {
    // The present wait is not known before it ends.
    if (hooks_.writer().stretch_start() < 0) return {};
    Reading before = std::exchange(last_, Read());
    double off_cpu = std::max(0.0, last_.off_cpu - before.off_cpu);
    // The kernel also counts the wait on waking from poll, which is no busy time.
    double queued = std::min(off_cpu, last_.run_queue - before.run_queue);
    return {queued, off_cpu - queued};
  }

 private:
  struct Reading {
    double off_cpu, run_queue;
  };

  Reading Read() const {
    double busy = hooks_.clock().Exact() - platform::Peek(hooks_.writer().counters().wait_time);
    return {busy - thread_.CpuTime() - left_out_.Get(), thread_.RunQueueTime()};
  }

  Hooks& hooks_;
  platform::ThreadState thread_{platform::ThreadState::kClocksOnly};
  Published left_out_;
  Reading last_;
};

}  // namespace loopscope
