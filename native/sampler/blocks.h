#pragma once

#include <vector>

#include "sampler/interrupts.h"
#include "sampler/stall.h"

namespace loopscope {

// Keeps the long callbacks of the stretch in progress, each with the times of its own causes. It
// lives on the loop's thread, and hears only of callbacks that are not short.
class Blocks final : CallbackObserver, public PerThread<Blocks> {
 public:
  // `interrupts` may be null.
  Blocks(Hooks& hooks, Causes& causes, const Interrupts* interrupts);
  ~Blocks();

  void SetStallThreshold(double threshold);
  void SetGcTimer(const GcTimer* gc) { gc_ = gc; }

  // Adds the blocks to a stall that has its `times`. What ran since the last callback may be one.
  void Complete(RawStall& stall);

 private:
  // The times of the stretch's causes, from its start up to `time`.
  struct Reading {
    double time;
    CauseTimes times;
  };
  // Callbacks in a row that one handle made.
  struct Run {
    double async_id = 0;
    Block block;
    Reading before;
  };

  void OnCallback(double start, double end) override;
  static void OnCall(v8::Isolate* isolate);

  void FollowStretch();
  void ListenForSource(bool listens);
  void EndRun();
  Reading Read(double now);
  Block Measured(Block block, const Reading& before, const Reading& after) const;
  void Keep(const Block& block);
  void LookForClients();

  Hooks& hooks_;
  Causes& causes_;
  const Interrupts* interrupts_;
  const GcTimer* gc_ = nullptr;
  double shortest_ = 0;
  bool serving_ = false;

  double stretch_ = kWaiting;
  std::vector<Block> kept_;
  Reading latest_{};
  Run run_;
  bool listens_ = false;
  std::optional<double> async_id_;  // Of the callback in progress.
};

}  // namespace loopscope
