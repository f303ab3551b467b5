#include "recording/record_stream.h"

#include <map>
#include <utility>

#include "platform/platform.h"

namespace loopscope {
namespace {

using platform::Lock;

// What a collector that is slow, or gone, can cost the host.
constexpr size_t kMostQueuedBytes = 8 << 20;
// A thread's first and last records are short, and still fit after the others are refused.
constexpr size_t kShortRecordBytes = 512;

struct Queue {
  platform::Mutex mutex;
  platform::Condition acknowledged;
  std::vector<record_queue::Entry> entries;
  size_t bytes = 0;
  double streams = 0;
  uint64_t written = 0, taken = 0, handled = 0;
  napi_threadsafe_function listener = nullptr;
  bool listener_left = false;
};

// A queue lives for as long as a stream writes to it, or a collector listens.
std::shared_ptr<Queue> QueueWithId(double id) {
  // Never destroyed, because threads may still be using them at exit.
  static auto& mutex = *new platform::Mutex;
  static auto& queues = *new std::map<double, std::weak_ptr<Queue>>;
  Lock lock(mutex);
  if (std::shared_ptr<Queue> known = queues[id].lock()) return known;
  for (auto each = queues.begin(); each != queues.end();) {
    each = each->second.expired() ? queues.erase(each) : std::next(each);
  }
  auto queue = std::make_shared<Queue>();
  queues[id] = queue;
  return queue;
}

class FileStream final : public RecordStream {
 public:
  explicit FileStream(int fd) : file_(fd, platform::File::kOwned) {}

  // A line that a full disk cuts short must not spoil the next.
  void Write(std::string record) override {
    cut_ = !file_.Write((cut_ ? "\n" : "") + record + '\n');
  }

 private:
  platform::File file_;
  bool cut_ = false;
};

class QueueStream final : public RecordStream {
 public:
  QueueStream(double queue, std::shared_ptr<Counters> counters)
      : queue_(QueueWithId(queue)), counters_(std::move(counters)) {
    Lock lock(queue_->mutex);
    id_ = ++queue_->streams;
  }

  void Write(std::string record) override {
    Queue& queue = *queue_;
    size_t bytes = record.size() + (counters_ ? sizeof(Counters) / 8 : 0);
    Lock lock(queue.mutex);
    size_t limit = kMostQueuedBytes * (bytes <= kShortRecordBytes ? 2 : 1);
    if (queue.listener_left || queue.bytes + bytes > limit) return;
    queue.bytes += bytes;
    queue.written++;
    queue.entries.push_back({id_, std::move(record), std::move(counters_)});
    if (queue.entries.size() == 1 && queue.listener != nullptr) {
      napi_call_threadsafe_function(queue.listener, nullptr, napi_tsfn_nonblocking);
    }
  }

 private:
  std::shared_ptr<Queue> queue_;
  double id_;
  std::shared_ptr<Counters> counters_;
};

}  // namespace

std::unique_ptr<RecordStream> RecordStream::ToFile(const std::string& path) {
  uv_fs_t request;
  int flags = UV_FS_O_WRONLY | UV_FS_O_APPEND | UV_FS_O_CREAT | UV_FS_O_EXCL;
  int fd = uv_fs_open(nullptr, &request, path.c_str(), flags, 0600, nullptr);
  uv_fs_req_cleanup(&request);
  return std::make_unique<FileStream>(fd);
}

std::unique_ptr<RecordStream> RecordStream::ToQueue(double queue,
                                                    std::shared_ptr<Counters> counters) {
  return std::make_unique<QueueStream>(queue, std::move(counters));
}

namespace record_queue {

void Listen(double id, napi_env env, napi_value callback) {
  using Held = std::shared_ptr<Queue>;
  napi_value name;
  napi_threadsafe_function listener;
  napi_create_string_utf8(env, "loopscope", NAPI_AUTO_LENGTH, &name);
  if (napi_create_threadsafe_function(env, callback, nullptr, name, 0, 1, nullptr, nullptr, nullptr,
                                      nullptr, &listener) != napi_ok) {
    return;
  }
  Held queue = QueueWithId(id);
  // Hooks run last to first, so this one comes before the function is freed.
  auto leave = [](void* data) {
    std::unique_ptr<Held> held(static_cast<Held*>(data));
    Queue& left = **held;
    Lock lock(left.mutex);
    left.listener = nullptr;
    left.listener_left = true;
    left.entries.clear();
    left.acknowledged.Notify();
  };
  napi_add_env_cleanup_hook(env, leave, new Held(queue));

  Lock lock(queue->mutex);
  queue->listener = listener;
  napi_call_threadsafe_function(listener, nullptr, napi_tsfn_nonblocking);
}

std::vector<Entry> Take(double id) {
  std::shared_ptr<Queue> queue = QueueWithId(id);
  Lock lock(queue->mutex);
  queue->bytes = 0;
  queue->taken = queue->written;
  return std::exchange(queue->entries, {});
}

void Acknowledge(double id) {
  std::shared_ptr<Queue> queue = QueueWithId(id);
  Lock lock(queue->mutex);
  queue->handled = queue->taken;
  queue->acknowledged.Notify();
}

bool AwaitCollector(double id, double ms) {
  std::shared_ptr<Queue> queue = QueueWithId(id);
  Lock lock(queue->mutex);
  uint64_t written = queue->written;
  queue->acknowledged.Wait(queue->mutex, ms,
                           [&] { return queue->handled >= written || queue->listener_left; });
  return queue->handled >= written;
}

}  // namespace record_queue
}  // namespace loopscope
