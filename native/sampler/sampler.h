#pragma once

#include <atomic>
#include <functional>

#include "hooks/hooks.h"
#include "sampler/native_names.h"
#include "sampler/off_cpu_clock.h"
#include "sampler/ring.h"
#include "sampler/sampled_contexts.h"
#include "sampler/stuck_work.h"
#include "v8/isolate_fields.h"
#include "v8/symbolizer.h"

namespace loopscope {

struct SamplerSettings {
  double interval;       // Of CPU time, or without a timer of the clock's.
  bool all_busy_time;    // Otherwise only stretches that are growing long.
  bool tracks_contexts;  // JavaScript wants to hear of samples before the loop next polls.
};

// The JSON of the context that a run of samples had.
struct Labelled {
  double first_serial, last_serial;
  std::string context;
};

// Takes the stack of the loop's thread at the very instant: from a signal handler while the thread
// runs, and from the watchdog while it sleeps. Windows has no such signal, so there the watchdog
// suspends the thread for every sample. It is made and destroyed on the loop's thread.
class Sampler {
 public:
  // Null where stacks cannot be read from memory.
  static std::unique_ptr<Sampler> Create(napi_env env, Hooks& hooks,
                                         const ReadableIsolate& isolate);

  // The loop's thread.
  void Configure(const SamplerSettings& settings);
  void SetContextField(uintptr_t field);
  void SetCell(napi_value cell, const std::string& paths);
  void CollectionBegins(bool major);
  // Before its end: for how long it was off the CPU, where no tick finds it.
  void CollectionWaited(double ms);
  void CollectionEnds(bool major);
  Napi::Value TakeContexts();
  // The thread will run no more JavaScript. Takes its stack, and gives the clues to its work.
  std::optional<Labelled> TakeLast();

  bool is_collecting() const { return open_collections_ > 0; }
  bool has_timer() const { return timer_ != nullptr; }

  // The watchdog's thread, without a timer. The sample stands for `weight` ms in any state.
  void SampleSuspended(const platform::ThreadState& thread, double weight);

  // The watchdog's thread. Gives nothing if the thread woke meanwhile.
  std::optional<Sample> SampleAsleep(const platform::ThreadState& thread, SampleFacts facts);

  // The watchdog's thread, at each look at a stretch that may become a hang. It keeps track of
  // which samples belong to the present request or label.
  void FollowWork();
  // Those samples, and the clues to their name. Nothing if there is no such work.
  std::optional<Labelled> DescribeWork();

  // Names the samples that `wanted` picks by their time, and drops the rest.
  // This and SampleAsleep are for one thread at a time.
  void Drain(const std::function<bool(double)>& wanted, std::vector<Sample>& samples);

 private:
  // No initial values, which would touch the ring's pages.
  struct RawSample {
    double serial, time, weight, queued, slept;
    SampleState state;
    bool expected;
    uint32_t major_collections;
    RawStack stack;
    RawNativeStack native;
  };

  // Its JavaScript has names. Native code does not move, so its names can wait.
  struct HalfNamed {
    Sample sample;
    RawNativeStack native;
  };

  Sampler(napi_env env, Hooks& hooks, const ReadableIsolate& isolate);

  static void OnTick(void* sampler, const platform::Registers& registers, double cpu_time);
  bool IsStretchTooShort() const;
  void Tick(const platform::Registers& registers, SampleState state, double weight);
  void Take(const platform::Registers* registers, SampleState state, double weight,
            OffCpu off_cpu = {});
  double NextSerial();
  template <typename Read>
  bool ReadWork(Read read);
  void NameBeforeMoving();
  template <typename Work>
  auto WhileNaming(Work work);
  void NameRing(const std::function<bool(double)>& wanted);
  Stack Symbolize(const RawStack& raw, uint32_t major_collections);

  napi_env env_;
  Hooks& hooks_;
  Counters& counters_;
  StackWalker walker_;
  StackWalker asleep_walker_;
  Ring<RawSample, 64> ring_;
  NativeNames native_names_;

  // The thread that sets this may empty the ring and use the next three.
  std::atomic<bool> naming_{false};
  Symbolizer symbolizer_;
  uint32_t symbolized_after_ = 0;
  std::vector<HalfNamed> half_named_;

  // Both count beginnings and ends. The first is odd during a collection.
  std::atomic<uint32_t> collections_{0};
  std::atomic<uint32_t> major_collections_{0};
  // Ticks that came while the objects were in motion, and that are owed a sample.
  Published time_collecting_;
  double waited_collecting_ = 0;
  std::atomic<int> open_collections_{0};

  Published shortest_stretch_;
  bool has_high_rate_ = false;
  std::unique_ptr<OffCpuClock> owned_off_cpu_;
  std::atomic<OffCpuClock*> off_cpu_{nullptr};
  std::atomic<bool> tracks_contexts_{false};
  std::unique_ptr<SampledContexts> owned_contexts_;
  std::atomic<SampledContexts*> contexts_{nullptr};
  std::unique_ptr<StuckWork> owned_work_;
  std::atomic<StuckWork*> work_{nullptr};
  struct {
    int id;
    double stretch, first_serial;
  } followed_{};
  // Last, so that no signal comes once the rest is being destroyed.
  std::unique_ptr<platform::CpuTimer> timer_;
};

}  // namespace loopscope
