#include "recording/log_sink.h"

#include <algorithm>
#include <vector>

namespace loopscope {
namespace {

using platform::Lock;

constexpr size_t kMostWaitingBytes = 256 << 10;

// Never destroyed, because threads may still be using it at exit.
struct Registry {
  platform::Mutex mutex;
  std::vector<std::weak_ptr<LogSink>> sinks;
  double last_id = 0;

  template <typename Matches>
  std::shared_ptr<LogSink> Find(Matches matches) {
    for (const auto& each : sinks) {
      std::shared_ptr<LogSink> sink = each.lock();
      if (sink && matches(*sink)) return sink;
    }
    return nullptr;
  }
};
Registry& registry = *new Registry;

}  // namespace

std::shared_ptr<LogSink> LogSink::For(int fd) {
  Lock lock(registry.mutex);
  auto fresh = std::make_shared<LogSink>(fd, ++registry.last_id);
  if (!fresh->file_.is_open()) return nullptr;
  if (auto known =
          registry.Find([&](const LogSink& sink) { return sink.file_.SameAs(fresh->file_); }))
    return known;
  auto& sinks = registry.sinks;
  sinks.erase(std::remove_if(sinks.begin(), sinks.end(), [](auto& each) { return each.expired(); }),
              sinks.end());
  sinks.push_back(fresh);
  return fresh;
}

std::shared_ptr<LogSink> LogSink::WithId(double id) {
  Lock lock(registry.mutex);
  return registry.Find([&](const LogSink& sink) { return sink.id_ == id; });
}

bool LogSink::Write(std::string line) {
  Lock lock(mutex_);
  if (bytes_ + line.size() > kMostWaitingBytes) return false;
  if (!writing_) {
    using Held = std::shared_ptr<LogSink>;
    auto* held = new Held(shared_from_this());
    writing_ = platform::RunDetached(
        [](void* sink) { (*std::unique_ptr<Held>(static_cast<Held*>(sink)))->WriteAll(); }, held);
    if (!writing_) delete held;
  }
  if (!writing_) return false;
  bytes_ += line.size();
  lines_.push_back(std::move(line));
  return true;
}

void LogSink::WriteAll() {
  for (std::string line;; file_.Write(line)) {
    Lock lock(mutex_);
    writing_ = !lines_.empty();
    if (!writing_) return emptied_.Notify();
    line = std::move(lines_.front());
    lines_.pop_front();
    bytes_ -= line.size();
  }
}

void LogSink::Flush(double ms) {
  Lock lock(mutex_);
  emptied_.Wait(mutex_, ms, [&] { return !writing_; });
}

}  // namespace loopscope
