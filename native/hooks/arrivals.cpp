#include "hooks/arrivals.h"

#include "platform/sockets.h"

namespace loopscope {
namespace {

// Looking at every socket is given about a two-hundredth of the time.
constexpr double kHandlesPerMs = 10;
constexpr double kLongestTickMs = 10;

}  // namespace

// A read takes the first packet's stamp with it, and lets more of a large body in at once. So the
// sockets are looked at before the poll.
void Arrivals::EndLongGap(double start, double end) {
  auto index = static_cast<size_t>(polls_->long_gaps++) % Polls::kGapsKept;
  polls_->gaps[index] = {start, end};
  if (!polls_->has_server || loop_->active_handles > (end - start) * kHandlesPerMs) return;
  unread_.clear();
  noted_at_ = end;
  auto visit = [](uv_handle_t* handle, void* self) {
    static_cast<Arrivals*>(self)->NoteUnread(handle);
  };
  uv_walk(loop_, visit, this);
}

void Arrivals::NoteUnread([[maybe_unused]] uv_handle_t* handle) {
#ifndef _WIN32
  int fd = -1;
  if (handle->type != UV_TCP || !uv_is_active(handle) || uv_fileno(handle, &fd) != 0) return;
  if (!platform::HasUnreadData(fd)) return;
  std::optional<double> age = platform::AgeOfOldestData(fd);
  // Stamps go by the wall clock, which can be set.
  bool is_in_gap = age && *age >= 0 && *age <= noted_at_ - polls_->previous + kLongestTickMs;
  if (!is_in_gap) age = platform::TimeSinceData(fd);
  if (age) unread_[fd] = noted_at_ - *age;
#endif
}

std::optional<double> Arrivals::ArrivalOn(int fd, double now, bool polled_again) const {
  double earliest = std::max(polls_->previous, polls_->woke_at);
  double latest = polled_again ? now : std::max(polls_->latest, polls_->woke_at);
  if (latest - earliest < kLongGapMs) return (earliest + latest) / 2;

  auto noted = unread_.find(fd);
  if (!polled_again && noted_at_ == polls_->latest && noted != unread_.end())
    return std::clamp(noted->second, earliest, latest);

  std::optional<double> age = platform::TimeSinceData(fd);
  if (!age) return std::nullopt;
  bool more_has_come = now - *age > latest + kLongestTickMs ||
                       (*age <= kLongestTickMs && platform::HasUnreadData(fd));
  if (more_has_come) return std::nullopt;
  return std::clamp(now - *age, earliest, latest);
}

}  // namespace loopscope
