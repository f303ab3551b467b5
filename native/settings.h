// Reads the NativeSettings of lib/monitor/binding.ts.
#pragma once

#include <napi.h>

#include <optional>

#include "hooks.h"
#include "watchdog.h"

namespace loopscope {

struct ProbeSettings {
  HookSettings hooks;
  Napi::Value ring;
  bool phase_rows;
  bool timer_rows;
  bool profiling;
  std::optional<WatchdogSettings> watchdog;
};

// Once a worker is being terminated, reading a property fails, and node-addon-api would abort the
// process on the next use of that empty value. So this gives either all the settings or none.
class SettingsReader {
 public:
  explicit SettingsReader(Napi::Env env) : env_(env) {}

  std::optional<ProbeSettings> Read(napi_value from) {
    ProbeSettings settings{
        {Number(from, "stallThreshold"), Number(from, "deliverEvery"), Flag(from, "deliverRows")},
        At(from, "ring"),
        Flag(from, "phaseRows"),
        Flag(from, "timerRows"),
        Flag(from, "profiling"),
        ReadWatchdog(At(from, "watchdog"))};
    if (failed_) return std::nullopt;
    return settings;
  }

 private:
  std::optional<WatchdogSettings> ReadWatchdog(Napi::Value from) {
    if (!from.IsObject()) return std::nullopt;
    WatchdogSettings settings{Number(from, "threshold"), Number(from, "threadId"), {}};
    Napi::Value hangs = At(from, "hangs");
    for (uint32_t index = 0; index < Number(hangs, "length"); index++) {
      napi_value hang = nullptr;
      Check(napi_get_element(env_, hangs, index, &hang));
      settings.outlets.emplace_back(Number(hang, "after"), static_cast<int>(Number(hang, "fd")));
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
