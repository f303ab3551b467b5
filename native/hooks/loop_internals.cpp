#include "hooks/loop_internals.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "platform/platform.h"
#include "platform/shared_file.h"

#ifndef _WIN32
#include <poll.h>
#endif

namespace loopscope::internals {
namespace {

void Unlink(uv__queue* node) {
  node->prev->next = node->next;
  node->next->prev = node->prev;
}

uv_handle_t* HandleOf(uv__queue* node) {
  return reinterpret_cast<uv_handle_t*>(reinterpret_cast<char*>(node) -
                                        offsetof(uv_handle_t, handle_queue));
}

// The handle of this type that the loop has at `address`, if any. Never reads the address itself.
void* HandleAt(uv_loop_t* loop, uintptr_t address, uv_handle_type type) {
  for (uv__queue* node = loop->handle_queue.next; node != &loop->handle_queue; node = node->next) {
    uv_handle_t* handle = HandleOf(node);
    if (address == 0 ? handle->type == type : reinterpret_cast<uintptr_t>(handle) == address) {
      return handle->type == type ? handle : nullptr;
    }
  }
  return nullptr;
}

#ifdef _WIN32

uv_handle_t*& ClosingList(uv_loop_t* loop) { return loop->endgame_handles; }
uv_handle_t*& NextClosing(uv_handle_t* handle) { return handle->endgame_next; }

unsigned RequestsOf(uv_handle_t* handle) {
  if (handle->type == UV_UDP) return reinterpret_cast<uv_udp_t*>(handle)->send_queue_count;
  if (handle->type != UV_TCP && handle->type != UV_NAMED_PIPE && handle->type != UV_TTY) return 0;
  return reinterpret_cast<uv_stream_t*>(handle)->reqs_pending;
}

// The handle is first in its list, having just been started.
template <typename Handle>
void MoveFirstToLast(Handle*& list, Handle* Handle::*previous, Handle* Handle::*next) {
  Handle* handle = list;
  if (handle->*next == nullptr) return;
  list = std::exchange(handle->*next, nullptr);
  list->*previous = nullptr;
  Handle* last = list;
  while (last->*next != nullptr) last = last->*next;
  last->*next = handle;
  handle->*previous = last;
}

#else

uv_handle_t*& ClosingList(uv_loop_t* loop) { return loop->closing_handles; }
uv_handle_t*& NextClosing(uv_handle_t* handle) { return handle->next_closing; }

unsigned Length(const uv__queue& list) {
  unsigned length = 0;
  for (const uv__queue* node = list.next; node != &list; node = node->next) length++;
  return length;
}

unsigned RequestsOf(uv_handle_t* handle) {
  if (handle->type == UV_UDP) return reinterpret_cast<uv_udp_t*>(handle)->send_queue_count;
  if (handle->type != UV_TCP && handle->type != UV_NAMED_PIPE && handle->type != UV_TTY) return 0;
  auto* stream = reinterpret_cast<uv_stream_t*>(handle);
  return (stream->connect_req != nullptr) + (stream->shutdown_req != nullptr) +
         Length(stream->write_queue) + Length(stream->write_completed_queue);
}

void MoveToEnd(uv__queue* list, uv__queue* node) {
  Unlink(node);
  node->prev = list->prev;
  node->next = list;
  list->prev->next = node;
  list->prev = node;
}

#endif

// The pool's threads free these requests at any moment, so nothing here is read directly. In a
// request of another kind, the place of the type holds any leftover number, so the loop must fit
// too.
template <typename Request>
bool IsRequest(uintptr_t work, uv_req_type type) {
  uintptr_t request = work - offsetof(Request, work_req);
  return platform::Read<int>(request + offsetof(Request, type)) == type &&
         platform::Read<uintptr_t>(request + offsetof(Request, loop)) ==
             platform::Read<uintptr_t>(work + offsetof(uv__work, loop));
}

bool IsLoop(const uv_loop_t* loop) {
  auto address = reinterpret_cast<uintptr_t>(loop);
  uintptr_t field = address + offsetof(uv_loop_t, wq_async) + offsetof(uv_async_t, loop);
  return loop != nullptr && platform::Read<uintptr_t>(field) == address;
}

std::optional<PoolWork> KindOf(uintptr_t work) {
  if (IsRequest<uv_fs_t>(work, UV_FS)) return kFs;
  if (IsRequest<uv_getaddrinfo_t>(work, UV_GETADDRINFO) ||
      IsRequest<uv_getnameinfo_t>(work, UV_GETNAMEINFO))
    return kDns;
  if (!IsRequest<uv_work_t>(work, UV_WORK)) return std::nullopt;
  // Node's ThreadPoolWork has the name of its kind right after its request.
  char name[8] = {};
  auto address =
      platform::Read<uintptr_t>(work - offsetof(uv_work_t, work_req) + sizeof(uv_work_t));
  platform::ReadMemory(address, name, sizeof name - 1);
  if (std::strcmp(name, "crypto") == 0) return kCrypto;
  return std::strcmp(name, "zlib") == 0 ? kZlib : kOtherWork;
}

}  // namespace

#ifdef _WIN32

void MoveLast(uv_prepare_t* handle) {
  uv_prepare_stop(handle);
  uv_prepare_start(handle, handle->prepare_cb);
  MoveFirstToLast(handle->loop->prepare_handles, &uv_prepare_t::prepare_prev,
                  &uv_prepare_t::prepare_next);
}

void MoveLast(uv_check_t* handle) {
  uv_check_stop(handle);
  uv_check_start(handle, handle->check_cb);
  MoveFirstToLast(handle->loop->check_handles, &uv_check_t::check_prev, &uv_check_t::check_next);
}

#else

void MoveLast(uv_prepare_t* handle) { MoveToEnd(&handle->loop->prepare_handles, &handle->queue); }
void MoveLast(uv_check_t* handle) { MoveToEnd(&handle->loop->check_handles, &handle->queue); }

#endif

// Node's timer is the loop's oldest, and its Environment declares the immediates' check and idle
// handles right after it. A timer without those two neighbours is somebody else's.
NodeHandles FindNodeHandles(uv_loop_t* loop) {
  void* timer = HandleAt(loop, 0, UV_TIMER);
  if (timer == nullptr) return {};
  uintptr_t check = reinterpret_cast<uintptr_t>(timer) + sizeof(uv_timer_t);
  uintptr_t idle = check + sizeof(uv_check_t);
  if (!HandleAt(loop, check, UV_CHECK) || !HandleAt(loop, idle, UV_IDLE)) return {};
  return {static_cast<uv_timer_t*>(timer), reinterpret_cast<uv_idle_t*>(idle),
          static_cast<uv_prepare_t*>(HandleAt(loop, idle + sizeof(uv_idle_t), UV_PREPARE))};
}

void CloseLast(uv_handle_t* handle, uv_close_cb callback) {
  uv_close(handle, callback);
  uv_handle_t** link = &ClosingList(handle->loop);
  *link = std::exchange(NextClosing(handle), nullptr);
  while (*link != nullptr) link = &NextClosing(*link);
  *link = handle;
}

void StartFirst(uv_timer_t* timer, uv_timer_cb callback, uint64_t due) {
  uint64_t now = std::exchange(timer->loop->time, 0);
  uint64_t started = std::exchange(timer->loop->timer_counter, 0);
  uv_timer_start(timer, callback, due, 0);
  timer->loop->timer_counter = started;
  timer->loop->time = now;
}

// All requests but those of streams and UDP sockets go to the pool.
bool HasPoolWork(uv_loop_t* loop, size_t& handles) {
  unsigned others = 0;
  for (uv__queue* node = loop->handle_queue.next; node != &loop->handle_queue; node = node->next) {
    others += RequestsOf(HandleOf(node));
    handles++;
  }
  return loop->active_reqs.count > others;
}

// A thread holds the address of the work or of its link. While it runs the work, the link points to
// itself, and the function is not yet cleared.
std::vector<PoolWork> RunningWorkAmong(std::vector<uintptr_t> addresses,
                                       const uv_loop_t* own_loop) {
  std::vector<uintptr_t> links = addresses;
  for (uintptr_t address : addresses) links.push_back(address + offsetof(uv__work, wq));
  std::sort(links.begin(), links.end());
  links.erase(std::unique(links.begin(), links.end()), links.end());
  std::vector<uintptr_t> targets = links;
  platform::ReadWords(targets.data(), targets.size());

  std::vector<PoolWork> kinds;
  for (size_t index = 0; index < links.size(); index++) {
    if (targets[index] != links[index]) continue;
    uintptr_t address = links[index] - offsetof(uv__work, wq);
    auto work = platform::Read<uv__work>(address);
    if (work.work == nullptr || work.loop == own_loop || !IsLoop(work.loop)) continue;
    if (std::optional<PoolWork> kind = KindOf(address)) kinds.push_back(*kind);
  }
  return kinds;
}

// The main thread may free what is read at any moment. Zero if it has gone.
template <typename Value>
static Value ReadOfMainLoop(uintptr_t address) {
  Value value;
  return platform::ReadMemorySlowly(address, &value, sizeof value) ? value : Value{};
}

// The loop polls a descriptor for room only while it has a write queued.
bool HasQueuedOutput([[maybe_unused]] int fd) {
#ifndef _WIN32
  auto watchers =
      ReadOfMainLoop<uintptr_t>(reinterpret_cast<uintptr_t>(&uv_default_loop()->watchers));
  for (int output : {1, 2}) {
    auto watcher = ReadOfMainLoop<uintptr_t>(watchers + output * sizeof(uv__io_t*));
    if (watcher != 0 && ReadOfMainLoop<unsigned>(watcher + offsetof(uv__io_t, pevents)) & POLLOUT &&
        platform::IsSameFile(output, fd))
      return true;
  }
#endif
  return false;
}

uint64_t MainLoopTime() {
  return ReadOfMainLoop<uint64_t>(reinterpret_cast<uintptr_t>(&uv_default_loop()->time));
}

uv_metrics_t LoopMetrics::Copy() const {
  uv_metrics_t metrics;
  uv_metrics_info(loop_, &metrics);
  return metrics;
}

void LoopMetrics::Verify() {
  auto* fields = static_cast<const Fields*>(loop_->internal_fields);
  uv_metrics_t copy = Copy();
  bool agree = copy.loop_count > 0 && fields->metrics.loop_count == copy.loop_count &&
               fields->metrics.events == copy.events && fields->wait_began == 0 &&
               fields->idle_time == uv_metrics_idle_time(loop_);
  fields_ = agree ? fields : nullptr;
}

void Forget(uv_handle_t* handle) { Unlink(&handle->handle_queue); }

}  // namespace loopscope::internals
