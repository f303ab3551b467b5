#pragma once

#include <limits>
#include <utility>

#include "layout.h"
#include "platform/platform.h"

namespace loopscope {

// Charges every instant to one phase or to the wait, and so always adds up to the time elapsed.
class CounterWriter {
 public:
  void Open(Counters* counters, Phase phase, double now) {
    counters_ = counters;
    constexpr double kNoMinimum = std::numeric_limits<double>::infinity();
    for (Histogram& histogram : counters->phases) histogram.min = kNoMinimum;
    counters->busy.min = counters->timers_late.min = counters->timers_early.min = kNoMinimum;
    for (Histogram& histogram : counters->gc) histogram.min = kNoMinimum;
    counters->pool_delay.min = counters->pool_dns_delay.min = kNoMinimum;
    counters->started_at = counters->phase_start = now;
    Rename(phase);
    BeginStretch();
  }

  // `capacity` is a power of two. Without a ring, nothing is written.
  void SetRing(Row* rows, uint64_t capacity) {
    rows_ = rows;
    capacity_ = capacity;
  }
  void SetRowKinds(bool phases, bool timers) {
    phase_rows_ = phases && rows_ != nullptr;
    timer_rows_ = timers && rows_ != nullptr;
  }

  Counters& counters() const { return *counters_; }
  const Row* rows() const { return rows_; }
  uint64_t capacity() const { return capacity_; }
  Phase phase() const { return phase_; }
  bool waiting() const { return counters_->stretch_start.Get() == kWaiting; }
  bool parked() const { return counters_->stretch_start.Get() == kParked; }
  double phase_start() const { return counters_->phase_start; }
  double stretch_start() const { return counters_->stretch_start.Get(); }
  double TakeLatestWait() { return std::exchange(latest_wait_, 0); }
  double unread_rows() const { return counters_->rows_written.Get() - counters_->rows_read; }
  bool ring_is_filling() const { return unread_rows() * 2 >= static_cast<double>(capacity_); }

  // Time in `phase` during this stretch, up to `now`.
  double TimeInStretch(Phase phase, double now) const {
    return stretch_phases_[phase] + (phase == phase_ ? now - counters_->phase_start : 0);
  }

  void Enter(Phase next, double now) {
    double start = counters_->phase_start;
    double end = std::max(now, start);
    double duration = end - start;
    counters_->phases[phase_].Record(duration);
    stretch_phases_[phase_] += duration;
    if (LOOPSCOPE_UNLIKELY(phase_rows_)) WritePhaseRow(start, duration);
    counters_->phase_start = end;
    Rename(next);
  }

  // Poll had nothing to run. Such polls go into its histogram together, at Settle.
  void SkipPoll() {
    empty_polls_++;
    if (LOOPSCOPE_UNLIKELY(phase_rows_)) WritePhaseRow(counters_->phase_start, 0);
    Rename(kCheck);
  }

  // Gives the time since the last mark to another phase.
  void Rename(Phase phase) {
    phase_ = phase;
    counters_->phase.Set(phase);
  }

  // Ends the stretch too. The CPU's counter is slow to answer, so the two durations are held, and
  // go into their histograms while the next reading is awaited, or at Settle.
  void EnterPoll(double now) {
    RecordHeld();
    double start = counters_->phase_start;
    double end = std::max(now, start);
    held_ = {&counters_->phases[phase_], end - start, end - stretch_start()};
    if (LOOPSCOPE_UNLIKELY(phase_rows_)) WritePhaseRow(start, end - start);
    // A collector may be reading along, and would miss it.
    if (LOOPSCOPE_UNLIKELY(held_.stretch > kLongestHeldMs)) RecordHeld();
    counters_->phase_start = end;
    Rename(kPoll);
    counters_->iterations.Set(counters_->iterations.Get() + 1);
  }

  // Must come before the histograms are read.
  void Settle() {
    RecordHeld();
    if (empty_polls_ > 0) counters_->phases[kPoll].Record(0, std::exchange(empty_polls_, 0));
  }

  double TimeInEndedStretches() {
    Settle();
    return counters_->busy.sum;
  }

  // Both take effect at the last mark.
  void EndStretch() { counters_->busy.Record(counters_->phase_start - stretch_start()); }
  void BeginStretch() {
    std::fill(std::begin(stretch_phases_), std::end(stretch_phases_), 0);
    counters_->stretch_start.Set(counters_->phase_start);
  }

  // `kind` is kWaiting or kParked.
  void BeginWait(double kind) {
    Settle();
    counters_->stretch_start.Set(kind);
  }
  void EndWait(double wait) {
    unreported_wait_ = phase_rows_ ? wait : 0;
    latest_wait_ = wait;
    counters_->wait_time += wait;
    counters_->phase_start += wait;
    BeginStretch();
  }

  // Records the timer that the counters describe, if there is one.
  void NoteTimer(double now) {
    counters_->clock_reading = now;
    double kind = std::exchange(counters_->timer_kind, 0);
    if (kind == 0) return;
    double due = counters_->timer_due;
    double lateness = now - due;
    if (lateness >= 0) {
      counters_->timers_late.Record(lateness);
    } else {
      counters_->timers_early.Record(-lateness);
    }
    if (timer_rows_) Write({kind, Iteration(), due, lateness, counters_->timer_delay});
  }

 private:
  static constexpr double kLongestHeldMs = 0.5;

  void RecordHeld() {
    if (held_.phase == nullptr) return;
    std::exchange(held_.phase, nullptr)->Record(held_.duration);
    counters_->busy.Record(held_.stretch);
  }

  // Pending and prepare open an iteration, which is counted when it polls.
  double Iteration() const {
    return counters_->iterations.Get() + (phase_ == kPending || phase_ == kPrepare);
  }

  void WritePhaseRow(double start, double duration) {
    double wait = std::exchange(unreported_wait_, 0);
    Write({static_cast<double>(phase_), Iteration(), start - wait, duration, wait});
  }

  void Write(const Row& row) {
    double written = counters_->rows_written.Get();
    rows_[static_cast<uint64_t>(written) & (capacity_ - 1)] = row;
    counters_->rows_written.SetAfterOtherWrites(written + 1);
  }

  Counters* counters_ = nullptr;
  Phase phase_ = kMain;
  bool phase_rows_ = false;
  bool timer_rows_ = false;
  double stretch_phases_[kPhaseCount] = {};
  struct {
    Histogram* phase;
    double duration, stretch;
  } held_{};
  uint32_t empty_polls_ = 0;
  double latest_wait_ = 0;
  double unreported_wait_ = 0;
  Row* rows_ = nullptr;
  uint64_t capacity_ = 0;
};

}  // namespace loopscope
