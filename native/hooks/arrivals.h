#pragma once

#include <uv.h>

#include <optional>
#include <unordered_map>

#include "layout.h"
#include "platform/platform.h"

namespace loopscope {

// Tells when the data that the loop reads reached the kernel. What a poll finds came after the
// previous poll, or else ended its sleep. Only where those two are far apart is the kernel asked.
class Arrivals {
 public:
  explicit Arrivals(uv_loop_t* loop) : loop_(loop) {}

  void Open(Counters* counters) {
    polls_ = &counters->polls;
    polls_->previous = polls_->latest = polls_->woke_at = counters->started_at;
    noted_at_ = -1;
  }

  void PollBegins(double now) {
    double previous = std::max(polls_->latest, polls_->woke_at);
    polls_->previous = previous;
    polls_->latest = now;
    if (LOOPSCOPE_UNLIKELY(now - previous >= kLongGapMs)) EndLongGap(previous, now);
  }

  void SleepEnds(double time) { polls_->woke_at = time; }

  // For a socket that has just been read. `polled_again` says that libuv has fetched more events
  // since the poll began, as it does after a full batch. Empty if the kernel does not tell.
  std::optional<double> ArrivalOn(int fd, double now, bool polled_again) const;

 private:
  void EndLongGap(double start, double end);
  void NoteUnread(uv_handle_t* handle);

  uv_loop_t* loop_;
  Polls* polls_ = nullptr;
  // By descriptor, when the data came that was unread just before the poll at `noted_at_`.
  std::unordered_map<int, double> unread_;
  double noted_at_ = -1;
};

}  // namespace loopscope
