#include "watchdog.h"

#include <utility>

namespace loopscope {
namespace {

// As shares of the threshold: 27 looks a second and a sample every 5 ms at the default of 50 ms.
constexpr double kLookEvery = 0.75;
constexpr double kSampleEvery = 0.1;
// Following a stretch that turns out to be no stall costs looks. They are rationed to this
// interval on average, and may be saved up.
constexpr double kLookAllowedEvery = 0.71;
constexpr double kMostLooksSaved = 6;
// A stretch younger than this is sampled if we are awake anyway, but is not worth waking for.
constexpr double kFollowEvery = 0.25;
// Most samples of a chain of promises fall between two callbacks and have no stack.
constexpr double kSoonerAfterEmptySample = 8;
// Samples thin out as a stretch ages, so even a day-long one has under 200.
constexpr double kSampleEveryShareOfAge = 0.1;
constexpr double kSamplingBudget = 0.008;
// The first look at a large script is dear, and must not leave the rest of a stall unseen.
constexpr double kLongestUnsampledShare = 0.3;

constexpr double kNever = std::numeric_limits<double>::infinity();
constexpr double kShortestSleepMs = 1;
constexpr double kLongestSleepMs = 1000;
// Waking this late means that the watchdog was stopped along with the rest of the process.
constexpr double kSuspendedAfterMs = 30;
// A request unanswered for this long means that the thread is inside a native call, and not
// merely waiting for a CPU.
constexpr double kInNativeCallAfterMs = 100;
constexpr double kAwaitAnswerMs = 5;
// A busy host can hold an answer up for a time slice or two that the run queue does not show.
constexpr double kLateMs = 20;

class Lock {
 public:
  explicit Lock(uv_mutex_t& mutex) : mutex_(mutex) { uv_mutex_lock(&mutex_); }
  ~Lock() { uv_mutex_unlock(&mutex_); }

 private:
  uv_mutex_t& mutex_;
};

bool IsNodesOwn(const engine::Frame& frame) { return frame.file.rfind("node:", 0) == 0; }

bool IsInMicrotask(const engine::Stack& stack) {
  // V8 calls a promise reaction with none of Node's frames below it.
  if (stack.empty() || !IsNodesOwn(stack.back())) return true;
  return std::any_of(stack.begin(), stack.end(), [](const engine::Frame& frame) {
    return frame.function == "processTicksAndRejections";
  });
}

engine::Stack LatestStack(const std::vector<Sample>& samples) {
  auto latest = std::find_if(samples.rbegin(), samples.rend(),
                             [](const Sample& each) { return !each.capture.stack.empty(); });
  if (latest == samples.rend()) return {};
  // After a native call, the top frame may be a function that has only just begun. It stands if
  // this sample or an earlier one found it running, on time.
  const engine::Stack& stack = latest->capture.stack;
  bool was_running = std::any_of(samples.begin(), samples.end(), [&](const Sample& each) {
    if (each.capture.stack.empty()) return false;
    const engine::Frame& top = each.capture.stack[0];
    return each.served - each.requested - each.in_run_queue <= kLateMs &&
           top.line == stack[0].line && top.function == stack[0].function &&
           top.file == stack[0].file;
  });
  return {stack.begin() + (was_running ? 0 : 1), stack.end()};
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
  looks_saved_ = kMostLooksSaved;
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
  platform::RunQueueClock own_run_queue;
  double queued = own_run_queue.Read();
  while (!stopping_) {
    double now = hooks_.clock().Exact();
    // Waiting for a CPU is no oversleep.
    double queued_before = std::exchange(queued, own_run_queue.Read());
    wake_at_ += queued - queued_before;
    double sleep = std::clamp(Look(now) - now, kShortestSleepMs, kLongestSleepMs);
    fell_asleep_ = now;
    wake_at_ = now + sleep;
    uv_cond_timedwait(&changed_, &mutex_, static_cast<uint64_t>(sleep * 1e6));
  }
}

// Returns when to look again.
double Watchdog::Look(double now) {
  double next = now + settings_.threshold * kLookEvery;
  double earned = (now - fell_asleep_) / (settings_.threshold * kLookAllowedEvery);
  looks_saved_ = std::clamp(looks_saved_ + earned - 1, 0.0, kMostLooksSaved);
  double start = FindStretchStart(now);
  if (start == kWaiting) return next;

  bool runnable = causes_.run_queue().IsRunnable();
  bool was_runnable = std::exchange(runnable_, runnable);
  if (watched_stretch_ != start) {
    suspended_time_ = runnable_time_ = 0;
  } else if (runnable && was_runnable) {
    runnable_time_ += now - fell_asleep_;
  }
  watched_stretch_ = start;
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
    samples_taken_ = 0;
    sampling_cost_ = 0;
    moved_on_.reset();
  }
  if (samples_taken_ > 0 && samples_.back().capture.stack.empty())
    interval /= kSoonerAfterEmptySample;

  bool unanswered = interrupt_in_flight_ && requested_ >= start;
  double unsampled = now - std::max(start, requested_);
  bool due = unsampled >= interval * 0.9;
  bool affordable =
      sampling_cost_ < age * kSamplingBudget || unsampled > age * kLongestUnsampledShare;
  if (!unanswered && due && affordable) {
    run_queue_at_request_ = causes_.run_queue().Read();
    requested_ = hooks_.clock().Exact();
    if (!std::exchange(interrupt_in_flight_, true)) {
      engine::RequestInterrupt(isolate_, [](engine::Isolate*, void*) {
        ForEachOnThread([](Watchdog& watchdog) { watchdog.Serve(); });
      });
    }
  }
  if (age < settings_.threshold) return FollowYoungStretch(start, now);
  looks_saved_ = kMostLooksSaved;
  return now + interval;
}

// The look at the threshold matters most, so earlier ones are only for looks to spare.
double Watchdog::FollowYoungStretch(double start, double now) const {
  if (looks_saved_ < 1) return kNever;
  double stall = start + settings_.threshold;
  double step = settings_.threshold * kFollowEvery;
  bool follow = looks_saved_ > kMostLooksSaved / 2 && now - start >= step;
  return follow ? std::min(stall, now + step) : stall;
}

double Watchdog::ReportHangs(double start, double now) {
  double next = kNever;
  for (HangOutlet& outlet : settings_.outlets) {
    if (outlet.HasReported(start)) continue;
    double due = start + suspended_time_ + outlet.after();
    if (now < due) {
      next = std::min(next, due);
      continue;
    }
    bool in_native_call = interrupt_in_flight_ && now - requested_ > kInNativeCallAfterMs;
    bool has_stack = !interrupt_in_flight_ && requested_ >= start && samples_taken_ > 0;
    if (isolate_ != nullptr && !has_stack && !in_native_call && now < due + kInNativeCallAfterMs) {
      next = std::min(next, now + kAwaitAnswerMs);
      continue;
    }
    engine::Stack stack = has_stack ? LatestStack(samples_) : engine::Stack();
    outlet.Report({settings_.thread_id, start, now - start, counters_.iterations.Get(),
                   static_cast<Phase>(counters_.phase.Get()), has_stack && moved_on_.count() >= 2,
                   has_stack ? &stack : nullptr});
  }
  return next;
}

void Watchdog::Serve() {
  double served = hooks_.clock().Exact();
  double cpu_before = platform::ThreadCpuTime();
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
  sample.capture = engine::CaptureStack(isolate_, env_);
  if (wants_hangs) CheckForStarvation(sample.capture.stack);

  Lock lock(mutex_);
  if (samples_taken_++ == 0) samples_.clear();
  samples_.push_back(std::move(sample));
  sampling_cost_ += platform::ThreadCpuTime() - cpu_before;
  interrupt_in_flight_ = false;
}

// One endless microtask and an endless chain of them can have the same stack. In a chain of
// nextTick callbacks the async id moves on, and in a chain of promises a microtask of ours runs.
void Watchdog::CheckForStarvation(const engine::Stack& stack) {
  double async_id = engine::ExecutionAsyncId(isolate_);
  bool moved_on = std::exchange(last_async_id_, async_id) != async_id;
  moved_on |= std::exchange(probe_ran_, false);
  bool between_callbacks = std::all_of(stack.begin(), stack.end(), IsNodesOwn);
  bool in_microtask = IsInMicrotask(stack);
  if (in_microtask && !std::exchange(probe_queued_, true)) {
    engine::EnqueueMicrotask(isolate_, [](void*) {
      ForEachOnThread([](Watchdog& watchdog) {
        watchdog.probe_ran_ = std::exchange(watchdog.probe_queued_, false);
      });
    });
  }
  Lock lock(mutex_);
  moved_on_ <<= 1;
  moved_on_[0] = (moved_on || between_callbacks) && samples_taken_ > 0;
  if (!in_microtask) moved_on_.reset();
}

std::vector<Sample> Watchdog::SamplesBetween(double start, double now) {
  Lock lock(mutex_);
  if (requested_ < start) return {};
  std::vector<Sample> samples;
  if (samples_taken_ > 0) samples = samples_;
  if (interrupt_in_flight_ && requested_ < now) samples.push_back({requested_, now, 0, 0, {}});
  return samples;
}

// After SIGCONT the loop's thread can get here before the watchdog has woken.
double Watchdog::SuspendedTime(double start, double now) {
  Lock lock(mutex_);
  if (!thread_started_) return 0;
  return (watched_stretch_ >= start ? suspended_time_ : 0) + Oversleep(start, now);
}

double Watchdog::RunnableTime(double start) {
  Lock lock(mutex_);
  return watched_stretch_ >= start ? runnable_time_ : 0;
}

double Watchdog::Oversleep(double start, double now) const {
  return now - wake_at_ > kSuspendedAfterMs ? now - std::max(start, fell_asleep_) : 0;
}

}  // namespace loopscope
