#include "hooks/suspensions.h"

#include <algorithm>

namespace loopscope {
namespace {

using platform::Lock;

constexpr size_t kSpansKept = 16;

}  // namespace

void Suspensions::WatcherStarts() {
  auto state = std::make_unique<platform::ThreadState>(platform::ThreadState::kClocksOnly);
  Lock lock(mutex_);
  watcher_ = std::move(state);
}

void Suspensions::WatcherSleeps(double ms, const platform::Nap* nap) {
  Lock lock(mutex_);
  planned_sleep_ = ms;
  nap_ = nap;
}

Suspensions::Reading Suspensions::Read(double now, double others) {
  const platform::ThreadState* watcher;
  {
    Lock lock(mutex_);
    watcher = watcher_.get();
  }
  return {now, others + (watcher ? watcher->CpuTime() + watcher->RunQueueTime() : 0)};
}

std::optional<Suspensions::Span> Suspensions::SinceLastLook(Reading now) const {
  double unexplained = now.time - last_look_.time - (now.awake - last_look_.awake);
  if (watcher_ == nullptr || unexplained - planned_sleep_ < kShortestMs) return std::nullopt;
  double slept = nap_ ? nap_->TimeBeforeInterruption() : 0;
  return Span{now.time - unexplained + slept, now.time};
}

bool Suspensions::Look(double now, double others) {
  Reading reading = Read(now, others);
  Lock lock(mutex_);
  std::optional<Span> found = SinceLastLook(reading);
  last_look_ = reading;
  nap_ = nullptr;
  if (found) Insert(*found);
  return found.has_value();
}

void Suspensions::Add(Span span) {
  Lock lock(mutex_);
  Insert(span);
}

void Suspensions::Insert(Span span) {
  if (!spans_.empty() && span.start <= spans_.back().end) {
    spans_.back().end = span.end;
    return;
  }
  spans_.push_back(span);
  if (spans_.size() > kSpansKept) spans_.pop_front();
}

double Suspensions::TimeIn(Span span, double now, double others) {
  Reading reading = Read(now, others);
  auto overlap = [&](Span other) {
    return std::max(0.0, std::min(span.end, other.end) - std::max(span.start, other.start));
  };
  Lock lock(mutex_);
  double time = overlap(SinceLastLook(reading).value_or(Span{}));
  for (Span each : spans_) time += overlap(each);
  return time;
}

}  // namespace loopscope
