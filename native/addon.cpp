// The functions that lib/monitor/binding.ts describes. JavaScript has already checked every argument.
#include <napi.h>

#include <cstddef>
#include <memory>
#include <optional>

#include "hooks.h"
#include "settings.h"
#include "stall_report.h"
#include "watchdog.h"

namespace loopscope {
namespace {

// Lives as long as its Node environment.
class Probe final : HookObserver {
 public:
  Probe(Napi::Env env, uv_loop_t* loop) : env_(env), hooks_(loop, *this) {}

  static Probe& Of(const Napi::CallbackInfo& call) { return *static_cast<Probe*>(call.Data()); }

  Napi::Env env() const { return env_; }
  Hooks& hooks() { return hooks_; }

  void Start(Napi::Float64Array counters, Phase phase, Napi::Function deliver) {
    counters_ = Napi::Persistent(counters.As<Napi::Object>());
    deliver_ = Napi::Persistent(deliver);
    hooks_.Start(reinterpret_cast<Counters*>(counters.Data()), phase);
  }

  void Stop() {
    watchdog_.reset();
    hooks_.Stop();
    hooks_.Configure({});
    SetRing(env_.Null(), false, false);
    BlockProfilerSignal(false);
    stall_.reset();
    counters_.Reset();
    deliver_.Reset();
  }

  void Configure(ProbeSettings settings) {
    hooks_.Configure(settings.hooks);
    SetRing(settings.ring, settings.phase_rows, settings.timer_rows);
    BlockProfilerSignal(settings.profiling);
    if (!settings.watchdog) return watchdog_.reset();
    if (watchdog_) return watchdog_->Configure(std::move(*settings.watchdog));
    watchdog_ = std::make_unique<Watchdog>(env_, hooks_, std::move(*settings.watchdog));
  }

  Napi::Value DescribeStretch(double now) {
    return StallReport(hooks_, watchdog_.get(), now).ToValue(env_);
  }

  Napi::Value TakeStall() {
    std::optional<StallReport> stall = std::exchange(stall_, std::nullopt);
    return stall ? stall->ToValue(env_) : env_.Undefined();
  }

 private:
  void OnStall() override {
    stall_.emplace(hooks_, watchdog_.get(), hooks_.ledger().counters().phase_start);
  }

  void OnUpkeep() override {
    if (watchdog_) watchdog_->causes().TakeBaseline();
  }

  // Plain Node-API, whose calls only fail when the thread is being terminated.
  void OnDeliver() override {
    Napi::HandleScope scope(env_);
    napi_value deliver = deliver_.Value();
    napi_value has_stall = Napi::Boolean::New(env_, stall_.has_value());
    if (napi_make_callback(env_, nullptr, deliver, deliver, 1, &has_stall, nullptr) == napi_ok) {
      return;
    }
    bool threw = false;
    napi_value error;
    napi_is_exception_pending(env_, &threw);
    if (threw && napi_get_and_clear_last_exception(env_, &error) == napi_ok) {
      napi_fatal_exception(env_, error);
    }
  }

  void SetRing(Napi::Value ring, bool phase_rows, bool timer_rows) {
    if (!ring.IsTypedArray()) {
      hooks_.ledger().SetRing(nullptr, 0);
      ring_.Reset();
    } else {
      auto rows = ring.As<Napi::Float64Array>();
      hooks_.ledger().SetRing(reinterpret_cast<Row*>(rows.Data()), rows.ByteLength() / sizeof(Row));
      ring_ = Napi::Persistent(ring.As<Napi::Object>());
    }
    hooks_.ledger().SetRowKinds(phase_rows, timer_rows);
  }

  // The profiler's signal would wake a sleeping loop a thousand times a second.
  void BlockProfilerSignal(bool block) {
    if (std::exchange(profiling_, block) == block) return;
    internals::BlockProfilerSignalInPoll(hooks_.loop(), block);
  }

  Napi::Env env_;
  Hooks hooks_;
  std::unique_ptr<Watchdog> watchdog_;
  std::optional<StallReport> stall_;
  bool profiling_ = false;
  Napi::ObjectReference counters_;
  Napi::ObjectReference ring_;
  Napi::FunctionReference deliver_;
};

using Call = const Napi::CallbackInfo&;

void SetOrigin(Call call) { Probe::Of(call).hooks().clock().SetOrigin(call[0].As<Napi::Number>()); }

void Start(Call call) {
  auto phase = static_cast<Phase>(call[1].As<Napi::Number>().Int32Value());
  Probe::Of(call).Start(call[0].As<Napi::Float64Array>(), phase, call[2].As<Napi::Function>());
}

void Stop(Call call) { Probe::Of(call).Stop(); }

void Configure(Call call) {
  std::optional<ProbeSettings> settings = SettingsReader(call.Env()).Read(call[0]);
  if (settings) Probe::Of(call).Configure(std::move(*settings));
}

void EnterExit(Call call) { Probe::Of(call).hooks().EnterExit(); }
Napi::Value TakeStall(Call call) { return Probe::Of(call).TakeStall(); }
Napi::Value Sync(Call call) {
  return Napi::Number::New(call.Env(), Probe::Of(call).hooks().Sync());
}

Napi::Value DescribeStretch(Call call) {
  return Probe::Of(call).DescribeStretch(call[0].As<Napi::Number>());
}

Napi::Value MapFile(Call call) {
  auto bytes = static_cast<size_t>(call[1].As<Napi::Number>().Int64Value());
  void* memory = platform::MapFile(call[0].As<Napi::Number>(), bytes);
  if (memory == nullptr) return call.Env().Null();
  // A buffer's own finalizer would run at teardown before the hooks have stopped; this runs after.
  Napi::ArrayBuffer buffer = Napi::ArrayBuffer::New(call.Env(), memory, bytes);
  buffer.AddFinalizer([bytes](Napi::Env, char* mapped) { platform::UnmapFile(mapped, bytes); },
                      static_cast<char*>(memory));
  return buffer;
}

Napi::Value Now(Call call) {
  return Napi::Number::New(call.Env(), Probe::Of(call).hooks().clock().Now());
}

// Runs twice for every timer, so it does without the wrappers.
template <bool kFiring>
napi_value NoteTimer(napi_env env, napi_callback_info call) {
  void* probe;
  napi_get_cb_info(env, call, nullptr, nullptr, nullptr, &probe);
  Hooks& hooks = static_cast<Probe*>(probe)->hooks();
  hooks.ledger().counters().clock_reading = hooks.clock().Now();
  if (kFiring) hooks.ledger().RecordTimer();
  return nullptr;
}

Napi::Object Layout(Napi::Env env) {
  Napi::Object layout = Napi::Object::New(env);
  auto cells = [&](const char* name, size_t bytes) { layout.Set(name, bytes / sizeof(double)); };
  cells("length", sizeof(Counters));
  cells("startedAt", offsetof(Counters, started_at));
  cells("stoppedAt", offsetof(Counters, stopped_at));
  cells("phase", offsetof(Counters, phase));
  cells("phaseStart", offsetof(Counters, phase_start));
  cells("stretchStart", offsetof(Counters, stretch_start));
  cells("iterations", offsetof(Counters, iterations));
  cells("waitTime", offsetof(Counters, wait_time));
  cells("events", offsetof(Counters, events));
  cells("eventsWaiting", offsetof(Counters, events_waiting));
  cells("rowsWritten", offsetof(Counters, rows_written));
  cells("rowsRead", offsetof(Counters, rows_read));
  cells("timerKind", offsetof(Counters, timer_kind));
  cells("timerDelay", offsetof(Counters, timer_delay));
  cells("timerDue", offsetof(Counters, timer_due));
  cells("clockReading", offsetof(Counters, clock_reading));
  cells("busy", offsetof(Counters, busy));
  cells("phases", offsetof(Counters, phases));
  cells("timersLate", offsetof(Counters, timers_late));
  cells("timersEarly", offsetof(Counters, timers_early));
  cells("histogramLength", sizeof(Histogram));
  cells("sum", offsetof(Histogram, sum));
  cells("min", offsetof(Histogram, min));
  cells("max", offsetof(Histogram, max));
  cells("counts", offsetof(Histogram, counts));
  cells("rowLength", sizeof(Row));
  cells("rowKind", offsetof(Row, kind));
  cells("rowIteration", offsetof(Row, iteration));
  cells("rowStart", offsetof(Row, start));
  cells("rowDuration", offsetof(Row, duration));
  cells("rowDetail", offsetof(Row, detail));
  layout.Set("waiting", kWaiting);
  layout.Set("timeout", static_cast<int>(kTimeout));
  layout.Set("interval", static_cast<int>(kInterval));
  return layout;
}

// Each instance of the JavaScript layer makes its own, even where they share the loaded addon.
Napi::Value CreateProbe(Call call) {
  Napi::Env env = call.Env();
  Napi::Object functions = Napi::Object::New(env);
  uv_loop_t* loop = nullptr;
  napi_get_uv_event_loop(env, &loop);
  auto* probe = new Probe(env, loop);
  env.AddCleanupHook([probe] {
    Napi::HandleScope scope(probe->env());
    probe->Stop();
    delete probe;
  });

  auto add = [&](const char* name, auto function) {
    functions.Set(name, Napi::Function::New(env, function, name, probe));
  };
  add("setOrigin", SetOrigin);
  add("now", Now);
  add("start", Start);
  add("stop", Stop);
  add("configure", Configure);
  add("sync", Sync);
  add("enterExit", EnterExit);
  add("takeStall", TakeStall);
  add("describeStretch", DescribeStretch);

  auto add_plain = [&](const char* name, napi_callback callback) {
    napi_value function;
    napi_create_function(env, name, NAPI_AUTO_LENGTH, callback, probe, &function);
    functions.Set(name, function);
  };
  add_plain("timerArmed", NoteTimer<false>);
  add_plain("timerFiring", NoteTimer<true>);
  return functions;
}

Napi::Object Init(Napi::Env env, Napi::Object exports) {
  exports.Set("createProbe", Napi::Function::New<CreateProbe>(env));
  exports.Set("mapFile", Napi::Function::New<MapFile>(env));
  exports.Set("layout", Layout(env));
  if (const char* symbol = engine::MissingSymbol()) exports.Set("missingSymbol", symbol);
  return exports;
}

}  // namespace
}  // namespace loopscope

using loopscope::Init;
NODE_API_MODULE(loopscope, Init)
