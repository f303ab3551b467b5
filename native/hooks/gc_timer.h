#pragma once

#include "hooks/hooks.h"

namespace loopscope {

class Causes;
class HeapGauge;
class Sampler;

struct GcTimes {
  double wall = 0;
  double cpu = 0;  // The rest is waiting for the collector's helper threads, or for a CPU.
};

// Times every pause of the garbage collector, on the loop's thread.
class GcTimer {
 public:
  explicit GcTimer(Hooks& hooks);
  ~GcTimer();
  GcTimer(const GcTimer&) = delete;
  GcTimer& operator=(const GcTimer&) = delete;

  // While stalls are watched, the CPU time is read too, suspensions of the process are left out,
  // and a sampler is told when objects move.
  void Watch(Causes* causes, Sampler* sampler) {
    causes_ = causes;
    sampler_ = sampler;
  }

  void SetHeapGauge(HeapGauge* heap) { heap_ = heap; }
  // V8 has given up, perhaps in a collection, whose end it will not announce.
  void AbandonPause();

  GcTimes InStretch() const {
    return stretch_ == hooks_.writer().stretch_start() ? times_ : GcTimes();
  }

 private:
  static void OnBegin(v8::Isolate*, int type, int flags, void* timer);
  static void OnEnd(v8::Isolate*, int type, int flags, void* timer);
  GcTimes MeasurePause();

  Hooks& hooks_;
  Causes* causes_ = nullptr;
  Sampler* sampler_ = nullptr;
  HeapGauge* heap_ = nullptr;
  int type_ = 0;  // Of the outermost pause in progress.
  GcTimes began_;
  double stretch_ = 0;
  GcTimes times_;
};

}  // namespace loopscope
