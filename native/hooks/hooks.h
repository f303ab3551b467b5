#pragma once

#include <uv.h>

#include "hooks/arrivals.h"
#include "hooks/callback_timer.h"
#include "hooks/clock.h"
#include "hooks/counter_writer.h"
#include "hooks/loop_internals.h"
#include "hooks/per_thread.h"
#include "v8/v8_api.h"

namespace loopscope {

// What the hooks leave to their owner. None of it happens in a plain iteration.
class HookObserver {
 public:
  // A stretch is about to end, and the time given to SetNextUpkeep has passed. JavaScript may run,
  // and may stop or restart the hooks. Returns the time afterwards.
  virtual double OnUpkeep(double now) = 0;
  // The loop is about to wait while it has requests, and SetWatchesRequests is on.
  virtual void OnRequests(double now) = 0;
  // A wait has ended, after AnnounceNextWake.
  virtual void OnWake() = 0;

 protected:
  ~HookObserver() = default;
};

// Marks where each phase of the loop begins, without ever making the loop turn.
class Hooks : public PerThread<Hooks> {
 public:
  Hooks(uv_loop_t* loop, HookObserver& observer)
      : loop_(loop), metrics_(loop), observer_(observer) {}

  void Start(Counters* counters, Phase phase);
  void Stop();

  void SetNextUpkeep(double time) { next_upkeep_.Set(time); }
  // From any thread, or a signal handler.
  void RequestUpkeep() { next_upkeep_.Set(0); }
  // From any thread.
  void AnnounceNextWake() { announces_wake_.store(true, std::memory_order_relaxed); }
  bool will_announce_wake() const { return announces_wake_.load(std::memory_order_relaxed); }
  void SetWatchesRequests(bool watches) { watches_requests_ = watches; }
  void SetTimesCallbacks(bool times);

  // Brings the counters up to date from inside a callback, and returns the time.
  double Sync();
  // Something other than a call into JavaScript shows that poll has stopped waiting.
  void NoticeActivity() { EndWait(LoopTime::kUnreliable); }
  // When the data that has just been read from this socket reached the kernel.
  std::optional<double> ArrivalOn(int fd) {
    return arrivals_.ArrivalOn(fd, clock_.Now(), metrics_.events() != events_seen_);
  }
  // Writes the time to the counters of all hooks on the thread, and records a timer that they
  // describe.
  static void NoteTimer();
  // The loop has run out of work. If it gets more, it starts again with a pass over the timers.
  void ExpectRestart() { RunFirstAt(0); }

  // The thread waits for work outside poll: in Atomics.wait, or in a host that drives the loop.
  void Park(double now);
  void Unpark();

  bool running() const { return running_; }
  double sleeps_in_poll() const { return sleeps_in_poll_; }
  uv_loop_t* loop() const { return loop_; }
  v8::Isolate* isolate() const { return isolate_; }
  Clock& clock() { return clock_; }
  CounterWriter& writer() { return writer_; }
  CallbackTimer& callbacks() { return callbacks_; }

 private:
  // Whether uv_now still says when the kernel returned from poll. JavaScript moves it on.
  enum class LoopTime { kUnreliable, kEndOfWait };

  void BeforeTimers();
  void RunFirstAt(uint64_t due);
  void TimersPassBegins();
  bool EndsFirstIteration() const;
  void TimersBegin();
  void BeforeIteration();
  void AfterIteration();
  void PrepareBegins();
  void PollBegins();
  void BeginWait();
  void EndWait(LoopTime loop_time);
  void Wake(double wait);
  void CheckBegins();
  void CheckEnds();

  void ReturnToHost();
  void LoopEnds();
  void StandInForNodeTimer();
  void ListenForCalls();
  bool NeedsCalls() const;
  void StopListeningSoon();
  void StopListeningForCalls();

  static void RunNodeTimers(uv_timer_t* timer);
  static void OnCallIntoJavaScript(v8::Isolate*);
  static void OnReturnFromJavaScript(v8::Isolate*);
  static void OnMicrotasksDone(v8::Isolate*, void* hooks);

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
  CounterWriter writer_;
  internals::LoopMetrics metrics_;
  Arrivals arrivals_{loop_};
  internals::NodeHandles node_;
  Published next_upkeep_;
  std::atomic<bool> announces_wake_{false};
  uint64_t seen_timer_start_ = 0;
  uint64_t events_seen_ = 0;
  bool poll_needs_clock_ = true;
  bool running_ = false;
  // The host calls uv_run for one iteration at a time, and sleeps between them by itself.
  bool driven_by_host_ = false;

  // The loop has run out of work, and no microtask has run since.
  bool draining_ = false;
  bool poll_may_sleep_ = false;
  bool watches_requests_ = false;
  bool listens_for_calls_ = false;
  bool close_last_is_queued_ = false;
  uint32_t calls_heard_ = 0;  // Since the last wait began.
  double sleeps_in_poll_ = 0;
  uint64_t idle_time_seen_ = 0;
  uint64_t polls_before_wait_ = 0;
  uint64_t spent_timer_start_ = 0;  // Of Node's timer, if that was not running at Start.
  CallbackTimer callbacks_{writer_, clock_};
  uv_metrics_t metrics_at_start_{};
  v8::Isolate* isolate_ = nullptr;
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
