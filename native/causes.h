#pragma once

#include "engine.h"
#include "hooks.h"
#include "platform.h"

namespace loopscope {

// Raw milliseconds for the stretch in progress. They can overlap; lib/analysis/causes.ts divides.
struct CauseTimes {
  double cpu;  // Outside garbage collection.
  double gc;
  double gc_cpu;     // The part of `gc` spent on the CPU.
  double run_queue;  // NaN where the platform cannot tell.
};

// Accounts for how the loop's thread spends a stretch. Reading its clocks takes system calls, so
// they are read every few milliseconds, not at the start of each stretch.
class Causes {
 public:
  Causes(Hooks& hooks, engine::Isolate* isolate);
  ~Causes();
  Causes(const Causes&) = delete;
  Causes& operator=(const Causes&) = delete;

  void TakeBaseline();
  CauseTimes Measure();

  const platform::RunQueueClock& run_queue() const { return run_queue_; }
  double GcTimeSince(double instant) const;

 private:
  static void OnGcBegin(engine::Isolate*, int, int, void* causes);
  static void OnGcEnd(engine::Isolate*, int, int, void* causes);

  Hooks& hooks_;
  engine::Isolate* isolate_;
  platform::RunQueueClock run_queue_;

  struct {
    double cpu, run_queue, busy;
  } baseline_{};

  struct {
    int depth;
    double began, ended, cpu_at_begin;
    double stretch, time_in_stretch, cpu_in_stretch;
  } gc_{};
};

}  // namespace loopscope
