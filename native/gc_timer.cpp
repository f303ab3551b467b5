#include "gc_timer.h"

#include "sampler.h"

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
  self.type_ = type;
  self.began_ = {self.hooks_.clock().Now(), self.watches_ ? platform::ThreadCpuTime() : 0};
}

void GcTimer::OnEnd(v8::Isolate*, int type, int, void* timer) {
  auto& self = *static_cast<GcTimer*>(timer);
  if (self.type_ == type) {
    self.type_ = 0;
    double pause = std::max(0.0, self.hooks_.clock().Now() - self.began_.wall);
    self.hooks_.writer().counters().gc[KindOf(type)].Record(pause);
    self.times_ = self.InStretch();
    self.stretch_ = self.hooks_.writer().stretch_start();
    self.times_.wall += pause;
    if (self.watches_) self.times_.cpu += platform::ThreadCpuTime() - self.began_.cpu;
  }
  if (self.sampler_ && type & kMovesObjects)
    self.sampler_->CollectionEnds(type == v8::kMarkSweepCompact);
}

}  // namespace loopscope
