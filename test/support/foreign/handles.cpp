// Somebody else's addon, with libuv handles that JavaScript cannot make.
#include <napi.h>
#include <uv.h>

#include <algorithm>
#include <string>

namespace {

struct Once {
  uv_any_handle any;
  Napi::FunctionReference callback;
};

uv_loop_t* LoopOf(Napi::Env env) {
  uv_loop_t* loop;
  napi_get_uv_event_loop(env, &loop);
  return loop;
}

void Close(Once* once) {
  uv_close(&once->any.handle, [](uv_handle_t* handle) { delete static_cast<Once*>(handle->data); });
}

template <typename Handle>
void Run(Handle* handle) {
  auto* once = static_cast<Once*>(handle->data);
  Close(once);
  Napi::Env env = once->callback.Env();
  Napi::HandleScope scope(env);
  once->callback.MakeCallback(env.Global(), {});
}

// once(kind, callback, delay) returns a function that cancels it.
Napi::Value Start(const Napi::CallbackInfo& call) {
  uv_loop_t* loop = LoopOf(call.Env());
  auto* once = new Once{{}, Napi::Persistent(call[1].As<Napi::Function>())};
  uv_any_handle& any = once->any;
  std::string kind = call[0].As<Napi::String>();
  if (kind == "idle") {
    uv_idle_init(loop, &any.idle);
    uv_idle_start(&any.idle, Run);
  } else if (kind == "prepare") {
    uv_prepare_init(loop, &any.prepare);
    uv_prepare_start(&any.prepare, Run);
  } else if (kind == "check") {
    uv_check_init(loop, &any.check);
    uv_check_start(&any.check, Run);
  } else {
    uv_timer_init(loop, &any.timer);
    uv_timer_start(&any.timer, Run, call[2].As<Napi::Number>().Uint32Value(), 0);
  }
  any.handle.data = once;
  return Napi::Function::New(call.Env(), [once](const Napi::CallbackInfo&) { Close(once); });
}

Napi::Value Iterations(const Napi::CallbackInfo& call) {
  uv_metrics_t metrics;
  uv_metrics_info(LoopOf(call.Env()), &metrics);
  return Napi::Number::New(call.Env(), static_cast<double>(metrics.loop_count));
}

// drive(ms) turns the loop as Electron does: it sleeps by itself, and then runs one iteration.
void Drive(const Napi::CallbackInfo& call) {
  uv_loop_t* loop = LoopOf(call.Env());
  uint64_t end = uv_hrtime() + call[0].As<Napi::Number>().Uint32Value() * 1000000ull;
  while (uv_hrtime() < end) {
    uv_run(loop, UV_RUN_NOWAIT);
    int timeout = uv_backend_timeout(loop);
    uv_sleep(timeout < 0 || timeout > 120 ? 120 : timeout);
  }
}

// addIdleTime(ms) does to libuv's count what a child's exit callback does on macOS.
void AddIdleTime(const Napi::CallbackInfo& call) {
  struct Fields {
    unsigned flags;
    uv_metrics_t metrics;
    uint64_t wait_began;
    uint64_t idle_time;
  };
  auto* fields = static_cast<Fields*>(LoopOf(call.Env())->internal_fields);
  fields->idle_time += call[0].As<Napi::Number>().Uint32Value() * 1000000ull;
}

// holdPool(ms) takes a thread of the pool. What libuv leaves unset in the request looks like a lookup's type.
void HoldPool(const Napi::CallbackInfo& call) {
  auto* request = new uv_work_t;
  std::fill_n(reinterpret_cast<int*>(request), sizeof *request / sizeof(int), UV_GETADDRINFO);
  request->data = reinterpret_cast<void*>(uintptr_t{call[0].As<Napi::Number>().Uint32Value()});
  auto hold = [](uv_work_t* work) { uv_sleep(reinterpret_cast<uintptr_t>(work->data)); };
  uv_queue_work(LoopOf(call.Env()), request, hold, [](uv_work_t* work, int) { delete work; });
}

Napi::Object Init(Napi::Env env, Napi::Object exports) {
  exports.Set("once", Napi::Function::New<Start>(env));
  exports.Set("iterations", Napi::Function::New<Iterations>(env));
  exports.Set("drive", Napi::Function::New<Drive>(env));
  exports.Set("addIdleTime", Napi::Function::New<AddIdleTime>(env));
  exports.Set("holdPool", Napi::Function::New<HoldPool>(env));
  return exports;
}

}  // namespace

NODE_API_MODULE(foreign, Init)
