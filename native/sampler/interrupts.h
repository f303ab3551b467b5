#pragma once

#include <atomic>
#include <bitset>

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
  void Request(double now);
  // Any thread.
  bool IsStarved(double stretch_start) const { return starved_at_.Get() >= stretch_start; }

 private:
  void Serve();
  void TakeSample(double requested, double now);
  void CheckForStarvation(double now);

  napi_env env_;
  Hooks& hooks_;
  SampleStore* samples_;
  std::atomic<double> requested_{0};  // 0 while there is no request.
  Published starved_at_;

  double last_served_ = 0;
  double last_async_id_ = 0;
  bool marker_queued_ = false;
  bool marker_ran_ = false;
  // For the latest interrupts within one callback, whether each was in another microtask.
  std::bitset<8> moved_on_;
};

}  // namespace loopscope
