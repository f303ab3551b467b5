#include "stall_report.h"

namespace loopscope {
namespace {

template <typename Items, typename Convert>
Napi::Array ArrayOf(Napi::Env env, const Items& items, Convert convert) {
  Napi::Array array = Napi::Array::New(env);
  uint32_t index = 0;
  for (const auto& item : items) array.Set(index++, convert(item));
  return array;
}

Napi::Object FrameValue(Napi::Env env, const engine::Frame& frame) {
  Napi::Object value = Napi::Object::New(env);
  value.Set("function", frame.function);
  value.Set("file", frame.file);
  value.Set("line", frame.line);
  value.Set("column", frame.column);
  return value;
}

Napi::Object SampleValue(Napi::Env env, const Sample& sample) {
  Napi::Object value = Napi::Object::New(env);
  value.Set("requested", sample.requested);
  value.Set("served", sample.served);
  value.Set("inRunQueue", sample.in_run_queue);
  value.Set("inGc", sample.in_gc);
  value.Set("stack", ArrayOf(env, sample.capture.stack,
                             [env](const engine::Frame& frame) { return FrameValue(env, frame); }));
  napi_value sources = nullptr;
  if (sample.capture.sources) napi_get_reference_value(env, sample.capture.sources.get(), &sources);
  if (sources != nullptr) value.Set("sources", sources);
  return value;
}

}  // namespace

StallReport::StallReport(Hooks& hooks, Watchdog* watchdog, double now)
    : start_(hooks.ledger().stretch_start()),
      duration_(now - start_),
      iteration_(hooks.ledger().counters().iterations.Get()),
      watched_(watchdog != nullptr) {
  for (int phase = 0; phase < kPhaseCount; phase++) {
    phases_[phase] = hooks.ledger().TimeInStretch(static_cast<Phase>(phase), now);
  }
  if (!watched_) return;
  causes_ = watchdog->causes().Measure();
  suspended_ = watchdog->SuspendedTime(start_, now);
  runnable_ = watchdog->RunnableTime(start_);
  samples_ = watchdog->SamplesBetween(start_, now);
}

Napi::Value StallReport::ToValue(Napi::Env env) const {
  Napi::Object value = Napi::Object::New(env);
  value.Set("start", start_);
  value.Set("duration", duration_);
  value.Set("iteration", iteration_);
  value.Set("phases", ArrayOf(env, phases_, [](double time) { return time; }));
  value.Set("samples",
            ArrayOf(env, samples_, [env](const Sample& each) { return SampleValue(env, each); }));
  if (!watched_) return value;

  Napi::Object times = Napi::Object::New(env);
  times.Set("cpu", causes_.cpu);
  times.Set("gc", causes_.gc);
  times.Set("gcCpu", causes_.gc_cpu);
  times.Set("runQueue", causes_.run_queue);
  times.Set("suspended", suspended_);
  times.Set("runnable", runnable_);
  value.Set("times", times);
  return value;
}

}  // namespace loopscope
