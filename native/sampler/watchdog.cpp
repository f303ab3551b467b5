#include "sampler/watchdog.h"

#include <array>
#include <limits>
#include <utility>

namespace loopscope {
namespace {

using platform::Lock;

// As shares of the threshold. At the default of 50 ms, there is a look every 37.5 ms, and every
// 10 ms at a stretch of that age.
constexpr double kLookEvery = 0.75;
constexpr double kFollowEvery = 0.2;
constexpr double kFollowEveryShareOfAge = 0.05;
constexpr double kShortestSleepMs = 1;
constexpr double kLongestSleepMs = 100;
// While the loop is idle. A stop of the process for half a second must still make it late.
constexpr double kLongestNapMs = 400;
// The sampler's ring has room for more than this many.
constexpr double kMostSamplesBetweenLooks = 40;

bool IsPausedInDebugger(uintptr_t stack_pointer) {
  // The return address lies just past the frames of the C library's wait.
  auto slots = platform::Read<std::array<uintptr_t, 48>>(stack_pointer);
  return std::any_of(slots.begin(), slots.end(),
                     [](uintptr_t slot) { return v8::DebuggerPauseCode().Has(slot); });
}

// A sleep can be over before the kernel has said what the thread does. Its CPU clock is quicker to
// ask.
platform::ThreadState::Activity ActivityNow(const platform::ThreadState& thread) {
  double cpu_time = thread.CpuTime();
  bool was_off_cpu = thread.CpuTime() == cpu_time;
  platform::ThreadState::Activity activity = thread.CurrentActivity();
  bool has_woken = was_off_cpu && activity.runnable && thread.CpuTime() != cpu_time;
  return has_woken ? platform::ThreadState::Activity{false, true} : activity;
}

}  // namespace

Watchdog::Watchdog(napi_env env, Hooks& hooks, const std::optional<ReadableIsolate>& isolate,
                   WatchdogSettings settings)
    : hooks_(hooks),
      counters_(hooks.writer().counters()),
      watched_from_(hooks.Sync()),
      sampler_(isolate ? Sampler::Create(env, hooks, *isolate) : nullptr),
      store_(sampler_.get()),
      causes_(hooks) {
  if (hooks.isolate() != nullptr) interrupts_.emplace(env, hooks, sampler_ ? nullptr : &store_);
  blocks_.emplace(hooks, causes_, interrupts_ ? &*interrupts_ : nullptr);
  Configure(std::move(settings));
  auto run = [](void* self) { static_cast<Watchdog*>(self)->Run(); };
  thread_started_ = platform::StartThread(&thread_, run, this);
}

Watchdog::~Watchdog() {
  {
    Lock lock(mutex_);
    stopping_ = true;
    Notify();
  }
  if (thread_started_) uv_thread_join(&thread_);
  // A stall may be asked for its samples at any later time.
  store_.Collect(std::numeric_limits<double>::infinity(), 0);
}

void Watchdog::Configure(WatchdogSettings settings) {
  if (sampler_) sampler_->Configure(settings.sampler);
  blocks_->SetStallThreshold(settings.threshold);
  Lock lock(mutex_);
  static_cast<WatchdogSettings&>(wanted_) = std::move(settings);
  reconfigured_ = true;
  Notify();
}

void Watchdog::OpenStream(std::shared_ptr<Recorder> recorder, const StreamSettings& settings) {
  store_.SetStream(recorder, settings);
  Lock lock(mutex_);
  wanted_.stream = settings;
  wanted_.recorder = std::move(recorder);
  reconfigured_ = true;
  Notify();
}

void Watchdog::Wake() {
  // There was no room for the thread, so the loop writes its own records.
  if (!thread_started_)
    return store_.Collect(hooks_.writer().stretch_start(), hooks_.clock().Exact());
  Lock lock(mutex_);
  woken_ = true;
  Notify();
}

void Watchdog::Complete(RawStall& facts, const GcTimes& gc) {
  facts.watched_from = watched_from_;
  facts.times = causes_.Measure(facts.end(), gc);
  facts.starvation = interrupts_ && interrupts_->IsStarved(facts.start);
  blocks_->Complete(facts);
}

// With the mutex held.
void Watchdog::Notify() {
  changed_.Notify();
  if (std::exchange(is_napping_, false)) nap_->End();
}

void Watchdog::Run() {
  causes_.WatchdogStarts();
  nap_.emplace();
  bool naps = false;
  for (double sleep = 0; Sleep(sleep, naps);) {
    double now = hooks_.clock().Exact();
    double until_ring_fills = settings_.sampler.interval * kMostSamplesBetweenLooks;
    double next = Look(now);
    if (settings_.recorder && !settings_.recorder->Tend(now)) cut_off_ = true;
    naps = MayNap();
    sleep = naps ? kLongestNapMs
                 : std::clamp(next - now, grid_.is_on() ? 0 : kShortestSleepMs, kLongestSleepMs);
    sleep = std::min(sleep, until_ring_fills);
  }
}

// The loop is asked one look ahead to tell of its next wake, so it cannot miss the request.
bool Watchdog::MayNap() {
  if (!sampler_ || !was_idle_) return false;
  bool has_asked = hooks_.will_announce_wake();
  hooks_.AnnounceNextWake();
  return has_asked && !(settings_.recorder && settings_.recorder->HasWork());
}

// Takes up new settings afterwards. Returns false if the thread is to end.
bool Watchdog::Sleep(double ms, bool naps) {
  auto is_wanted = [&] { return stopping_ || reconfigured_ || woken_; };
  naps |= suspends_for_samples();
  if (naps) {
    Lock lock(mutex_);
    naps = is_napping_ = !is_wanted();
    nap_->Plan(ms);
  }
  causes_.WatchdogSleeps(ms, naps ? &*nap_ : nullptr);
  if (naps) nap_->Take();
  Lock lock(mutex_);
  is_napping_ = false;
  if (!naps) changed_.Wait(mutex_, ms, is_wanted);
  woken_ = false;
  if (std::exchange(reconfigured_, false)) {
    std::vector<HangSink> known = std::exchange(settings_, wanted_).hangs;
    for (HangSink& sink : settings_.hangs) {
      for (const HangSink& old : known) {
        if (old.after == sink.after && old.log == sink.log) sink = old;
      }
    }
  }
  return !stopping_;
}

// Returns when to look again.
double Watchdog::Look(double now) {
  double start = FindStretchStart(now);
  double next_tick = SampleIfDue(start, now);
  double follow_every = settings_.threshold * kFollowEvery;
  bool is_long = start >= 0 && now - start >= follow_every;
  bool is_young = start >= 0 && now - start < settings_.threshold;
  bool samples_short_sleeps = sampler_ && sampler_->has_timer() && settings_.sampler.all_busy_time;
  bool is_watched = is_long || (is_young && samples_short_sleeps);
  bool asleep = false;
  if (is_watched) {
    asleep = WatchStretch(start, now, grid_.is_on());
  } else {
    causes_.Look(now, start, {}, false);
  }
  grid_.NoteLook(asleep && is_young && samples_short_sleeps);
  store_.Collect(keep_from_, now);
  last_look_ = now;

  double next = now + settings_.threshold * kLookEvery;
  if (is_long) {
    // Not the age of the stretch, or a late block in a long one could pass unseen.
    double callback_age = now - std::max(start, hooks_.callbacks().last_end());
    next = std::min(ReportHangs(start, now),
                    now + std::max(follow_every, callback_age * kFollowEveryShareOfAge));
  }
  if (interrupts_ && !sampler_)
    next_tick = interrupts_->Pace(start, now, was_idle_, settings_.sampler);
  if (!grid_.is_on()) return std::min(next, next_tick);
  if (start < 0) hooks_.AnnounceNextWake();
  return start >= 0 ? std::min(next, grid_.NextLook(now)) : next;
}

// Stands in for a CPU timer, and returns when it ticks next. The ticks are at fixed instants, so
// that work after an idle time has the same chance as any. The ticks that one late look has missed
// may have been in other code, so a sample stands for at most twice as many as the one before.
double Watchdog::SampleIfDue(double start, double now) {
  if (!suspends_for_samples()) return INFINITY;
  double interval = settings_.sampler.interval, tick = std::floor(now / interval) * interval;
  double since = std::max(std::exchange(last_tick_, tick), std::floor(start / interval) * interval);
  if (start >= 0 && tick > since) {
    last_weight_ = std::min(tick - since, 2 * std::max(last_weight_, interval));
    sampler_->SampleSuspended(causes_.thread(), last_weight_);
  }
  return tick + interval;
}

// Negative while the loop waits. Native code can be stuck in poll before any JavaScript has ended
// the wait; idle time that stands still gives it away.
double Watchdog::FindStretchStart(double now) {
  double start = counters_.stretch_start.Get();
  was_idle_ = start == kParked;
  if (start != kWaiting) {
    keep_from_ = start == kParked ? last_look_ : start;
    return start;
  }
  double iteration = counters_.iterations.Get();
  uint64_t idle_time = uv_metrics_idle_time(hooks_.loop());
  if (iteration == poll_.iteration && idle_time == poll_.idle_time) return poll_.since;
  double idle_since = static_cast<double>(idle_time - poll_.idle_time) / 1e6;
  was_idle_ = iteration == poll_.iteration && idle_since > now - poll_.since - kShortestSleepMs;
  keep_from_ = last_look_;
  poll_ = {iteration, now, idle_time};
  return kWaiting;
}

// Returns whether it found the thread asleep.
bool Watchdog::WatchStretch(double start, double now, bool on_grid) {
  platform::ThreadState::Activity activity =
      suspends_for_samples() ? causes_.thread().CurrentActivity() : ActivityNow(causes_.thread());
  bool paused = activity.stack_pointer != 0 && IsPausedInDebugger(activity.stack_pointer);
  SinceLook since = causes_.Look(now, start, activity, paused);
  if (paused) return false;
  SampleFacts facts;
  facts.time = now;
  facts.weight = on_grid ? grid_.Weigh(now, since) : since.off_cpu;
  facts.state = SampleState::kAsleep;
  facts.system_call = activity.system_call;
  bool sleeps = !activity.runnable || (on_grid && SleepGrid::HasBriefSleeps(since));
  if (sampler_ && sampler_->has_timer() && sleeps && facts.weight > 0)
    store_.SampleAsleep(causes_.thread(), facts);
  if (sampler_ && !activity.asleep && now - start >= settings_.threshold) interrupts_->Request();
  // A collection waits for its helper threads, and has samples of its own.
  return activity.asleep && sampler_ && !sampler_->is_collecting();
}

// Returns when the next is due. Time in which the process was suspended does not count.
double Watchdog::ReportHangs(double start, double now) {
  double next = std::numeric_limits<double>::infinity();
  double earliest = settings_.stream ? settings_.stream->hang_after : next;
  for (HangSink& sink : settings_.hangs) {
    earliest = std::min(earliest, sink.after);
    if (sink.halfway >= start && now - start > sink.after / 2) continue;
    sink.halfway = now;
    sink.awake_at_halfway = causes_.TimeAwake();
  }
  if (sampler_ && settings_.stream && now - start >= earliest / 4) sampler_->FollowWork();
  if (now - start < earliest) return start + earliest;

  RawStall hang = Unfinished(start, now);
  double age = hang.duration - causes_.SuspendedTime(start, now);
  auto is_due = [&](double after) {
    if (age < after) next = std::min(next, now + after - age);
    return age >= after;
  };
  for (HangSink& sink : settings_.hangs) {
    if (sink.reported_at >= start || !is_due(sink.after + hang.callbacks.expected)) continue;
    bool was_mostly_awake = causes_.TimeAwake() - sink.awake_at_halfway > (now - sink.halfway) / 2;
    std::optional<Sample> sample = store_.TypicalWithStack(now - age / 2, was_mostly_awake);
    sink.log->Write(HangNotice(hang, settings_.thread_id, sample ? &*sample : nullptr));
    sink.reported_at = now;
  }
  if (settings_.stream) {
    if (next_record_.stretch != start) next_record_ = {start, settings_.stream->hang_after};
    if (is_due(next_record_.age)) {
      store_.WriteUnfinished(hang);
      while (next_record_.age <= age)
        next_record_.age += std::min(next_record_.age, settings_.stream->hang_every);
    }
  }
  return next;
}

// Only the loop's thread knows the phases before the present one.
RawStall Watchdog::Unfinished(double start, double now) {
  RawStall facts;
  facts.start = start;
  facts.duration = now - start;
  facts.iteration = counters_.iterations.Get();
  facts.phases[static_cast<int>(counters_.phase.Get())] = facts.duration;
  facts.earlier_wait = platform::Peek(counters_.wait_time);
  facts.times = causes_.Estimate(now, facts.watched_from);
  facts.callbacks = hooks_.callbacks().Times(start, now);
  facts.starvation = interrupts_ && interrupts_->IsStarved(start);
  facts.unfinished = true;
  return facts;
}

}  // namespace loopscope
