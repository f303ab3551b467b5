#pragma once

#include <atomic>
#include <bitset>

#include "sampler/check_point.h"
#include "sampler/sample_store.h"

namespace loopscope {

// What needs V8 to stop the loop's thread at a safe point: telling a chain of microtasks from one
// long callback, and stacks where there is no sampler. It lives on the loop's thread.
class Interrupts : public PerThread<Interrupts> {
 public:
  // `samples` gets the stacks, and is null if they are not wanted.
  Interrupts(napi_env env, Hooks& hooks, SampleStore* samples)
      : env_(env), hooks_(hooks), samples_(samples) {}

  // The watchdog's thread. It does nothing while the request before is unanswered.
  void Request();
  // The watchdog's thread, at each look, where there is no sampler. Requests a sample at fixed
  // instants while the loop is in use, and returns the next. `start` is negative during a wait.
  double Pace(double start, double now, bool is_idle, const SamplerSettings& settings);
  // Any thread.
  bool IsStarved(double stretch_start) const { return starved_at_.Get() >= stretch_start; }

 private:
  struct Clocks {
    double busy, cpu;
  };

  // What the interrupts within one callback have seen of its microtasks.
  struct Chain {
    std::bitset<8> moved_on;  // Whether each of the latest was in another microtask.
    double link_start, longest_link;
  };

  void Serve();
  void TakeSample(double requested, double now);
  bool MayBeInnocent(const Sample& sample, CheckPoint point, bool has_kept_cpu) const;
  bool HasKeptCpu(double now);
  double GcTime() const;
  void CheckForStarvation(double now);

  napi_env env_;
  Hooks& hooks_;
  SampleStore* samples_;
  std::atomic<double> requested_{0};  // 0 while there is no request.
  Published gc_at_request_;
  Published starved_at_;

  Published step_;                  // Between the instants.
  double next_instant_ = INFINITY;  // The watchdog's thread only.

  double last_served_ = 0;
  Clocks clocks_{};  // At the last sample.
  double last_async_id_ = 0;
  bool marker_queued_ = false;
  bool marker_ran_ = false;
  Chain chain_{};
};

}  // namespace loopscope
