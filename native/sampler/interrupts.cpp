#include "sampler/interrupts.h"

namespace loopscope {
namespace {

constexpr int kFrameLimit = 64;
// Running JavaScript answers within this time, even where it shares a core with the watchdog.
constexpr double kPromptMs = 0.1;
// A thread that spends more of its time off the CPU is often late for that reason alone.
constexpr double kMostShareOffCpu = 0.25;
// V8 takes far longer to list a stack than the sampler does.
constexpr double kShortestStepMs = 2;
// So as not to keep step with timers.
constexpr double kOutOfStep = 0.937;

// Whether Node or a package called the innermost function. They call many functions from one place,
// and V8 inlines only at a call that has always had one target.
bool IsCallback(const Stack& stack) {
  if (stack.size() < 2) return true;
  const std::string& caller = stack[1]->script->url;
  return caller.rfind("\"node:", 0) == 0 || caller.find("node_modules") != std::string::npos;
}

}  // namespace

void Interrupts::Request() {
  if (requested_ != 0) return;
  gc_at_request_.Set(GcTime());
  requested_ = hooks_.clock().Exact();
  v8::RequestInterrupt(hooks_.isolate(), [](v8::Isolate*, void*) {
    ForEachOnThread([](Interrupts& interrupts) { interrupts.Serve(); });
  });
}

double Interrupts::Pace(double start, double now, bool is_idle, const SamplerSettings& settings) {
  double step = std::max(settings.interval, kShortestStepMs) * kOutOfStep;
  step_.Set(step);
  // A look that the loop's waking has caused would favour the start of its work.
  bool is_due = now >= next_instant_ || (next_instant_ == INFINITY && now - start >= step);
  if (start >= 0 && is_due && (settings.all_busy_time || now - start >= step / 2)) Request();
  if (is_idle) hooks_.AnnounceNextWake();
  return next_instant_ = is_idle ? INFINITY : (std::floor(now / step) + 1) * step;
}

void Interrupts::Serve() {
  double requested = requested_, now = hooks_.clock().Exact();
  if (requested == 0) return;
  hooks_.NoticeActivity();
  double start = hooks_.writer().stretch_start();
  // The request may have outlived its stretch.
  if (start >= 0 && requested >= start) {
    CheckForStarvation(now);
    if (samples_ != nullptr) TakeSample(requested, now);
    last_served_ = now;
  }
  requested_ = 0;
}

void Interrupts::TakeSample(double requested, double now) {
  double start = hooks_.writer().stretch_start(), wait = now - requested;
  bool is_late = wait - (GcTime() - gc_at_request_.Get()) > kPromptMs;
  CheckPoint point = CheckPointAt(env_, v8::InnermostPlace(hooks_.isolate(), env_));
  Sample sample;
  sample.serial = hooks_.writer().counters().samples_taken.Increment();
  sample.time = requested;
  sample.state = SampleState::kAny;
  sample.weight =
      last_served_ > start ? now - last_served_ : std::max(now - start, step_.Get() + wait);
  sample.expected = hooks_.callbacks().is_expected();
  sample.late = is_late && point != CheckPoint::kBuiltIn;
  sample.stack = v8::CaptureStack(hooks_.isolate(), env_, kFrameLimit);
  if (MayBeInnocent(sample, point, HasKeptCpu(now)) && !sample.stack.empty())
    sample.stack.erase(sample.stack.begin());
  samples_->Add(std::move(sample));
  // So that the sample is given its context before the loop polls.
  hooks_.RequestUpkeep();
}

// Whether the innermost function may have begun only after the work that the sample stands for.
bool Interrupts::MayBeInnocent(const Sample& sample, CheckPoint point, bool has_kept_cpu) const {
  bool is_callback = IsCallback(sample.stack);
  // The links of a chain of microtasks can be too short to be found anywhere else.
  if (point == CheckPoint::kEntry) return sample.late || !is_callback || !IsStarved(sample.time);
  // An inlined function has no check at its entry, so after a native call the first is in its loop.
  return point == CheckPoint::kLoop && sample.late && has_kept_cpu && !is_callback;
}

// Since the last call.
bool Interrupts::HasKeptCpu(double now) {
  Clocks before = std::exchange(
      clocks_, {now - hooks_.writer().counters().wait_time, platform::ThreadCpuTime()});
  return clocks_.cpu - before.cpu > (clocks_.busy - before.busy) * (1 - kMostShareOffCpu);
}

// Any thread.
double Interrupts::GcTime() const {
  double time = 0;
  for (const Histogram& pauses : hooks_.writer().counters().gc) time += platform::Peek(pauses.sum);
  return time;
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
  double began = std::max(hooks_.callbacks().last_end(), hooks_.writer().stretch_start());
  if (last_served_ > began) {
    chain_.moved_on = chain_.moved_on << 1 | std::bitset<8>(moved_on);
    if (moved_on) chain_.link_start = now;
    chain_.longest_link = std::max(chain_.longest_link, now - chain_.link_start);
  } else {
    chain_ = {{}, now, 0};
  }
  bool is_chain = chain_.moved_on.count() >= 2 && chain_.longest_link < (now - began) / 2;
  starved_at_.Set(is_chain ? now : 0);
  if (std::exchange(marker_queued_, true)) return;
  v8::EnqueueMicrotask(hooks_.isolate(), [](void*) {
    ForEachOnThread([](Interrupts& interrupts) {
      interrupts.marker_ran_ = std::exchange(interrupts.marker_queued_, false);
    });
  });
}

}  // namespace loopscope
