#pragma once

#include <uv.h>

#include <vector>

#include "platform/nap.h"
#include "recording/notices.h"
#include "sampler/blocks.h"
#include "sampler/causes.h"
#include "sampler/interrupts.h"
#include "sampler/sample_store.h"
#include "sampler/sleep_grid.h"

namespace loopscope {

struct WatchdogSettings {
  double threshold;  // Stretches that approach this are sampled.
  double thread_id;
  SamplerSettings sampler;
  std::vector<HangSink> hangs;
};

// A thread that looks at the loop now and then, and never wakes it. It names the samples, takes
// them while the loop's thread sleeps, and writes records and hang notices.
//
// Its public functions are for the loop's thread.
class Watchdog {
 public:
  // Without `isolate`, stacks come from interrupts, if at all.
  Watchdog(napi_env env, Hooks& hooks, const std::optional<ReadableIsolate>& isolate,
           WatchdogSettings settings);
  ~Watchdog();

  void Configure(WatchdogSettings settings);
  void OpenStream(std::shared_ptr<Recorder> recorder, const StreamSettings& settings);
  // Whether it has found, since the last call, that no collector can reach the stream.
  bool TakeCutOff() { return cut_off_.load(std::memory_order_relaxed) && cut_off_.exchange(false); }
  // There is something new in the store, or to look at.
  void Wake();

  // Adds what it knows of the stretch in progress.
  void Complete(RawStall& facts, const GcTimes& gc);

  bool has_thread() const { return thread_started_; }
  Blocks& blocks() { return *blocks_; }
  Causes& causes() { return causes_; }
  Sampler* sampler() { return sampler_.get(); }
  SampleStore& store() { return store_; }

 private:
  struct Settings : WatchdogSettings {
    std::optional<StreamSettings> stream;
    std::shared_ptr<Recorder> recorder;
  };

  void Run();
  void Notify();
  bool Sleep(double ms, bool naps);
  bool MayNap();
  double Look(double now);
  double FindStretchStart(double now);
  bool suspends_for_samples() const { return sampler_ && !sampler_->has_timer(); }
  double SampleIfDue(double start, double now);
  bool WatchStretch(double start, double now, bool on_grid);
  double ReportHangs(double start, double now);
  RawStall Unfinished(double start, double now);

  Hooks& hooks_;
  const Counters& counters_;
  const double watched_from_;
  std::unique_ptr<Sampler> sampler_;
  SampleStore store_;
  Causes causes_;
  std::optional<Interrupts> interrupts_;
  std::optional<Blocks> blocks_;
  uv_thread_t thread_{};
  bool thread_started_;
  std::atomic<bool> cut_off_{false};

  // The watchdog's thread only.
  Settings settings_{};
  // What it last saw of a poll that seemed to be waiting.
  struct {
    double iteration, since;
    uint64_t idle_time;
  } poll_{};
  bool was_idle_ = false;  // All the time between the last two looks.
  SleepGrid grid_;
  double keep_from_ = 0;
  double last_look_ = 0;
  double last_tick_ = 0, last_weight_ = 0;
  struct {
    double stretch, age;
  } next_record_{};

  // It is held only to copy these.
  platform::Mutex mutex_;
  platform::Condition changed_;
  Settings wanted_{};
  bool reconfigured_ = true;
  bool woken_ = false;
  bool stopping_ = false;
  std::optional<platform::Nap> nap_;
  bool is_napping_ = false;
};

}  // namespace loopscope
