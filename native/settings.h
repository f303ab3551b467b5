// Reads the settings of lib/monitor/binding.ts.
#pragma once

#include <napi.h>

#include <optional>

#include "probe.h"
#include "values.h"

namespace loopscope {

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

  // The inner value is empty where there is no group.
  std::optional<std::optional<GroupSettings>> ReadGroup(Napi::Value from) {
    if (!from.IsObject()) return IfRead(std::optional<GroupSettings>());
    GroupSettings group{Text(At(from, "stateFile")), Texts(from, "folders"),
                        Flag(from, "alwaysCollects"), std::nullopt, std::nullopt};
    if (Napi::Value part = At(from, "history"); part.IsObject())
      group.history = {Text(At(part, "folder")), Flag(part, "isKept"), Number(part, "afterBusy"),
                       Flag(part, "mayHavePredecessor")};
    if (Napi::Value part = At(from, "supervisor"); part.IsObject()) {
      group.supervisor = {Unwrap<LogSink>(env_, At(part, "log")),
                          Text(At(part, "rootFile")),
                          group.always_collects,
                          Flag(part, "flushesAtTermination"),
                          Texts(part, "command"),
                          Texts(part, "environment"),
                          {}};
      for (napi_value file : Items(part, "code")) {
        if (auto held = Unwrap<platform::SharedFile>(env_, file))
          group.supervisor->code.push_back(held);
      }
    }
    return IfRead(std::optional(std::move(group)));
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
    for (napi_value hang : Items(from, "hangs")) {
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

  std::vector<napi_value> Items(napi_value object, const char* key) {
    Napi::Value list = At(object, key);
    std::vector<napi_value> items(static_cast<size_t>(Number(list, "length")), env_.Undefined());
    for (uint32_t index = 0; index < items.size(); index++)
      Check(napi_get_element(env_, list, index, &items[index]));
    return items;
  }

  std::string Text(napi_value value) {
    size_t length = 0;
    Check(napi_get_value_string_utf8(env_, value, nullptr, 0, &length));
    std::string text(length, 0);
    Check(napi_get_value_string_utf8(env_, value, text.data(), length + 1, &length));
    return text;
  }

  std::vector<std::string> Texts(napi_value object, const char* key) {
    std::vector<std::string> texts;
    for (napi_value item : Items(object, key)) texts.push_back(Text(item));
    return texts;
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
