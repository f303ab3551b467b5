#include "loop_internals.h"

#include <utility>

namespace loopscope::internals {
namespace {

void Unlink(uv__queue* node) {
  node->prev->next = node->next;
  node->next->prev = node->prev;
}

// The handle of this type that the loop has at `address`, if any. Never reads the address itself.
void* HandleAt(uv_loop_t* loop, uintptr_t address, uv_handle_type type) {
  for (uv__queue* node = loop->handle_queue.next; node != &loop->handle_queue; node = node->next) {
    auto* handle = reinterpret_cast<uv_handle_t*>(reinterpret_cast<char*>(node) -
                                                  offsetof(uv_handle_t, handle_queue));
    if (address == 0 ? handle->type == type : reinterpret_cast<uintptr_t>(handle) == address) {
      return handle->type == type ? handle : nullptr;
    }
  }
  return nullptr;
}

#ifdef _WIN32

uv_handle_t*& ClosingList(uv_loop_t* loop) { return loop->endgame_handles; }
uv_handle_t*& NextClosing(uv_handle_t* handle) { return handle->endgame_next; }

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

void MoveToEnd(uv__queue* list, uv__queue* node) {
  Unlink(node);
  node->prev = list->prev;
  node->next = list;
  list->prev->next = node;
  list->prev = node;
}

#endif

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

void Forget(uv_handle_t* handle) { Unlink(&handle->handle_queue); }

}  // namespace loopscope::internals
