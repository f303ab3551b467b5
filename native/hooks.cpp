// The marks, in the order of uv_run: timers, then pending, idle, prepare, poll, check, close and
// timers again in each iteration. docs/how-it-works.md follows this file step by step.
#include "hooks.h"

#include <cerrno>
#include <utility>

namespace loopscope {
namespace {

constexpr double kUpkeepMs = 5;
constexpr uint64_t kPollsWorthListening = 8;
constexpr uint64_t kNever = std::numeric_limits<uint64_t>::max();

// Another copy of the addon may stand in for us in turn, and then still calls us after Stop.
struct StandIn {
  uv_timer_cb original = nullptr;
  uint64_t timer_start = kNever;
};
thread_local StandIn stand_in;

template <typename Handle>
uv_handle_t* AsHandle(Handle* handle) {
  return reinterpret_cast<uv_handle_t*>(handle);
}

}  // namespace

// Node writes its callback again each time it starts its timer. Standing in once for each start
// lets several copies of the addon chain without ever forming a circle.
inline void Hooks::StandInForNodeTimer() {
  if (node_.timer == nullptr || internals::StartId(node_.timer) == seen_timer_start_) return;
  bool never_started = internals::Callback(node_.timer) == nullptr;
  if (never_started) return;
  seen_timer_start_ = internals::StartId(node_.timer);
  if (stand_in.timer_start == seen_timer_start_) return;
  stand_in = {internals::Callback(node_.timer), seen_timer_start_};
  internals::Callback(node_.timer) = RunNodeTimers;
}

// Nothing else runs between this and libuv's timers pass, which may find nothing due.
inline void Hooks::BeforeTimers() {
  if (uv_timer_t* next = internals::NextTimer(loop_)) {
    if (next != node_.timer && next != &timer_first_) RunFirstAt(internals::DueTime(next));
    StandInForNodeTimer();
  }
  BeforeIteration();
}

// An addon's timer gives no notice, nor does the pass that opens uv_run, so one of ours goes first.
void Hooks::RunFirstAt(uint64_t due) {
  internals::StartFirst(&timer_first_, Call<&Hooks::TimersPassBegins>, due);
}

void Hooks::TimersPassBegins() {
  TimersBegin();
  StandInForNodeTimer();
  BeforeIteration();
}

void Hooks::TimersBegin() {
  StopListeningToEngine();
  // Pending was entered in case no timer ran; it has not begun yet.
  if (ledger_.phase() == kPending) ledger_.Rename(kTimers);
  if (ledger_.phase() != kTimers) ledger_.Enter(kTimers, clock_.Now());
}

void Hooks::RunNodeTimers(uv_timer_t* timer) {
  ForEachOnThread([](Hooks& hooks) {
    if (hooks.running_) hooks.TimersBegin();
  });
  stand_in.original(timer);
  ForEachOnThread([](Hooks& hooks) {
    if (hooks.running_) hooks.BeforeIteration();
  });
}

// Pending and prepare are marked only when they have something to run.
inline void Hooks::BeforeIteration() {
  bool has_pending = internals::HasPending(loop_);
  if (LOOPSCOPE_UNLIKELY(has_pending)) ledger_.Enter(kPending, clock_.Now());

  if (LOOPSCOPE_UNLIKELY(has_pending || internals::HasIdleOtherThan(loop_, node_.idle))) {
    uv_idle_stop(&idle_first_);
    uv_idle_start(&idle_first_, Call<&Hooks::PrepareBegins>);
  } else if (LOOPSCOPE_UNLIKELY(internals::HasPrepareBefore(&prepare_last_, node_.prepare))) {
    uv_prepare_stop(&prepare_first_);
    uv_prepare_start(&prepare_first_, Call<&Hooks::PrepareBegins>);
  }
}

// An idle handle left active would keep poll from sleeping.
void Hooks::PrepareBegins() {
  uv_idle_stop(&idle_first_);
  uv_prepare_stop(&prepare_first_);
  if (ledger_.phase() != kPrepare) ledger_.Enter(kPrepare, clock_.Now());
}

void Hooks::PollBegins() {
  double now = clock_.Now();
  if (LOOPSCOPE_UNLIKELY(settings_.deliver_rows || now >= next_upkeep_)) {
    now = DeliverBeforePoll(now);
    if (!running_) return;
  }
  if (LOOPSCOPE_UNLIKELY(now - ledger_.stretch_start() >= settings_.stall_threshold)) {
    now = ReportStall(now);
    if (!running_) return;
  }
  ledger_.EnterPoll(now);
  ledger_.CountIteration();
  if (LOOPSCOPE_UNLIKELY(now >= next_upkeep_)) Upkeep();

  if (internals::HasIdle(loop_)) {
    ledger_.BeginStretch();
    poll_needs_clock_ = internals::HasPending(loop_);
    if (LOOPSCOPE_UNLIKELY(++polls_since_wait_ == kPollsWorthListening)) StopListeningToEngine();
  } else {
    BeginWait();
  }

  if (LOOPSCOPE_UNLIKELY(!internals::RunsFirst(&check_first_))) {
    uv_check_stop(&check_first_);
    uv_check_start(&check_first_, Call<&Hooks::CheckBegins>);
  }
  if (LOOPSCOPE_UNLIKELY(!internals::RunsLast(&check_last_))) internals::MoveLast(&check_last_);
}

void Hooks::BeginWait() {
  // It would shorten the sleep, or outlive the timer that it stands before and wake the loop.
  uv_timer_stop(&timer_first_);
  ledger_.BeginWait();
  ListenToEngine();
  polls_since_wait_ = 0;
  poll_needs_clock_ = true;
  loop_count_before_wait_ = Metrics().loop_count;
  errno = 0;
}

// Runs at the first sign of life after poll, and at the latest when check begins.
void Hooks::EndWait(LoopTime loop_time) {
  if (!running_ || !ledger_.waiting()) return;
  bool interrupted = errno == EINTR;
  bool poll_has_begun = Metrics().loop_count != loop_count_before_wait_;
  if (!poll_has_begun) return;

  uint64_t idle_time = uv_metrics_idle_time(loop_);
  double wait = static_cast<double>(idle_time - idle_time_seen_) / 1e6;
  idle_time_seen_ = idle_time;

  // When a signal interrupts poll, libuv forgets the sleep before it. uv_now, in whole
  // milliseconds, still tells when the last sleep ended.
  double start = ledger_.counters().phase_start;
  double woke = static_cast<double>(uv_now(loop_)) - clock_.origin();
  interrupted |= loop_time == LoopTime::kEndOfWait && woke > start + wait + 0.1;
  if (LOOPSCOPE_UNLIKELY(interrupted && listening_to_calls_)) {
    wait = std::max(wait, std::min(clock_.Now(), woke + 1) - start);
  }
  ledger_.EndWait(wait);
}

void Hooks::OnCallIntoJavaScript(engine::Isolate*) {
  ForEachOnThread([](Hooks& hooks) { hooks.EndWait(LoopTime::kEndOfWait); });
}

// V8 resolves some promises itself (Atomics.waitAsync), and their reactions run with no call.
void Hooks::OnMicrotasksDone(engine::Isolate*, void* hooks) {
  auto& self = *static_cast<Hooks*>(hooks);
  if (!self.listening_to_calls_) return;
  self.NoticeActivity();
  if (!self.ledger_.waiting()) self.StopListeningToCalls();
}

void Hooks::CheckBegins() {
  uint64_t events = Metrics().events;
  if (std::exchange(events_seen_, events) == events && !poll_needs_clock_) {
    // Poll neither slept nor ran a callback.
    ledger_.EnterAtOnce(kCheck);
  } else {
    EndWait(LoopTime::kEndOfWait);
    ledger_.Enter(kCheck, clock_.Now());
  }
  if (LOOPSCOPE_UNLIKELY(!internals::RunsLast(&prepare_last_))) internals::MoveLast(&prepare_last_);
}

void Hooks::CheckEnds() {
  if (!LOOPSCOPE_UNLIKELY(internals::HasClosing(loop_))) return BeforeTimers();

  ledger_.Enter(kClose, clock_.Now());
  if (close_last_is_queued_) return;
  close_last_is_queued_ = true;
  uv_idle_init(loop_, &close_last_);
  close_last_.data = this;
  internals::CloseLast(AsHandle(&close_last_), [](uv_handle_t* handle) {
    auto* hooks = static_cast<Hooks*>(handle->data);
    hooks->close_last_is_queued_ = false;
    if (hooks->running_) hooks->BeforeTimers();
  });
}

void Hooks::EnterExit() {
  double now = Sync();
  bool stalled = now - ledger_.stretch_start() >= settings_.stall_threshold;
  ledger_.Enter(kExit, now);
  if (stalled) observer_.OnStall();
  ledger_.EndStretch();
  ledger_.BeginStretch();
  observer_.OnUpkeep();
  RunFirstAt(0);
  next_upkeep_ = 0;
}

// Rows are handed over when poll may sleep, so none is held back; otherwise in batches.
double Hooks::DeliverBeforePoll(double now) {
  bool rows_due = settings_.deliver_rows && ledger_.unread_rows() > 0 &&
                  (!internals::HasIdle(loop_) || ledger_.ring_is_filling() || now >= next_upkeep_);
  if (!rows_due && now - last_delivery_ < settings_.deliver_every) return now;
  last_delivery_ = now;
  if (ledger_.phase() != kPrepare) ledger_.Enter(kPrepare, now);
  observer_.OnDeliver();
  return clock_.Now();
}

// The stall's listeners get a stretch of their own. It is never a stall, or a slow listener would
// be called about itself for ever.
double Hooks::ReportStall(double now) {
  ledger_.Enter(kPrepare, now);
  observer_.OnStall();
  ledger_.EndStretch();
  ledger_.BeginStretch();
  observer_.OnDeliver();
  next_upkeep_ = 0;
  return clock_.Now();
}

void Hooks::Upkeep() {
  next_upkeep_ = Sync() + kUpkeepMs;
  observer_.OnUpkeep();
}

double Hooks::Sync() {
  NoticeActivity();
  ledger_.Settle();
  Counters& counters = ledger_.counters();
  uv_metrics_t metrics = Metrics();
  counters.events = static_cast<double>(metrics.events - metrics_at_start_.events);
  counters.events_waiting =
      static_cast<double>(metrics.events_waiting - metrics_at_start_.events_waiting);
  return std::max(clock_.Now(), counters.phase_start);
}

void Hooks::Start(Counters* counters, Phase phase) {
  node_ = internals::FindNodeHandles(loop_);
  isolate_ = engine::MissingSymbol() ? nullptr : engine::CurrentIsolate();
  seen_timer_start_ = kNever;
  poll_needs_clock_ = true;
  idle_time_seen_ = uv_metrics_idle_time(loop_);
  metrics_at_start_ = Metrics();

  uv_timer_init(loop_, &timer_first_);
  uv_idle_init(loop_, &idle_first_);
  uv_prepare_init(loop_, &prepare_first_);
  uv_prepare_init(loop_, &prepare_last_);
  uv_check_init(loop_, &check_first_);
  uv_check_init(loop_, &check_last_);
  ForEachHandle([this](auto* handle) {
    handle->data = this;
    uv_unref(AsHandle(handle));
  });

  // The handle started last runs first.
  uv_prepare_start(&prepare_last_, Call<&Hooks::PollBegins>);
  uv_check_start(&check_last_, Call<&Hooks::CheckEnds>);
  uv_check_start(&check_first_, Call<&Hooks::CheckBegins>);
  internals::MoveLast(&prepare_last_);
  internals::MoveLast(&check_last_);
  RunFirstAt(0);
  next_upkeep_ = 0;

  last_delivery_ = clock_.Now();
  ledger_.Open(counters, phase, last_delivery_);
  running_ = true;
}

void Hooks::Stop() {
  if (!running_) return;
  ledger_.counters().stopped_at = Sync();
  running_ = false;
  StopListeningToEngine();
  uv_timer_stop(&timer_first_);
  uv_idle_stop(&idle_first_);
  uv_prepare_stop(&prepare_first_);
  uv_prepare_stop(&prepare_last_);
  uv_check_stop(&check_first_);
  uv_check_stop(&check_last_);
  ForEachHandle([](auto* handle) { internals::Forget(AsHandle(handle)); });

  if (node_.timer != nullptr && internals::Callback(node_.timer) == RunNodeTimers) {
    internals::Callback(node_.timer) = stand_in.original;
    stand_in.timer_start = kNever;
    ForEachOnThread([](Hooks& hooks) { hooks.seen_timer_start_ = kNever; });
  }
}

void Hooks::ListenToEngine() {
  if (isolate_ == nullptr) return;
  listening_to_calls_ = true;
  engine::AddCallListener(isolate_, OnCallIntoJavaScript);
  if (std::exchange(listening_to_microtasks_, true)) return;
  engine::AddMicrotasksListener(isolate_, OnMicrotasksDone, this);
}

// V8's listeners cost a little in every callback, so they go once the wait is over. Neither can
// safely remove itself.
void Hooks::StopListeningToCalls() {
  if (!std::exchange(listening_to_calls_, false)) return;
  bool still_needed = false;
  ForEachOnThread([&](Hooks& hooks) { still_needed |= hooks.listening_to_calls_; });
  if (!still_needed) engine::RemoveCallListener(isolate_, OnCallIntoJavaScript);
}

void Hooks::StopListeningToEngine() {
  StopListeningToCalls();
  if (!std::exchange(listening_to_microtasks_, false)) return;
  engine::RemoveMicrotasksListener(isolate_, OnMicrotasksDone, this);
}

uv_metrics_t Hooks::Metrics() const {
  uv_metrics_t metrics;
  uv_metrics_info(loop_, &metrics);
  return metrics;
}

}  // namespace loopscope
