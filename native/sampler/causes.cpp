#include "sampler/causes.h"

#include <cmath>

namespace loopscope {
namespace {

using platform::Lock;

constexpr size_t kSuspensionsKept = 16;

}  // namespace

Causes::Causes(Hooks& hooks) : hooks_(hooks) {
  double now = hooks.Sync();
  TakeBaseline(now);
  // The process may be stopped before the watchdog first runs.
  last_look_ = {now, thread_.CpuTime(), baseline_.run_queue, 0, 0};
}

void Causes::TakeBaseline(double now) {
  CounterWriter& writer = hooks_.writer();
  double in_progress = writer.stretch_start() < 0 ? 0 : now - writer.stretch_start();
  baseline_ = {platform::ThreadCpuTime(), thread_.RunQueueTime(),
               writer.TimeInEndedStretches() + in_progress};
}

CauseTimes Causes::Measure(double now, const GcTimes& gc) {
  double start = hooks_.writer().stretch_start();
  // The short stretches since the baseline are taken to have been on the CPU.
  double earlier_work = std::max(0.0, hooks_.writer().TimeInEndedStretches() - baseline_.busy);
  CauseTimes times{
      platform::ThreadCpuTime() - baseline_.cpu - earlier_work - gc.cpu, gc,
      thread_.has_run_queue_time() ? thread_.RunQueueTime() - baseline_.run_queue : NAN};
  times.suspended = SuspendedTime(start, now);
  double throttled = platform::ThrottledTime();

  Lock lock(mutex_);
  if (watchdog_ == nullptr) return times;
  bool seen = seen_.stretch >= start;
  times.throttled = throttled - (seen ? seen_.before : last_look_).throttled;
  times.runnable = seen ? seen_.runnable : 0;
  times.asleep = seen ? seen_.asleep : 0;
  return times;
}

void Causes::WatchdogStarts() {
  auto state = std::make_unique<platform::ThreadState>(platform::ThreadState::kClocksOnly);
  double throttled = platform::ThrottledTime();
  Lock lock(mutex_);
  watchdog_ = std::move(state);
  last_look_.throttled = throttled;
}

Causes::Clocks Causes::ReadClocks(double now) {
  const platform::ThreadState* watchdog;
  {
    Lock lock(mutex_);
    watchdog = watchdog_.get();
  }
  return {now, thread_.CpuTime(), thread_.RunQueueTime(), platform::ThrottledTime(),
          watchdog ? watchdog->CpuTime() + watchdog->RunQueueTime() : 0};
}

std::optional<Causes::Span> Causes::Standstill(const Clocks& now) const {
  const Clocks& then = last_look_;
  double explained =
      now.cpu - then.cpu + now.run_queue - then.run_queue + now.watchdog - then.watchdog;
  double unexplained = now.time - then.time - explained;
  if (watchdog_ == nullptr || unexplained - planned_sleep_ < kSuspendedAfterMs) return std::nullopt;
  return Span{now.time - unexplained, now.time};
}

void Causes::AddSuspension(Span span) {
  if (!suspensions_.empty() && span.start <= suspensions_.back().end) {
    suspensions_.back().end = span.end;
    return;
  }
  suspensions_.push_back(span);
  if (suspensions_.size() > kSuspensionsKept) suspensions_.pop_front();
}

double Causes::Look(double now, double stretch, const platform::ThreadState::Activity& activity,
                    bool paused) {
  Clocks clocks = ReadClocks(now);
  auto before = std::exchange(last_activity_, activity);
  Lock lock(mutex_);
  std::optional<Span> standstill = Standstill(clocks);
  Clocks then = std::exchange(last_look_, clocks);
  if (standstill) AddSuspension(*standstill);
  if (stretch < 0) return 0;

  double since = std::max(then.time, stretch);
  if (seen_.stretch != stretch) seen_ = {stretch, then, clocks};
  if (paused) AddSuspension({since, now});
  if (standstill || paused) return 0;
  double off_cpu =
      std::max(0.0, now - since - (clocks.cpu - then.cpu) - (clocks.run_queue - then.run_queue));
  if (activity.runnable && before.runnable && then.time > stretch) seen_.runnable += now - since;
  if (activity.asleep) seen_.asleep += off_cpu;
  return off_cpu;
}

void Causes::WatchdogSleeps(double ms) {
  Lock lock(mutex_);
  planned_sleep_ = ms;
}

CauseTimes Causes::Estimate(double now, double& since) {
  Sightings seen;
  Clocks last;
  {
    Lock lock(mutex_);
    seen = seen_;
    last = last_look_;
  }
  since = seen.first.time;
  return {last.cpu - seen.first.cpu,
          {},
          thread_.has_run_queue_time() ? last.run_queue - seen.first.run_queue : NAN,
          last.throttled - seen.first.throttled,
          SuspendedTime(since, now),
          seen.runnable,
          seen.asleep};
}

// After SIGCONT the loop's thread can get here before the watchdog has woken.
double Causes::SuspendedTime(double from, double to) {
  Clocks clocks = ReadClocks(hooks_.clock().Exact());
  auto overlap = [&](Span span) {
    return std::max(0.0, std::min(to, span.end) - std::max(from, span.start));
  };
  Lock lock(mutex_);
  double time = overlap(Standstill(clocks).value_or(Span{}));
  for (Span span : suspensions_) time += overlap(span);
  return time;
}

}  // namespace loopscope
