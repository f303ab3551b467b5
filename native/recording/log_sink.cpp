#include "recording/log_sink.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "hooks/loop_internals.h"
#include "platform/shared_file.h"

namespace loopscope {
namespace {

using platform::Lock;

constexpr size_t kMostWaitingBytes = 256 << 10;

// A loop that has stood still for this long in the middle of a line may never finish it.
constexpr unsigned kLongestStandstillMs = 30'000;
constexpr unsigned kLookEveryMs = 5;

// Never destroyed, because threads may still be using it at exit.
struct Registry {
  platform::Mutex mutex;
  std::vector<std::weak_ptr<LogSink>> sinks;
};
Registry& registry = *new Registry;

}  // namespace

std::shared_ptr<LogSink> LogSink::For(int fd) {
  Lock lock(registry.mutex);
  auto fresh = std::make_shared<LogSink>(fd);
  if (!fresh->file_.is_open()) return nullptr;
  for (const auto& each : registry.sinks) {
    std::shared_ptr<LogSink> known = each.lock();
    if (known && known->file_.SameAs(fresh->file_)) return known;
  }
  auto& sinks = registry.sinks;
  sinks.erase(std::remove_if(sinks.begin(), sinks.end(), [](auto& each) { return each.expired(); }),
              sinks.end());
  sinks.push_back(fresh);
  return fresh;
}

bool LogSink::Write(std::string line) {
  Lock lock(mutex_);
  if (bytes_ + line.size() > kMostWaitingBytes) return false;
  if (!writing_)
    writing_ = platform::RunDetached([sink = shared_from_this()] { sink->WriteAll(); });
  // With no room for a thread, the caller writes, if that takes no waiting.
  if (!writing_)
    return !platform::IsFull(fd()) && !internals::HasQueuedOutput(fd()) && file_.Write(line);
  bytes_ += line.size();
  lines_.push_back(std::move(line));
  return true;
}

void LogSink::WriteAll() {
  for (;;) {
    std::string line;
    {
      Lock lock(mutex_);
      writing_ = !lines_.empty();
      if (!writing_) {
        hurries_ = false;
        return emptied_.Notify();
      }
      line = std::move(lines_.front());
      lines_.pop_front();
      bytes_ -= line.size();
    }
    file_.Write(WaitForLineEnd() ? line : '\n' + line);
  }
}

// A full pipe takes part of what the host writes, and Node keeps the rest for later. Returns false
// if it gave up waiting for that rest.
bool LogSink::WaitForLineEnd() {
  uint64_t loop_time = 0;
  for (unsigned standstill = 0;; standstill += kLookEveryMs, uv_sleep(kLookEveryMs)) {
    if (fd() < 0) return true;
    if (platform::IsFull(file_.fd())) continue;
    if (!internals::HasQueuedOutput(file_.fd())) return true;
    uint64_t now = internals::MainLoopTime();
    if (std::exchange(loop_time, now) != now) standstill = 0;
    if (hurries_ || standstill >= kLongestStandstillMs) return false;
  }
}

bool LogSink::Hurry() { return !(hurries_ = writing_.load()); }

void LogSink::Flush(double ms) {
  Lock lock(mutex_);
  Hurry();
  emptied_.Wait(mutex_, ms, [&] { return !writing_; });
}

}  // namespace loopscope
