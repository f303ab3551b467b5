// Somebody else's addon, with libuv handles that JavaScript cannot make.
#include <napi.h>
#include <uv.h>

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

Napi::Object Init(Napi::Env env, Napi::Object exports) {
  exports.Set("once", Napi::Function::New<Start>(env));
  exports.Set("iterations", Napi::Function::New<Iterations>(env));
  return exports;
}

}  // namespace

NODE_API_MODULE(foreign, Init)
