#pragma once

#include <uv.h>

#include <bitset>
#include <vector>

#include "causes.h"
#include "engine.h"
#include "hang_notice.h"
#include "hooks.h"
#include "per_thread.h"

namespace loopscope {

struct Sample {
  double requested;
  double served;
  // Parts of the time between the two in which the thread could not have answered.
  double in_run_queue;
  double in_gc;
  engine::Capture capture;  // Empty if the stretch ended before the request was served.
};

struct WatchdogSettings {
  double threshold;  // Stretches that approach this are sampled.
  double thread_id;
  std::vector<HangOutlet> outlets;
};

// A thread that looks at the loop now and then, asks for stack samples while a stretch is growing
// long, and writes hang notices. It never wakes the loop.
//
// It is created, configured and destroyed on the loop's thread, which also serves the samples.
class Watchdog : public PerThread<Watchdog> {
 public:
  Watchdog(napi_env env, Hooks& hooks, WatchdogSettings settings);
  ~Watchdog();

  void Configure(WatchdogSettings settings);

  Causes& causes() { return causes_; }
  std::vector<Sample> SamplesBetween(double start, double now);
  // How long the whole process may have stood still in the stretch that began at `start`.
  double SuspendedTime(double start, double now);
  // The time in that stretch between looks that both found the thread runnable.
  double RunnableTime(double start);

 private:
  // The watchdog's thread.
  void Run();
  double Look(double now);
  double FindStretchStart(double now);
  double SampleStretch(double start, double now);
  double FollowYoungStretch(double start, double now) const;
  double ReportHangs(double start, double now);

  // The loop's thread.
  void Serve();
  void CheckForStarvation(const engine::Stack& stack);

  // Either thread, with the mutex held.
  double Oversleep(double start, double now) const;

  napi_env env_;
  Hooks& hooks_;
  const Counters& counters_;
  engine::Isolate* isolate_;  // Null where there are no stacks.
  Causes causes_;
  uv_thread_t thread_{};
  bool thread_started_;

  // The watchdog's thread only: what it last saw of a poll that seemed to be waiting.
  struct {
    double iteration, since;
    uint64_t idle_time;
  } poll_{};

  // The loop's thread only.
  double last_async_id_ = 0;
  bool probe_queued_ = false;
  bool probe_ran_ = false;

  // The mutex guards all below. It is never held while V8 could collect garbage.
  uv_mutex_t mutex_;
  uv_cond_t changed_;
  WatchdogSettings settings_;
  bool stopping_ = false;
  double fell_asleep_ = 0;
  double wake_at_ = 0;
  double looks_saved_ = 0;
  double watched_stretch_ = kWaiting;
  double suspended_time_ = 0;
  double runnable_time_ = 0;
  bool runnable_ = false;
  bool interrupt_in_flight_ = false;
  double requested_ = -1;
  double run_queue_at_request_ = 0;
  std::vector<Sample> samples_;
  size_t samples_taken_ = 0;
  double sampling_cost_ = 0;
  // For the latest samples of a run inside microtasks, whether each was in a new one.
  std::bitset<8> moved_on_;
};

}  // namespace loopscope
