#include "causes.h"

#include <cmath>

namespace loopscope {

Causes::Causes(Hooks& hooks, engine::Isolate* isolate) : hooks_(hooks), isolate_(isolate) {
  if (isolate_ != nullptr) engine::AddGcListeners(isolate_, OnGcBegin, OnGcEnd, this);
  TakeBaseline();
}

Causes::~Causes() {
  if (isolate_ != nullptr) engine::RemoveGcListeners(isolate_, OnGcBegin, OnGcEnd, this);
}

void Causes::TakeBaseline() {
  baseline_ = {platform::ThreadCpuTime(), run_queue_.Read(),
               hooks_.ledger().TimeInEndedStretches()};
}

CauseTimes Causes::Measure() {
  Ledger& ledger = hooks_.ledger();
  bool collected = gc_.stretch == ledger.stretch_start();
  // The short stretches since the baseline are taken to have been on the CPU.
  double earlier_work = ledger.TimeInEndedStretches() - baseline_.busy;
  double cpu = platform::ThreadCpuTime() - baseline_.cpu - earlier_work;
  double gc_cpu = collected ? gc_.cpu_in_stretch : 0;
  return {cpu - gc_cpu, collected ? gc_.time_in_stretch : 0, gc_cpu,
          run_queue_.available() ? run_queue_.Read() - baseline_.run_queue : NAN};
}

// Counts the latest collection only.
double Causes::GcTimeSince(double instant) const {
  return std::max(0.0, gc_.ended - std::max(gc_.began, instant));
}

void Causes::OnGcBegin(engine::Isolate*, int, int, void* causes) {
  auto& self = *static_cast<Causes*>(causes);
  if (self.gc_.depth++ > 0) return;
  // V8 also collects from tasks that run in poll without any JavaScript.
  self.hooks_.NoticeActivity();
  self.gc_.began = self.hooks_.clock().Now();
  self.gc_.cpu_at_begin = platform::ThreadCpuTime();
}

void Causes::OnGcEnd(engine::Isolate*, int, int, void* causes) {
  auto& self = *static_cast<Causes*>(causes);
  auto& gc = self.gc_;
  if (gc.depth == 0 || --gc.depth > 0) return;
  double stretch = self.hooks_.ledger().stretch_start();
  if (gc.stretch != stretch) gc.time_in_stretch = gc.cpu_in_stretch = 0;
  gc.stretch = stretch;
  gc.ended = self.hooks_.clock().Now();
  gc.time_in_stretch += gc.ended - gc.began;
  gc.cpu_in_stretch += platform::ThreadCpuTime() - gc.cpu_at_begin;
}

}  // namespace loopscope
