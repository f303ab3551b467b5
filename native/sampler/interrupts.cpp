#include "sampler/interrupts.h"

namespace loopscope {
namespace {

constexpr int kFrameLimit = 64;
// Running JavaScript answers within microseconds.
constexpr double kLateMs = 0.5;

}  // namespace

void Interrupts::Request(double now) {
  double none = 0;
  if (!requested_.compare_exchange_strong(none, now)) return;
  v8::RequestInterrupt(hooks_.isolate(), [](v8::Isolate*, void*) {
    ForEachOnThread([](Interrupts& interrupts) { interrupts.Serve(); });
  });
}

void Interrupts::Serve() {
  double requested = requested_, now = hooks_.clock().Exact();
  if (requested == 0) return;
  hooks_.NoticeActivity();
  double start = hooks_.writer().stretch_start();
  // The request may have outlived its stretch.
  if (start >= 0 && requested >= start) {
    if (samples_ != nullptr) TakeSample(requested, now);
    CheckForStarvation(now);
    last_served_ = now;
  }
  requested_ = 0;
}

// V8 answers only in JavaScript, so after a native call the innermost function may be innocent.
void Interrupts::TakeSample(double requested, double now) {
  Sample sample;
  sample.serial = hooks_.writer().counters().samples_taken.Increment();
  sample.time = requested;
  sample.state = SampleState::kAny;
  sample.weight = now - std::max(last_served_, hooks_.writer().stretch_start());
  sample.expected = hooks_.callbacks().is_expected();
  sample.late = now - requested > kLateMs;
  sample.stack = v8::CaptureStack(hooks_.isolate(), env_, kFrameLimit);
  if (sample.late && !sample.stack.empty()) sample.stack.erase(sample.stack.begin());
  samples_->Add(std::move(sample));
}

// One endless microtask and an endless chain of them can have the same stack. In a chain of
// nextTick callbacks the async id moves on, and in a chain of promises a microtask of ours runs.
void Interrupts::CheckForStarvation(double now) {
  double async_id = v8::ExecutionAsyncId(hooks_.isolate());
  // It is -1 in code that runs without one of Node's contexts.
  bool moved_on = async_id >= 0 && std::exchange(last_async_id_, async_id) != async_id;
  moved_on |= std::exchange(marker_ran_, false);
  // Optimized code may answer only between two ticks, where the id is always 0.
  moved_on |= async_id == 0 &&
              v8::InnermostFunction(hooks_.isolate(), env_) == "\"processTicksAndRejections\"";
  bool same_callback =
      last_served_ > std::max(hooks_.callbacks().last_end(), hooks_.writer().stretch_start());
  moved_on_ = same_callback ? moved_on_ << 1 | std::bitset<8>(moved_on) : 0;
  starved_at_.Set(moved_on_.count() >= 2 ? now : 0);
  if (std::exchange(marker_queued_, true)) return;
  v8::EnqueueMicrotask(hooks_.isolate(), [](void*) {
    ForEachOnThread([](Interrupts& interrupts) {
      interrupts.marker_ran_ = std::exchange(interrupts.marker_queued_, false);
    });
  });
}

}  // namespace loopscope
