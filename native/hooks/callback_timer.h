#pragma once

#include <cmath>

#include "hooks/clock.h"
#include "hooks/counter_writer.h"

namespace loopscope {

struct CallbackTimes {
  double count = 0;
  double longest = 0;
  double longest_start = 0;
  double expected = 0;  // The time inside loop.expect().
};

class CallbackObserver {
 public:
  virtual void OnCallback(double start, double end) = 0;

 protected:
  ~CallbackObserver() = default;
};

// Divides a stretch into callbacks. Node drains the microtasks after each, which V8 announces.
// Only the loop's thread writes; the watchdog's reads too.
class CallbackTimer {
 public:
  CallbackTimer(const CounterWriter& writer, Clock& clock) : writer_(writer), clock_(clock) {}

  // V8's field that is null while no JavaScript is on the stack. Without it, calls are counted as
  // they return.
  void SetExitFrameField(uintptr_t field) {
    exit_frame_ = reinterpret_cast<const uintptr_t*>(field);
  }

  void SetCountsCalls(bool counts) { counts_calls_ = counts; }
  bool counts_calls() const { return counts_calls_; }
  // Native code is about to call JavaScript.
  void NoteCall() { calls_ += *exit_frame_ == 0; }
  bool counts_returns() const { return exit_frame_ == &kUnknownFrame; }
  void NoteReturn() { calls_ += counts_returns(); }

  // `observer` hears of each callback that lasts longer than `above`.
  void Observe(CallbackObserver* observer, double above) {
    observer_ = observer;
    observed_above_ = above;
    notable_above_ = std::min(longest_.Get(), above);
  }

  // Timers or immediates are about to run, in one call that returns only after the last.
  void BatchBegins() {
    calls_ = counts_returns();
    calls_at_last_end_ = 0;
  }

  // A chain of nextTick and promise callbacks drains the microtasks again and again within one call
  // from native code. Only the calls that run timers and immediates hold several callbacks.
  void MicrotasksEnd() {
    bool called = std::exchange(calls_at_last_end_, calls_) != calls_;
    bool runs_batch = calls_ == 1 && (writer_.phase() == kTimers || writer_.phase() == kCheck);
    if (called || runs_batch) EndCallback();
  }

  // An ES module runs in microtasks that follow no call, so its end has not been noticed.
  void MainScriptEnds() {
    constexpr double kLongestLoopStartMs = 1;
    FollowStretch();
    if (counts_calls_ && clock_.Now() - last_end_.Get() > kLongestLoopStartMs) EndCallback();
  }

  void BeginExpected() {
    if (expect_depth_++ == 0) expected_since_.Set(clock_.Now());
  }
  void EndExpected() {
    if (expect_depth_ == 0 || --expect_depth_ > 0) return;
    FollowStretch();
    expected_.Set(Times(stretch_.Get(), clock_.Now()).expected);
    expected_since_.Set(0);
  }
  bool is_expected() const { return expected_since_.Get() != 0; }

  // Changes whenever a callback ends.
  double last_end() const { return last_end_.Get(); }

  // For the stretch that began at `start`, with the callback in progress.
  CallbackTimes Times(double start, double now) const {
    bool known = stretch_.Get() == start;
    CallbackTimes times;
    if (known) times = {count_.Get(), longest_.Get(), longest_start_.Get(), expected_.Get()};
    double current = known ? last_end_.Get() : start;
    if (now - current > times.longest)
      times = {times.count + 1, now - current, current, times.expected};
    if (is_expected()) times.expected += now - std::max(start, expected_since_.Get());
    return times;
  }

 private:
  static constexpr uintptr_t kUnknownFrame = 1;

  void EndCallback() {
    FollowStretch();
    double start = last_end_.Get(), now = clock_.Now();
    if (now - start > notable_above_) Note(start, now);
    last_end_.Set(now);
    count_.Set(count_.Get() + 1);
  }

  void Note(double start, double end) {
    if (end - start > longest_.Get()) {
      longest_.Set(end - start);
      longest_start_.Set(start);
      notable_above_ = std::min(end - start, observed_above_);
    }
    if (end - start > observed_above_) observer_->OnCallback(start, end);
  }

  void FollowStretch() {
    double start = writer_.stretch_start();
    if (stretch_.Get() == start) return;
    for (Published* each : {&count_, &longest_, &expected_}) each->Set(0);
    notable_above_ = 0;
    last_end_.Set(start);
    stretch_.Set(start);
  }

  const uintptr_t* exit_frame_ = &kUnknownFrame;
  // Those with no JavaScript under them, since the last batch began.
  uint32_t calls_ = 0;
  uint32_t calls_at_last_end_ = 0;
  const CounterWriter& writer_;
  Clock& clock_;
  bool counts_calls_ = false;
  CallbackObserver* observer_ = nullptr;
  double observed_above_ = INFINITY;
  // The lesser of that and the longest so far, so that a short callback needs one comparison.
  double notable_above_ = 0;
  int expect_depth_ = 0;
  Published stretch_, count_, longest_, longest_start_, last_end_, expected_, expected_since_;
};

}  // namespace loopscope
