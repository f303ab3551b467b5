// Every use of libuv's private fields, and of how Node lays out its own handles. The fields are
// declared in uv.h and frozen for libuv 1.x. Only our own handles are ever moved.
#pragma once

#include <uv.h>

#include <cstddef>
#include <cstdint>

#include <vector>

#include "layout.h"

namespace loopscope::internals {

// The handles of Node's Environment; null where they were not recognised.
struct NodeHandles {
  uv_timer_t* timer = nullptr;
  uv_idle_t* idle = nullptr;
  uv_prepare_t* prepare = nullptr;
};

NodeHandles FindNodeHandles(uv_loop_t* loop);

void MoveLast(uv_prepare_t* handle);
void MoveLast(uv_check_t* handle);

// Closes `handle` so that its callback runs after those of all the handles now closing.
void CloseLast(uv_handle_t* handle, uv_close_cb callback);

// Starts `timer` so that it runs before any other that is due at `due`, on the scale of uv_now.
void StartFirst(uv_timer_t* timer, uv_timer_cb callback, uint64_t due);

// Takes a stopped handle off its loop at once. uv_close would make the loop turn once more.
void Forget(uv_handle_t* handle);

// Whether any of the loop's requests is with the thread pool. It counts the handles that it passes.
bool HasPoolWork(uv_loop_t* loop, size_t& handles);

// Whether the loop has an open connection that it accepted. It passes every handle.
inline bool HasAcceptedConnection([[maybe_unused]] uv_loop_t* loop) {
  bool found = false;
#ifndef _WIN32
  auto visit = [](uv_handle_t* handle, void* result) {
    // uv_accept sets UV_HANDLE_BOUND, and connecting does not.
    constexpr unsigned kBound = 0x2000;
    if ((handle->type != UV_TCP && handle->type != UV_NAMED_PIPE) || !(handle->flags & kBound))
      return;
    auto* stream = reinterpret_cast<uv_stream_t*>(handle);
    *static_cast<bool*>(result) |= stream->connection_cb == nullptr && uv_is_readable(stream);
  };
  uv_walk(loop, visit, &found);
#endif
  return found;
}

inline bool HasEnded(const uv_loop_t* loop) {
  return loop->active_handles == 0 && !uv_loop_alive(loop);
}

// Any thread.
inline bool HasRequests(const uv_loop_t* loop) {
  return static_cast<const volatile unsigned&>(loop->active_reqs.count) > 0;
}

// The kind of each request that a thread of the pool is running, that one of these addresses points
// to, and that is not `own_loop`'s. They may point anywhere. Any thread.
std::vector<PoolWork> RunningWorkAmong(std::vector<uintptr_t> addresses, const uv_loop_t* own_loop);

// Whether process.stdout or process.stderr has part of a write still to make to this descriptor's
// file. False where another thread cannot safely tell. Both are for any thread.
bool HasQueuedOutput(int fd);
uint64_t MainLoopTime();

// libuv's functions for its metrics copy 128 bytes or take a lock, so the fields are read in place
// for as long as they agree with those functions. The loop's thread only.
class LoopMetrics {
 public:
  explicit LoopMetrics(uv_loop_t* loop) : loop_(loop) {}

  uint64_t polls() const { return fields_ ? fields_->metrics.loop_count : Copy().loop_count; }
  uint64_t events() const { return fields_ ? fields_->metrics.events : Copy().events; }
  uint64_t idle_time_ns() const {
    return fields_ && fields_->wait_began == 0 ? fields_->idle_time : uv_metrics_idle_time(loop_);
  }
  uv_metrics_t Copy() const;
  void Verify();

 private:
  // The head of uv__loop_internal_fields_t.
  struct Fields {
    unsigned flags;
    uv_metrics_t metrics;
    uint64_t wait_began;
    uint64_t idle_time;
  };

  uv_loop_t* loop_;
  const Fields* fields_ = nullptr;
};

inline uv_timer_cb& Callback(uv_timer_t* timer) { return timer->timer_cb; }

// Changes whenever the timer is started, which is also when its callback is written.
inline uint64_t StartId(const uv_timer_t* timer) { return timer->start_id; }

inline bool IsActive(const uv_timer_t* timer) {
  constexpr unsigned kActive = 4;
  return timer->flags & kActive;
}

// uv_now, without the call.
inline uint64_t LoopTime(const uv_loop_t* loop) { return loop->time; }

// On the scale of uv_now.
inline uint64_t DueTime(const uv_timer_t* timer) { return timer->timeout; }

#ifdef _WIN32

inline constexpr size_t kHeapNodeOffset = offsetof(uv_timer_t, timeout) - 4 * sizeof(void*);
inline void* HeapTop(const uv_loop_t* loop) { return *static_cast<void**>(loop->timer_heap); }

inline bool HasClosing(const uv_loop_t* loop) { return loop->endgame_handles != nullptr; }
inline bool HasPending(const uv_loop_t* loop) { return loop->pending_reqs_tail != nullptr; }
inline bool HasIdle(const uv_loop_t* loop) { return loop->idle_handles != nullptr; }
inline bool RunsFirst(const uv_check_t* handle) { return handle->check_prev == nullptr; }
inline bool RunsLast(const uv_check_t* handle) { return handle->check_next == nullptr; }
inline bool RunsLast(const uv_prepare_t* handle) { return handle->prepare_next == nullptr; }

inline bool HasIdleOtherThan(const uv_loop_t* loop, const uv_idle_t* known) {
  const uv_idle_t* first = loop->idle_handles;
  return (first != nullptr && first == known ? first->idle_next : first) != nullptr;
}

inline bool HasPrepareBefore(const uv_prepare_t* ours, const uv_prepare_t* known) {
  const uv_prepare_t* first = ours->loop->prepare_handles;
  return (first == known ? first->prepare_next : first) != ours;
}

#else

inline constexpr size_t kHeapNodeOffset = offsetof(uv_timer_t, timeout) - 3 * sizeof(void*);
inline void* HeapTop(const uv_loop_t* loop) { return loop->timer_heap.min; }

inline bool IsEmpty(const uv__queue& list) { return list.next == &list; }
inline bool HasClosing(const uv_loop_t* loop) { return loop->closing_handles != nullptr; }
inline bool HasPending(const uv_loop_t* loop) { return !IsEmpty(loop->pending_queue); }
inline bool HasIdle(const uv_loop_t* loop) { return !IsEmpty(loop->idle_handles); }

inline bool RunsFirst(const uv_check_t* handle) {
  return handle->loop->check_handles.next == &handle->queue;
}
inline bool RunsLast(const uv_check_t* handle) {
  return handle->loop->check_handles.prev == &handle->queue;
}
inline bool RunsLast(const uv_prepare_t* handle) {
  return handle->loop->prepare_handles.prev == &handle->queue;
}

template <typename Handle>
const uv__queue* FirstOtherThan(const uv__queue& list, const Handle* known) {
  return known != nullptr && list.next == &known->queue ? list.next->next : list.next;
}

inline bool HasIdleOtherThan(const uv_loop_t* loop, const uv_idle_t* known) {
  return FirstOtherThan(loop->idle_handles, known) != &loop->idle_handles;
}

inline bool HasPrepareBefore(const uv_prepare_t* ours, const uv_prepare_t* known) {
  return FirstOtherThan(ours->loop->prepare_handles, known) != &ours->queue;
}

#endif

inline uv_timer_t* NextTimer(const uv_loop_t* loop) {
  char* node = static_cast<char*>(HeapTop(loop));
  return node == nullptr ? nullptr : reinterpret_cast<uv_timer_t*>(node - kHeapNodeOffset);
}

// Whether a loop that is alive would sleep if it polled now.
inline bool HasNothingToDo(const uv_loop_t* loop) {
  const uv_timer_t* timer = NextTimer(loop);
  return loop->stop_flag == 0 && uv_loop_alive(loop) && !HasClosing(loop) && !HasIdle(loop) &&
         (timer == nullptr || DueTime(timer) > loop->time);
}

}  // namespace loopscope::internals
