#include "sampler/causes.h"

namespace loopscope {

using platform::Lock;

namespace {

constexpr double kNegligibleMs = 0.05;
constexpr double kSandboxTickMs = 10;

// Takes time from the CPU clock that it counted although the thread had no CPU.
CauseTimes WithHeldBack(CauseTimes times, double held_back, double elapsed) {
  if (held_back <= 0) return times;
  double ran = std::max(0.0, elapsed - held_back - times.asleep);
  times.gc = {std::min(times.gc.wall, ran), std::min(times.gc.cpu, ran)};
  times.cpu = std::clamp(times.cpu, 0.0, ran - times.gc.cpu);
  times.runnable = std::max(times.runnable, held_back + times.cpu + times.gc.wall);
  return times;
}

}  // namespace

Causes::Causes(Hooks& hooks) : hooks_(hooks), suspensions_(hooks.Sync(), TimeAwake()) {
  double now = hooks.Sync();
  TakeBaseline(now);
  last_look_ = {now, thread_.CpuTime(), baseline_.run_queue, 0, 0};
}

void Causes::TakeBaseline(double now) {
  CounterWriter& writer = hooks_.writer();
  double in_progress = writer.stretch_start() < 0 ? 0 : now - writer.stretch_start();
  baseline_.cpu = platform::ThreadCpuTime();
  baseline_.busy = writer.TimeInEndedStretches() + in_progress;
  // A thread that has kept its CPU has neither slept nor queued, and those two cost more to read.
  double off_cpu = now - baseline_.cpu;
  if (std::fabs(off_cpu - baseline_.off_cpu) < kNegligibleMs) return;
  baseline_.off_cpu = off_cpu;
  baseline_.run_queue = thread_.RunQueueTime();
  baseline_.sleeps = SleepsOutsidePoll();
}

double Causes::SleepsOutsidePoll() const {
  return thread_.has_run_queue_time() ? platform::ThreadSleeps() - hooks_.sleeps_in_poll() : NAN;
}

// No clock in a sandbox shows that its host withholds the CPU, but the watchdog is late then too.
// Nobody knows when that began, so all the time since its last look counts. With the mutex held.
double Causes::HeldBackSince(double look, double stretch, double now) const {
  bool is_late = is_sandboxed_ && now - look > planned_sleep_ + kSandboxTickMs;
  return is_late ? now - std::max(look, stretch) : 0;
}

CauseTimes Causes::Measure(double now, const GcTimes& gc) {
  double start = hooks_.writer().stretch_start();
  // The short stretches since the baseline are taken to have been on the CPU.
  double earlier_work = std::max(0.0, hooks_.writer().TimeInEndedStretches() - baseline_.busy);
  CauseTimes times{
      platform::ThreadCpuTime() - baseline_.cpu - earlier_work - gc.cpu, gc,
      thread_.has_run_queue_time() ? thread_.RunQueueTime() - baseline_.run_queue : NAN};
  times.sleeps = SleepsOutsidePoll() - baseline_.sleeps;
  times.suspended = SuspendedTime(start, now);
  double throttled = platform::ThrottledTime();

  Lock lock(mutex_);
  if (!has_watchdog_) return times;
  bool seen = seen_.stretch >= start;
  times.throttled = throttled - (seen ? seen_.before : last_look_).throttled;
  times.runnable = seen ? seen_.runnable : 0;
  times.asleep = seen ? seen_.asleep : 0;
  double held_back = seen ? seen_.held_back : 0;
  if (!seen || !seen_.is_asleep) held_back += HeldBackSince(last_look_.time, start, now);
  return WithHeldBack(times, held_back, now - start);
}

void Causes::WatchdogStarts() {
  suspensions_.WatcherStarts();
  double throttled = platform::ThrottledTime();
  Lock lock(mutex_);
  has_watchdog_ = true;
  last_look_.throttled = throttled;
}

void Causes::WatchdogSleeps(double ms, const platform::Nap* nap) {
  suspensions_.WatcherSleeps(ms, nap);
  Lock lock(mutex_);
  planned_sleep_ = ms;
}

SinceLook Causes::Look(double now, double stretch, const platform::ThreadState::Activity& activity,
                       bool paused) {
  double cpu = thread_.CpuTime();
  auto [run_queue, turns] = thread_.ReadScheduling();
  Clocks clocks{now, cpu, run_queue, platform::ThrottledTime(), turns};
  bool standstill = suspensions_.Look(now, clocks.cpu + clocks.run_queue);
  auto before = std::exchange(last_activity_, activity);
  Lock lock(mutex_);
  Clocks then = std::exchange(last_look_, clocks);
  Published& queued = hooks_.writer().counters().run_queue_time;
  queued.Set(queued.Get() + clocks.run_queue - then.run_queue);
  if (stretch < 0) return {};

  double since = std::max(then.time, stretch);
  if (seen_.stretch != stretch) seen_ = {stretch, then, clocks};
  if (paused) suspensions_.Add({since, now});
  if (standstill || paused) return {};
  double awake = clocks.cpu - then.cpu + clocks.run_queue - then.run_queue;
  double off_cpu = std::max(0.0, now - since - awake);
  if (activity.runnable && before.runnable && then.time > stretch) seen_.runnable += now - since;
  if (activity.asleep) seen_.asleep += off_cpu;
  if (!activity.asleep) seen_.held_back += HeldBackSince(then.time, stretch, now);
  seen_.is_asleep = activity.asleep;
  return {now - since, clocks.cpu - then.cpu, off_cpu,
          std::max(0.0, std::min(now - since, now - then.time - awake)), clocks.turns - then.turns};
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

double Causes::SuspendedTime(double from, double to) {
  double now = hooks_.clock().Exact();
  return suspensions_.TimeIn({from, to}, now, TimeAwake());
}

}  // namespace loopscope
