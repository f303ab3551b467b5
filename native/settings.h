// Reads the settings of lib/monitor/binding.ts.
#pragma once

#include <napi.h>

#include <optional>

#include "probe.h"

namespace loopscope {

// The value that a Handle of lib/monitor/binding.ts holds; null if it cannot be had.
template <typename Value>
std::shared_ptr<Value> Unwrap(napi_env env, napi_value holder) {
  void* held = nullptr;
  napi_unwrap(env, holder, &held);
  return held == nullptr ? nullptr : *static_cast<std::shared_ptr<Value>*>(held);
}

// Once a worker is being terminated, reading a property fails, and node-addon-api would abort the
// process on the next use of that empty value. So this gives either all the settings or none.
class SettingsReader {
 public:
  explicit SettingsReader(Napi::Env env) : env_(env) {}

  std::optional<ProbeSettings> ReadProbe(napi_value from) {
    return IfRead(ProbeSettings{Number(from, "stallThreshold"), Flag(from, "deliverRows"),
                                At(from, "ring"), Flag(from, "phaseRows"), Flag(from, "timerRows"),
                                Flag(from, "readsMemory"), ReadWatchdog(At(from, "watchdog"))});
  }

  std::optional<StreamSettings> ReadStream(napi_value from) {
    return IfRead(StreamSettings{Number(from, "threshold"), Number(from, "hangAfter"),
                                 Number(from, "hangEvery"), Flag(from, "profile"), nullptr, nullptr,
                                 0});
  }

 private:
  template <typename Settings>
  std::optional<Settings> IfRead(Settings settings) const {
    return failed_ ? std::nullopt : std::optional(std::move(settings));
  }

  std::optional<WatchdogSettings> ReadWatchdog(Napi::Value from) {
    if (!from.IsObject()) return std::nullopt;
    WatchdogSettings settings{
        Number(from, "threshold"),
        Number(from, "threadId"),
        {Number(from, "sampleEvery"), Flag(from, "allBusyTime"), Flag(from, "tracksContexts")},
        {}};
    Napi::Value hangs = At(from, "hangs");
    for (uint32_t index = 0; index < Number(hangs, "length"); index++) {
      napi_value hang = nullptr;
      Check(napi_get_element(env_, hangs, index, &hang));
      auto log = Unwrap<LogSink>(env_, At(hang, "log"));
      if (log) settings.hangs.push_back({Number(hang, "after"), std::move(log)});
    }
    return settings;
  }

  Napi::Value At(napi_value object, const char* key) {
    napi_value value = env_.Undefined();
    Check(napi_get_named_property(env_, object, key, &value));
    return {env_, value};
  }

  double Number(napi_value object, const char* key) {
    double number = 0;
    Check(napi_get_value_double(env_, At(object, key), &number));
    return number;
  }

  bool Flag(napi_value object, const char* key) {
    bool flag = false;
    Check(napi_get_value_bool(env_, At(object, key), &flag));
    return flag;
  }

  void Check(napi_status status) { failed_ |= status != napi_ok; }

  Napi::Env env_;
  bool failed_ = false;
};

}  // namespace loopscope
