#include "watchdog.h"

#include <utility>

namespace loopscope {
namespace {

// As shares of the threshold: 29 looks a second and a sample every 5 ms at the default of 50 ms.
constexpr double kLookEvery = 0.7;
constexpr double kSampleEvery = 0.1;
// Samples thin out as a stretch ages, so even a day-long one has under 200.
constexpr double kSampleEveryShareOfAge = 0.1;
constexpr double kSamplingBudget = 0.008;
constexpr size_t kSamplesOutsideBudget = 3;

constexpr double kShortestSleepMs = 1;
constexpr double kLongestSleepMs = 1000;
// Waking this late means that the watchdog was stopped along with the rest of the process.
constexpr double kSuspendedAfterMs = 30;
// A request unanswered for this long means that the thread is inside a native call.
constexpr double kInNativeCallAfterMs = 20;

class Lock {
 public:
  explicit Lock(uv_mutex_t& mutex) : mutex_(mutex) { uv_mutex_lock(&mutex_); }
  ~Lock() { uv_mutex_unlock(&mutex_); }

 private:
  uv_mutex_t& mutex_;
};

bool IsInMicrotask(const engine::Stack& stack) {
  // V8 calls a promise reaction with none of Node's frames below it.
  if (stack.empty() || stack.back().file.rfind("node:", 0) != 0) return true;
  return std::any_of(stack.begin(), stack.end(), [](const engine::Frame& frame) {
    return frame.function == "processTicksAndRejections";
  });
}

}  // namespace

Watchdog::Watchdog(napi_env env, Hooks& hooks, WatchdogSettings settings)
    : env_(env),
      hooks_(hooks),
      counters_(hooks.ledger().counters()),
      isolate_(engine::MissingSymbol() ? nullptr : engine::CurrentIsolate()),
      causes_(hooks, isolate_),
      settings_(std::move(settings)) {
  uv_mutex_init(&mutex_);
  uv_cond_init(&changed_);
  fell_asleep_ = wake_at_ = hooks.clock().Exact();
  auto run = [](void* self) { static_cast<Watchdog*>(self)->Run(); };
  thread_started_ = uv_thread_create(&thread_, run, this) == 0;
}

Watchdog::~Watchdog() {
  {
    Lock lock(mutex_);
    stopping_ = true;
    uv_cond_signal(&changed_);
  }
  if (thread_started_) uv_thread_join(&thread_);
  uv_cond_destroy(&changed_);
  uv_mutex_destroy(&mutex_);
}

void Watchdog::Configure(WatchdogSettings settings) {
  Lock lock(mutex_);
  for (HangOutlet& outlet : settings.outlets) {
    for (const HangOutlet& known : settings_.outlets) {
      if (known.SameAs(outlet)) outlet = known;
    }
  }
  settings_ = std::move(settings);
  uv_cond_signal(&changed_);
}

void Watchdog::Run() {
  Lock lock(mutex_);
  while (!stopping_) {
    double now = hooks_.clock().Exact();
    double sleep = std::clamp(Look(now) - now, kShortestSleepMs, kLongestSleepMs);
    fell_asleep_ = now;
    wake_at_ = now + sleep;
    uv_cond_timedwait(&changed_, &mutex_, static_cast<uint64_t>(sleep * 1e6));
  }
}

// Returns when to look again.
double Watchdog::Look(double now) {
  double next = now + settings_.threshold * kLookEvery;
  double start = FindStretchStart(now);
  if (start == kWaiting) return next;

  if (suspended_stretch_ != start) suspended_time_ = 0;
  suspended_stretch_ = start;
  suspended_time_ += Oversleep(start, now);
  next = std::min(next, ReportHangs(start, now));
  return isolate_ == nullptr ? next : std::min(next, SampleStretch(start, now));
}

// Native code can be stuck in poll before any JavaScript has ended the wait. Idle time that
// stands still gives it away.
double Watchdog::FindStretchStart(double now) {
  double start = counters_.stretch_start.Get();
  if (start != kWaiting) return start;
  double iteration = counters_.iterations.Get();
  uint64_t idle_time = uv_metrics_idle_time(hooks_.loop());
  if (iteration == poll_.iteration && idle_time == poll_.idle_time) return poll_.since;
  poll_ = {iteration, now, idle_time};
  return kWaiting;
}

double Watchdog::SampleStretch(double start, double now) {
  double age = now - start;
  double interval = std::max(settings_.threshold * kSampleEvery, age * kSampleEveryShareOfAge);
  if (requested_ < start) {
    samples_.clear();
    sampling_cost_ = 0;
    starved_samples_ = 0;
  }

  bool unanswered = interrupt_in_flight_ && requested_ >= start;
  bool due = now - std::max(start, requested_) >= interval * 0.9;
  bool affordable =
      samples_.size() < kSamplesOutsideBudget || sampling_cost_ < age * kSamplingBudget;
  if (!unanswered && due && affordable) {
    run_queue_at_request_ = causes_.run_queue().Read();
    requested_ = hooks_.clock().Exact();
    if (!std::exchange(interrupt_in_flight_, true)) {
      engine::RequestInterrupt(isolate_, [](engine::Isolate*, void*) {
        ForEachOnThread([](Watchdog& watchdog) { watchdog.Serve(); });
      });
    }
  }
  // A young stretch is sampled if we are awake anyway, but is not worth waking for.
  return age < settings_.threshold * kLookEvery ? start + settings_.threshold : now + interval;
}

double Watchdog::ReportHangs(double start, double now) {
  double next = std::numeric_limits<double>::infinity();
  for (HangOutlet& outlet : settings_.outlets) {
    if (outlet.HasReported(start)) continue;
    double due = start + suspended_time_ + outlet.after();
    if (now < due) {
      next = std::min(next, due);
      continue;
    }
    bool in_native_call = interrupt_in_flight_ && now - requested_ > kInNativeCallAfterMs;
    bool has_stack = !in_native_call && !samples_.empty() && samples_.back().requested >= start;
    engine::Stack stack = has_stack ? samples_.back().stack : engine::Stack();
    // After a native call, the top frame may be a function that has only just begun.
    if (!stack.empty() && samples_.back().served - samples_.back().requested >
                              samples_.back().in_run_queue + kInNativeCallAfterMs) {
      stack.erase(stack.begin());
    }
    outlet.Report({settings_.thread_id, start, now - start, counters_.iterations.Get(),
                   static_cast<Phase>(counters_.phase.Get()), has_stack && starved_samples_ >= 2,
                   has_stack ? &stack : nullptr});
  }
  return next;
}

void Watchdog::Serve() {
  double served = hooks_.clock().Exact();
  hooks_.NoticeActivity();
  Sample sample{0, served, 0, 0, {}};
  bool wants_hangs;
  {
    Lock lock(mutex_);
    if (!interrupt_in_flight_) return;
    // The request may have outlived its stretch.
    if (hooks_.ledger().waiting() || requested_ < hooks_.ledger().stretch_start()) {
      interrupt_in_flight_ = false;
      return;
    }
    sample.requested = requested_;
    sample.in_run_queue = causes_.run_queue().Read() - run_queue_at_request_;
    wants_hangs = !settings_.outlets.empty();
  }
  sample.in_gc = causes_.GcTimeSince(sample.requested);
  sample.stack = engine::CaptureStack(isolate_, env_);
  if (wants_hangs) CheckForStarvation(sample.stack);

  Lock lock(mutex_);
  samples_.push_back(std::move(sample));
  sampling_cost_ += hooks_.clock().Exact() - served;
  interrupt_in_flight_ = false;
}

// One endless microtask and an endless chain of them can have the same stack. In a chain of
// nextTick callbacks the async id moves on, and in a chain of promises a microtask of ours runs.
void Watchdog::CheckForStarvation(const engine::Stack& stack) {
  double async_id = engine::ExecutionAsyncId(isolate_);
  bool moved_on = std::exchange(last_async_id_, async_id) != async_id;
  moved_on |= std::exchange(probe_ran_, false);
  bool in_microtask = IsInMicrotask(stack);
  if (in_microtask && !std::exchange(probe_queued_, true)) {
    engine::EnqueueMicrotask(isolate_, [](void*) {
      ForEachOnThread([](Watchdog& watchdog) {
        watchdog.probe_ran_ = std::exchange(watchdog.probe_queued_, false);
      });
    });
  }
  Lock lock(mutex_);
  starved_samples_ = in_microtask && moved_on && !samples_.empty() ? starved_samples_ + 1 : 0;
}

std::vector<Sample> Watchdog::SamplesBetween(double start, double now) {
  Lock lock(mutex_);
  if (requested_ < start) return {};
  std::vector<Sample> samples = samples_;
  if (interrupt_in_flight_ && requested_ < now) samples.push_back({requested_, now, 0, 0, {}});
  return samples;
}

// After SIGCONT the loop's thread can get here before the watchdog has woken.
double Watchdog::SuspendedTime(double start, double now) {
  Lock lock(mutex_);
  if (!thread_started_) return 0;
  return (suspended_stretch_ >= start ? suspended_time_ : 0) + Oversleep(start, now);
}

double Watchdog::Oversleep(double start, double now) const {
  return now - wake_at_ > kSuspendedAfterMs ? now - std::max(start, fell_asleep_) : 0;
}

}  // namespace loopscope
