// Passes values between JavaScript and the addon.
#pragma once

#include <napi.h>

#include <memory>
#include <string>

namespace loopscope {

using Call = const Napi::CallbackInfo&;

// Once a worker is being terminated, node-addon-api aborts on the value of a call that has failed.
inline double NumberAt(Call call, size_t index) {
  double number = 0;
  napi_get_value_double(call.Env(), call[index], &number);
  return number;
}

inline bool FlagAt(Call call, size_t index) {
  bool flag = false;
  napi_get_value_bool(call.Env(), call[index], &flag);
  return flag;
}

inline std::string TextAt(Call call, size_t index) { return call[index].As<Napi::String>(); }

using Held = std::shared_ptr<void>;

// A wrapped object, because Node 20 leaks a little of each external when a worker ends.
template <typename Value>
Napi::Value Hold(Napi::Env env, std::shared_ptr<Value> value) {
  if (!value) return env.Undefined();
  Napi::Object holder = Napi::Object::New(env);
  auto* held = new Held(std::move(value));
  auto release = [](napi_env, void* data, void*) { delete static_cast<Held*>(data); };
  if (napi_wrap(env, holder, held, release, nullptr, nullptr) != napi_ok) delete held;
  return holder;
}

// The value that a Handle of lib/monitor/binding.ts holds; null if it cannot be had.
template <typename Value>
std::shared_ptr<Value> Unwrap(napi_env env, napi_value holder) {
  void* held = nullptr;
  napi_unwrap(env, holder, &held);
  return held == nullptr ? nullptr : std::static_pointer_cast<Value>(*static_cast<Held*>(held));
}

// Lets go of the value without waiting for the garbage collector.
inline void Release(napi_env env, napi_value holder) {
  void* held = nullptr;
  if (napi_unwrap(env, holder, &held) == napi_ok) static_cast<Held*>(held)->reset();
}

template <typename Value>
std::shared_ptr<Value> HeldAt(Call call, size_t index) {
  return Unwrap<Value>(call.Env(), call[index]);
}

// A buffer's own finalizer would run at teardown before the hooks have stopped; this one runs
// after.
inline Napi::Value BufferOf(Napi::Env env, std::shared_ptr<void> memory, size_t bytes) {
  if (!memory) return env.Null();
  Napi::ArrayBuffer buffer = Napi::ArrayBuffer::New(env, memory.get(), bytes);
  if (buffer.IsEmpty()) return env.Null();
  buffer.AddFinalizer([](Napi::Env, std::shared_ptr<void>* held) { delete held; },
                      new std::shared_ptr<void>(std::move(memory)));
  return buffer;
}

}  // namespace loopscope
