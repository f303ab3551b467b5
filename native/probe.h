#pragma once

#include <napi.h>

#include <limits>
#include <memory>
#include <optional>

#include "census.h"
#include "hooks/gc_timer.h"
#include "hooks/hooks.h"
#include "hooks/usage.h"
#include "sampler/watchdog.h"

namespace loopscope {

struct ProbeSettings {
  double stall_threshold = std::numeric_limits<double>::infinity();
  bool deliver_rows = false;
  Napi::Value ring;
  bool phase_rows = false;
  bool timer_rows = false;
  bool reads_memory = true;  // False leaves stacks to interrupts.
  std::optional<WatchdogSettings> watchdog;
};

// Owns all that measures one loop, and does what the hooks leave for between two stretches: stalls,
// calls into JavaScript and upkeep. It lives as long as its Node environment, on that thread.
class Probe final : HookObserver, public PerThread<Probe> {
 public:
  Probe(Napi::Env env, uv_loop_t* loop) : env_(env), hooks_(loop, *this) {}

  Napi::Env env() const { return env_; }
  Hooks& hooks() { return hooks_; }
  Census& census() { return census_; }
  Watchdog* watchdog() { return watchdog_.get(); }
  Recorder* recorder() { return recorder_.get(); }

  void Start(Napi::Float64Array counters, Phase phase, Napi::Function deliver);
  void Stop();
  void Configure(ProbeSettings settings);
  bool FindContextField();

  // Needs a watchdog. The ring that has been configured must outlive the stream.
  // `on_cut_off` is called before poll once no collector can reach it.
  void OpenStream(std::shared_ptr<Recorder> recorder, StreamSettings settings,
                  Napi::Function on_cut_off);
  // Writes what is waiting, on this thread.
  void FlushStream();
  void CloseStream();

  // Ends the stretch from JavaScript, which then takes the stalls itself.
  void EndStretch(Phase next, bool may_stall);
  // The exit listeners have run. What follows is Node's own teardown, and no stall.
  void NoteExit();
  // The oldest that has not been taken, or null.
  std::shared_ptr<Stall> TakeStall();
  // The stretch in progress, which goes on.
  std::shared_ptr<Stall> DescribeStretch(double now);

 private:
  double OnUpkeep(double now) override;
  void OnRequests(double now) override;
  void OnWake() override {
    if (watchdog_) watchdog_->Wake();
  }

  void WatchPool();
  void OnExit();
  void OnFullHeap(const char* reason);
  void CheckWorkerHeap();
  void StopReadingHeap();
  void WriteOutOfHeap(const char* reason);
  bool HasStall(double now);
  bool SamplesAreDue();
  bool RowsAreDue(double now);
  double Deliver();
  double TakeCensus(double now);
  double ReadClocks();
  bool Call(napi_value function);
  void NoteStalls(double now);
  void NoteSuspendedWait();
  void Note(const RawStall& facts);
  RawStall MeasureStretch(double now);
  void ReleaseStalls();
  void Upkeep(double now);
  void SetRing(Napi::Value ring, bool phase_rows, bool timer_rows);

  Napi::Env env_;
  Hooks hooks_;
  Census census_{hooks_};
  std::optional<GcTimer> gc_;
  std::optional<HeapGauge> heap_;  // While there is a stream.
  std::unique_ptr<Watchdog> watchdog_;
  std::deque<std::shared_ptr<Stall>> stalls_;

  double stall_threshold_ = std::numeric_limits<double>::infinity();
  std::shared_ptr<Recorder> recorder_;
  double stream_threshold_ = 0;
  bool deliver_rows_ = false;
  bool tracks_contexts_ = false;
  double samples_delivered_ = 0;
  double next_upkeep_ = 0;
  double next_pool_check_ = 0;

  std::optional<double> exited_at_;
  bool hears_of_exit_ = false;
  bool stacks_tried_ = false;
  std::optional<ReadableIsolate> readable_;

  Napi::ObjectReference counters_;
  Napi::ObjectReference ring_;
  Napi::FunctionReference deliver_;
  Napi::FunctionReference on_cut_off_;
};

}  // namespace loopscope
