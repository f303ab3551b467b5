#include "hooks/gc_timer.h"

#include "hooks/usage.h"
#include "sampler/causes.h"
#include "sampler/sampler.h"

namespace loopscope {
namespace {

constexpr int kMovesObjects = v8::kScavenge | v8::kMinorMarkSweep | v8::kMarkSweepCompact;

GcKind KindOf(int type) {
  if (type == v8::kMarkSweepCompact) return kMajorGc;
  if (type == v8::kIncrementalMarking) return kIncrementalGc;
  return type == v8::kProcessWeakCallbacks ? kWeakCallbacksGc : kMinorGc;
}

}  // namespace

GcTimer::GcTimer(Hooks& hooks) : hooks_(hooks) {
  v8::AddGcListeners(hooks.isolate(), OnBegin, OnEnd, this);
  hooks.writer().counters().gc_is_measured = 1;
}

GcTimer::~GcTimer() { v8::RemoveGcListeners(hooks_.isolate(), OnBegin, OnEnd, this); }

void GcTimer::OnBegin(v8::Isolate*, int type, int, void* timer) {
  auto& self = *static_cast<GcTimer*>(timer);
  if (self.sampler_ && type & kMovesObjects)
    self.sampler_->CollectionBegins(type == v8::kMarkSweepCompact);
  if (self.type_ != 0) return;
  // V8 also collects from tasks that run in poll without any JavaScript.
  self.hooks_.NoticeActivity();
  if (self.heap_ && type == v8::kMarkSweepCompact) self.heap_->Read();
  self.type_ = type;
  self.began_ = {self.hooks_.clock().Now(), self.causes_ ? platform::ThreadCpuTime() : 0};
}

void GcTimer::AbandonPause() {
  heap_ = nullptr;
  if (type_ != 0) OnEnd(nullptr, type_, 0, this);
}

GcTimes GcTimer::MeasurePause() {
  double now = hooks_.clock().Now(), wall = std::max(0.0, now - began_.wall);
  if (!causes_) return {wall, 0};
  double cpu = platform::ThreadCpuTime() - began_.cpu;
  double off_cpu = wall - cpu;
  if (off_cpu >= Suspensions::kShortestMs)
    wall -= std::min(off_cpu, causes_->SuspendedTime(began_.wall, now));
  return {wall, cpu};
}

void GcTimer::OnEnd(v8::Isolate*, int type, int, void* timer) {
  auto& self = *static_cast<GcTimer*>(timer);
  if (self.type_ == type) {
    self.type_ = 0;
    GcTimes pause = self.MeasurePause();
    self.hooks_.writer().counters().gc[KindOf(type)].Record(pause.wall);
    self.times_ = self.InStretch();
    self.stretch_ = self.hooks_.writer().stretch_start();
    self.times_.wall += pause.wall;
    self.times_.cpu += pause.cpu;
    if (self.sampler_) self.sampler_->CollectionWaited(pause.wall - pause.cpu);
    if (self.heap_ && type == v8::kMarkSweepCompact) self.heap_->AfterMajorCollection();
    if (self.heap_ && type & kMovesObjects) self.heap_->ReadIfDue(self.began_.wall + pause.wall);
  }
  if (self.sampler_ && type & kMovesObjects)
    self.sampler_->CollectionEnds(type == v8::kMarkSweepCompact);
}

}  // namespace loopscope
