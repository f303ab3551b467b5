#pragma once

#include <cmath>

#include "hooks/gc_timer.h"
#include "hooks/suspensions.h"
#include "platform/platform.h"

namespace loopscope {

// Raw milliseconds for a stretch. They can overlap; lib/analysis/causes.ts divides.
struct CauseTimes {
  double cpu = 0;  // Outside garbage collection.
  GcTimes gc;
  double run_queue = 0;  // NaN where the platform cannot tell.
  double throttled = 0;
  double suspended = 0;
  // Between looks of the watchdog that both found the thread so.
  double runnable = 0;
  double asleep = 0;
  double sleeps = NAN;  // How often it fell asleep, where that is known.
};

// Of the time in a stretch since the watchdog's look before.
struct SinceLook {
  double elapsed = 0;
  double cpu = 0;
  double off_cpu = 0;  // The loop's thread was neither running nor ready to.
  // The same, if all its work since that look was done before the stretch, as far as it fits.
  double most_off_cpu = 0;
  double turns = 0;  // How often it was given a CPU.
};

// Accounts for how the loop's thread spends a stretch, from its own clocks and from what the
// watchdog sees. No file is read while the mutex is held.
class Causes {
 public:
  explicit Causes(Hooks& hooks);

  const platform::ThreadState& thread() const { return thread_; }

  // The loop's thread. Its clocks take system calls, so they are read every few milliseconds and
  // not at the start of each stretch.
  void TakeBaseline(double now);
  CauseTimes Measure(double now, const GcTimes& gc);

  // The watchdog's thread.
  void WatchdogStarts();
  // `stretch` is the start of the one in progress, or negative.
  SinceLook Look(double now, double stretch, const platform::ThreadState::Activity& activity,
                 bool paused);
  void WatchdogSleeps(double ms, const platform::Nap* nap);
  // For a stretch that is still going on, from `since`, its first look.
  CauseTimes Estimate(double now, double& since);

  // Either thread. How long the whole process stood still, or a debugger had paused it.
  double SuspendedTime(double from, double to);
  double TimeAwake() const { return thread_.CpuTime() + thread_.RunQueueTime(); }

 private:
  struct Clocks {
    double time, cpu, run_queue, throttled, turns;
  };
  struct Sightings {
    double stretch = kWaiting;
    Clocks before{};  // At the last look before it.
    Clocks first{};
    double runnable = 0;
    double asleep = 0;
    double held_back = 0;
    bool is_asleep = false;  // At the latest look.
  };

  double SleepsOutsidePoll() const;
  double HeldBackSince(double look, double stretch, double now) const;

  Hooks& hooks_;
  platform::ThreadState thread_{platform::ThreadState::kWithActivity};
  const bool is_sandboxed_ = !thread_.has_run_queue_time() && platform::CpuClockCountsTicks();
  Suspensions suspensions_;
  // The loop's thread only.
  struct {
    double cpu, run_queue, busy, sleeps;
    double off_cpu = INFINITY;  // In all, when the run queue and the sleeps were read.
  } baseline_{};
  // The watchdog's thread only.
  platform::ThreadState::Activity last_activity_;

  platform::Mutex mutex_;
  bool has_watchdog_ = false;
  double planned_sleep_ = 0;
  Clocks last_look_{};
  Sightings seen_;
};

}  // namespace loopscope
