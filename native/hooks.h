#pragma once

#include <uv.h>

#include <limits>

#include "clock.h"
#include "engine.h"
#include "ledger.h"
#include "loop_internals.h"
#include "per_thread.h"

namespace loopscope {

// What the hooks leave to their owner. None of it happens in a plain iteration.
class HookObserver {
 public:
  // A stretch of at least the stall threshold has ended at the last mark. No JavaScript may run.
  virtual void OnStall() = 0;
  // JavaScript may run, and may stop or restart the hooks.
  virtual void OnDeliver() = 0;
  // Between two stretches, every few milliseconds while the loop turns.
  virtual void OnUpkeep() = 0;

 protected:
  ~HookObserver() = default;
};

struct HookSettings {
  double stall_threshold = std::numeric_limits<double>::infinity();
  // The longest time between deliveries on a loop that is turning anyway.
  double deliver_every = std::numeric_limits<double>::infinity();
  bool deliver_rows = false;
};

// Marks where each phase of the loop begins, without ever making the loop turn.
class Hooks : public PerThread<Hooks> {
 public:
  Hooks(uv_loop_t* loop, HookObserver& observer) : loop_(loop), observer_(observer) {}

  void Start(Counters* counters, Phase phase);
  void Stop();
  void Configure(const HookSettings& settings) { settings_ = settings; }

  // Brings the counters up to date from inside a callback, and returns the time.
  double Sync();

  // The loop has run out of work, or the process is exiting: the stretch ends without a poll.
  void EnterExit();

  // Something other than a call into JavaScript shows that poll has stopped waiting.
  void NoticeActivity() { EndWait(LoopTime::kUnreliable); }

  bool running() const { return running_; }
  uv_loop_t* loop() const { return loop_; }
  Clock& clock() { return clock_; }
  Ledger& ledger() { return ledger_; }

 private:
  // Whether uv_now still says when the kernel returned from poll. JavaScript moves it on.
  enum class LoopTime { kUnreliable, kEndOfWait };

  void BeforeTimers();
  void RunFirstAt(uint64_t due);
  void TimersPassBegins();
  void TimersBegin();
  void BeforeIteration();
  void PrepareBegins();
  void PollBegins();
  void EndWait(LoopTime loop_time);
  void CheckBegins();
  void CheckEnds();

  double DeliverBeforePoll(double now);
  double ReportStall(double now);
  void Upkeep();
  void BeginWait();
  void StandInForNodeTimer();
  void ListenToEngine();
  void StopListeningToCalls();
  void StopListeningToEngine();
  uv_metrics_t Metrics() const;

  static void RunNodeTimers(uv_timer_t* timer);
  static void OnCallIntoJavaScript(engine::Isolate*);
  static void OnMicrotasksDone(engine::Isolate*, void* hooks);

  template <void (Hooks::*Mark)(), typename Handle>
  static void Call(Handle* handle) {
    (static_cast<Hooks*>(handle->data)->*Mark)();
  }

  template <typename Visit>
  void ForEachHandle(Visit visit) {
    visit(&timer_first_), visit(&idle_first_), visit(&prepare_first_);
    visit(&prepare_last_), visit(&check_first_), visit(&check_last_);
  }

  uv_loop_t* loop_;
  Clock clock_;
  Ledger ledger_;
  HookSettings settings_;
  internals::NodeHandles node_;
  uint64_t seen_timer_start_ = 0;
  double next_upkeep_ = 0;
  double last_delivery_ = 0;
  uint64_t events_seen_ = 0;
  bool poll_needs_clock_ = true;
  bool running_ = false;

  uint64_t idle_time_seen_ = 0;
  uint64_t loop_count_before_wait_ = 0;
  uv_metrics_t metrics_at_start_{};
  engine::Isolate* isolate_ = nullptr;
  bool listening_to_calls_ = false;
  bool listening_to_microtasks_ = false;
  uint64_t polls_since_wait_ = 0;
  bool close_last_is_queued_ = false;
  HookObserver& observer_;

  uv_prepare_t prepare_last_{};
  uv_check_t check_first_{};
  uv_check_t check_last_{};
  // These run only in iterations that need their mark.
  uv_timer_t timer_first_{};
  uv_idle_t idle_first_{};
  uv_prepare_t prepare_first_{};
  uv_idle_t close_last_{};
};

}  // namespace loopscope
