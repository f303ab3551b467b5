// The marks, in the order of uv_run: timers, then pending, idle, prepare, poll, check, close and
// timers again in each iteration. docs/how-it-works.md follows this file step by step.
#include "hooks/hooks.h"

#include <cerrno>
#include <limits>
#include <utility>

namespace loopscope {
namespace {

// A longer wait is checked against the clock.
constexpr double kTrustedWaitMs = 1;
// In a shorter wait, the thread may not have fallen asleep.
constexpr double kShortestSleepMs = 0.02;
// To stop listening in the middle of a poll costs as much as hearing half this many calls.
constexpr uint32_t kMostCallsHeard = 24;
#ifdef _WIN32
constexpr bool kHasSignals = false;
#else
constexpr bool kHasSignals = true;
#endif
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
  AfterIteration();
}

// An addon's timer gives no notice, nor does the pass that opens uv_run, so one of ours goes first.
void Hooks::RunFirstAt(uint64_t due) {
  internals::StartFirst(&timer_first_, Call<&Hooks::TimersPassBegins>, due);
}

void Hooks::TimersPassBegins() {
  bool ends_iteration = EndsFirstIteration();
  TimersBegin();
  StandInForNodeTimer();
  if (ends_iteration) return AfterIteration();
  BeforeIteration();
}

// After a start in check or close, this is the only mark of what may be the last iteration. libuv
// has stopped the timers that are due, so a stopped one of Node's may have yet to run.
bool Hooks::EndsFirstIteration() const {
  bool is_first_mark = writer_.counters().iterations.Get() == 0 &&
                       (writer_.phase() == kPoll || writer_.phase() == kCheck);
  return is_first_mark && (node_.timer == nullptr || internals::IsActive(node_.timer) ||
                           internals::StartId(node_.timer) == spent_timer_start_);
}

void Hooks::TimersBegin() {
  Unpark();
  if (LOOPSCOPE_UNLIKELY(writer_.phase() == kMain)) callbacks_.MainScriptEnds();
  callbacks_.BatchBegins();
  // Pending was entered in case no timer ran; it has not begun yet.
  if (writer_.phase() == kPending) writer_.Rename(kTimers);
  if (writer_.phase() != kTimers) writer_.Enter(kTimers, clock_.Now());
}

void Hooks::RunNodeTimers(uv_timer_t* timer) {
  ForEachOnThread([](Hooks& hooks) {
    if (hooks.running_) hooks.TimersBegin();
  });
  stand_in.original(timer);
  ForEachOnThread([](Hooks& hooks) {
    if (!hooks.running_) return;
    // An older libuv runs it again in this same pass if it is due by now.
    hooks.StandInForNodeTimer();
    hooks.AfterIteration();
  });
}

// Pending and prepare are marked only when they have something to run.
inline void Hooks::BeforeIteration() {
  bool has_pending = internals::HasPending(loop_);
  if (LOOPSCOPE_UNLIKELY(has_pending)) writer_.Enter(kPending, clock_.Now());

  if (LOOPSCOPE_UNLIKELY(has_pending || internals::HasIdleOtherThan(loop_, node_.idle))) {
    uv_idle_stop(&idle_first_);
    uv_idle_start(&idle_first_, Call<&Hooks::PrepareBegins>);
  } else if (LOOPSCOPE_UNLIKELY(internals::HasPrepareBefore(&prepare_last_, node_.prepare))) {
    uv_prepare_stop(&prepare_first_);
    uv_prepare_start(&prepare_first_, Call<&Hooks::PrepareBegins>);
  }
  if (LOOPSCOPE_UNLIKELY(driven_by_host_) && !has_pending) ReturnToHost();
}

// Not for the start of a pass over the timers: libuv has stopped those that are due, so the loop
// looks dead although they have yet to run.
inline void Hooks::AfterIteration() {
  BeforeIteration();
  if (LOOPSCOPE_UNLIKELY(internals::HasEnded(loop_)) && running_ && !driven_by_host_) LoopEnds();
}

// An idle handle left active would keep poll from sleeping.
void Hooks::PrepareBegins() {
  uv_idle_stop(&idle_first_);
  uv_prepare_stop(&prepare_first_);
  Unpark();
  if (writer_.phase() != kPrepare) writer_.Enter(kPrepare, clock_.Now());
}

void Hooks::PollBegins() {
  double now = clock_.Now();
  Phase before = writer_.phase();
  if (LOOPSCOPE_UNLIKELY(now >= next_upkeep_.Get())) {
    Unpark();
    metrics_.Verify();
    // Only UV_RUN_DEFAULT begins with a pass over the timers, which would have ended main.
    driven_by_host_ |= before == kMain;
    now = observer_.OnUpkeep(now);
    if (!running_) return;
  }
  writer_.EnterPoll(now);
  arrivals_.PollBegins(now);

  if (internals::HasIdle(loop_)) {
    writer_.BeginStretch();
    poll_needs_clock_ = internals::HasPending(loop_);
  } else {
    poll_may_sleep_ = before != kPrepare && !internals::HasPending(loop_);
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
  if (LOOPSCOPE_UNLIKELY(internals::IsActive(&timer_first_))) uv_timer_stop(&timer_first_);
  ListenForCalls();
  calls_heard_ = 0;
  if (LOOPSCOPE_UNLIKELY(watches_requests_ && internals::HasRequests(loop_))) {
    observer_.OnRequests(writer_.phase_start());
  }
  writer_.BeginWait(kWaiting);
  poll_needs_clock_ = true;
  polls_before_wait_ = metrics_.polls();
  errno = 0;
}

// Runs at the first sign of life after poll, and at the latest when check begins.
void Hooks::EndWait(LoopTime loop_time) {
  if (!running_ || !writer_.waiting()) return;
  bool interrupted = kHasSignals && errno == EINTR;
  bool poll_has_begun = metrics_.polls() != polls_before_wait_;
  if (!poll_has_begun) return;

  uint64_t idle_time = metrics_.idle_time_ns();
  double wait = static_cast<double>(static_cast<int64_t>(idle_time - idle_time_seen_)) * 1e-6;
  bool idle_time_grew = std::exchange(idle_time_seen_, idle_time) != idle_time;
  bool slept = idle_time_grew || interrupted;

  // When a signal interrupts poll, libuv forgets the sleep before it. uv_now, in whole
  // milliseconds, still tells when the last sleep ended.
  double start = writer_.phase_start();
  double woke = static_cast<double>(internals::LoopTime(loop_)) - clock_.origin();
  interrupted |= kHasSignals && loop_time == LoopTime::kEndOfWait && woke > start + wait + 0.1;
  if (LOOPSCOPE_UNLIKELY(interrupted && isolate_)) wait = std::max(wait, woke + 1 - start);
  // On macOS, libuv adds the time of a child's exit callback to the next wait.
  if (wait > kTrustedWaitMs || interrupted) wait = std::min(wait, clock_.Now() - start);
  // A host that drives the loop never lets it sleep here.
  if (LOOPSCOPE_UNLIKELY(driven_by_host_) && idle_time_grew) driven_by_host_ = false;
  sleeps_in_poll_ += wait > kShortestSleepMs;
  Wake(wait);
  if (slept) arrivals_.SleepEnds(writer_.phase_start());
}

inline void Hooks::Wake(double wait) {
  writer_.EndWait(std::max(wait, 0.0));
  if (LOOPSCOPE_UNLIKELY(announces_wake_.load(std::memory_order_relaxed))) {
    announces_wake_ = false;
    observer_.OnWake();
  }
}

// It runs several times for each request of a server.
void Hooks::OnCallIntoJavaScript(v8::Isolate*) {
  ForEachOnThread([](Hooks& hooks) {
    if (!hooks.listens_for_calls_) return;
    hooks.callbacks_.NoteCall();
    if (hooks.writer_.waiting()) hooks.EndWait(LoopTime::kEndOfWait);
    if (LOOPSCOPE_UNLIKELY(hooks.driven_by_host_ || hooks.draining_)) hooks.Unpark();
    if (LOOPSCOPE_UNLIKELY(++hooks.calls_heard_ == kMostCallsHeard)) hooks.StopListeningSoon();
  });
}

void Hooks::OnReturnFromJavaScript(v8::Isolate*) {
  ForEachOnThread([](Hooks& hooks) { hooks.callbacks_.NoteReturn(); });
}

void Hooks::OnMicrotasksDone(v8::Isolate*, void* hooks) {
  auto& self = *static_cast<Hooks*>(hooks);
  // V8 resolves some promises itself (Atomics.waitAsync), and their reactions run with no call.
  if (LOOPSCOPE_UNLIKELY(self.writer_.waiting())) self.NoticeActivity();
  self.callbacks_.MicrotasksEnd();
}

void Hooks::CheckBegins() {
  uint64_t events = metrics_.events();
  bool had_events = std::exchange(events_seen_, events) != events;
  if (!had_events && !poll_needs_clock_) {
    // Poll neither slept nor ran a callback.
    writer_.SkipPoll();
  } else {
    bool came_back_empty = !had_events && poll_may_sleep_ && writer_.waiting();
    // Only UV_RUN_NOWAIT leaves poll with nothing to do.
    if (LOOPSCOPE_UNLIKELY(came_back_empty)) driven_by_host_ |= internals::HasNothingToDo(loop_);
    // An event can run microtasks with no call, and only their own listener would have noticed.
    EndWait(had_events && !callbacks_.counts_calls() ? LoopTime::kUnreliable
                                                     : LoopTime::kEndOfWait);
    // A worker that is terminated while parked runs no JavaScript to say that the wait is over.
    Unpark();
    writer_.Enter(kCheck, clock_.Now());
    if (!NeedsCalls()) StopListeningForCalls();
  }
  callbacks_.BatchBegins();
  if (LOOPSCOPE_UNLIKELY(!internals::RunsLast(&prepare_last_))) internals::MoveLast(&prepare_last_);
}

void Hooks::CheckEnds() {
  if (!LOOPSCOPE_UNLIKELY(internals::HasClosing(loop_))) return BeforeTimers();

  Unpark();
  writer_.Enter(kClose, clock_.Now());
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

// A driven loop's stretch ends with its iteration, since the host may now sleep.
void Hooks::ReturnToHost() {
  Unpark();
  double now = observer_.OnUpkeep(clock_.Now());
  if (!running_) return;
  ListenForCalls();
  Park(now);
}

// Before beforeExit, Node waits for V8's background tasks, such as compiling fetch()'s parser. One
// of them may resolve a promise, whose reactions run with no call, so a microtask of ours goes
// first.
void Hooks::LoopEnds() {
  if (isolate_ == nullptr) return;
  // It would end the wait that begins here.
  uv_timer_stop(&timer_first_);
  ReturnToHost();
  if (!running_ || std::exchange(draining_, true)) return;
  v8::EnqueueMicrotask(isolate_, [](void*) {
    ForEachOnThread([](Hooks& hooks) {
      if (std::exchange(hooks.draining_, false) && hooks.running_) hooks.Unpark();
    });
  });
}

void Hooks::Park(double now) {
  writer_.Enter(writer_.phase(), now);
  writer_.EndStretch();
  writer_.BeginWait(kParked);
  RequestUpkeep();
}

void Hooks::Unpark() {
  if (!LOOPSCOPE_UNLIKELY(writer_.parked())) return;
  Wake(clock_.Now() - writer_.phase_start());
  arrivals_.SleepEnds(writer_.phase_start());
}

void Hooks::NoteTimer() {
  ForEachOnThread([](Hooks& hooks) {
    if (hooks.running_) hooks.writer_.NoteTimer(hooks.clock_.Now());
  });
}

double Hooks::Sync() {
  NoticeActivity();
  writer_.Settle();
  Counters& counters = writer_.counters();
  uv_metrics_t metrics = metrics_.Copy();
  counters.events = static_cast<double>(metrics.events - metrics_at_start_.events);
  counters.events_waiting =
      static_cast<double>(metrics.events_waiting - metrics_at_start_.events_waiting);
  return std::max(clock_.Now(), counters.phase_start);
}

void Hooks::Start(Counters* counters, Phase phase) {
  node_ = internals::FindNodeHandles(loop_);
  isolate_ = v8::CurrentIsolate();
  driven_by_host_ = false;
  seen_timer_start_ = kNever;
  bool timer_is_idle = node_.timer != nullptr && !internals::IsActive(node_.timer);
  spent_timer_start_ = timer_is_idle ? internals::StartId(node_.timer) : kNever;
  poll_needs_clock_ = true;
  idle_time_seen_ = uv_metrics_idle_time(loop_);
  metrics_at_start_ = metrics_.Copy();
  events_seen_ = metrics_at_start_.events;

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
  RequestUpkeep();

  writer_.Open(counters, phase, clock_.Now());
  arrivals_.Open(counters);
  running_ = true;
}

void Hooks::Stop() {
  if (!running_) return;
  writer_.counters().stopped_at = Sync();
  running_ = false;
  SetTimesCallbacks(false);
  StopListeningForCalls();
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

void Hooks::SetTimesCallbacks(bool times) {
  if (isolate_ == nullptr || callbacks_.counts_calls() == times) return;
  callbacks_.SetCountsCalls(times);
  if (times) ListenForCalls();
  (times ? v8::AddMicrotasksListener : v8::RemoveMicrotasksListener)(isolate_, OnMicrotasksDone,
                                                                     this);
  bool wants_returns = false;
  ForEachOnThread([&](Hooks& hooks) {
    wants_returns |= hooks.callbacks_.counts_calls() && hooks.callbacks_.counts_returns();
  });
  (wants_returns ? v8::AddReturnListener : v8::RemoveReturnListener)(isolate_,
                                                                     OnReturnFromJavaScript);
}

// V8 keeps a listener once, however often it is added.
void Hooks::ListenForCalls() {
  if (listens_for_calls_ || isolate_ == nullptr) return;
  listens_for_calls_ = true;
  v8::AddCallListener(isolate_, OnCallIntoJavaScript);
}

bool Hooks::NeedsCalls() const {
  return callbacks_.counts_calls() || driven_by_host_ || draining_ || writer_.stretch_start() < 0;
}

// A listener cannot remove itself, since V8 is then walking the vector that holds it.
void Hooks::StopListeningSoon() {
  if (NeedsCalls()) return;
  v8::EnqueueMicrotask(isolate_, [](void*) {
    ForEachOnThread([](Hooks& hooks) {
      if (hooks.running_ && !hooks.NeedsCalls()) hooks.StopListeningForCalls();
    });
  });
}

// A listener costs a little in every callback.
void Hooks::StopListeningForCalls() {
  if (!std::exchange(listens_for_calls_, false)) return;
  bool others_listen = false;
  ForEachOnThread([&](Hooks& hooks) { others_listen |= hooks.listens_for_calls_; });
  if (!others_listen) v8::RemoveCallListener(isolate_, OnCallIntoJavaScript);
}

}  // namespace loopscope
