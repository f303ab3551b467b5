// The functions that lib/monitor/binding.ts describes. JavaScript has already checked every
// argument.
#include <napi.h>

#include <cstddef>
#include <cstdlib>

#include "probe.h"
#include "settings.h"

namespace loopscope {
namespace {

using Call = const Napi::CallbackInfo&;

// Once a worker is being terminated, node-addon-api aborts on the value of a call that has failed.
double NumberAt(Call call, size_t index) {
  double number = 0;
  napi_get_value_double(call.Env(), call[index], &number);
  return number;
}

std::string TextAt(Call call, size_t index) { return call[index].As<Napi::String>(); }

// A wrapped object, because Node 20 leaks a little of each external when a worker ends.
template <typename Value>
Napi::Value Hold(Napi::Env env, std::shared_ptr<Value> value) {
  using Held = std::shared_ptr<Value>;
  if (!value) return env.Undefined();
  Napi::Object holder = Napi::Object::New(env);
  auto* held = new Held(std::move(value));
  auto release = [](napi_env, void* data, void*) { delete static_cast<Held*>(data); };
  if (napi_wrap(env, holder, held, release, nullptr, nullptr) != napi_ok) delete held;
  return holder;
}

template <typename Value>
std::shared_ptr<Value> HeldAt(Call call, size_t index) {
  return Unwrap<Value>(call.Env(), call[index]);
}

// A buffer's own finalizer would run at teardown before the hooks have stopped; this one runs
// after.
Napi::Value BufferOf(Napi::Env env, std::shared_ptr<void> memory, size_t bytes) {
  if (!memory) return env.Null();
  Napi::ArrayBuffer buffer = Napi::ArrayBuffer::New(env, memory.get(), bytes);
  if (buffer.IsEmpty()) return env.Null();
  buffer.AddFinalizer([](Napi::Env, std::shared_ptr<void>* held) { delete held; },
                      new std::shared_ptr<void>(std::move(memory)));
  return buffer;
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
  cells("samplesTaken", offsetof(Counters, samples_taken));
  cells("mapsForgotten", offsetof(Counters, maps_forgotten));
  cells("gcIsMeasured", offsetof(Counters, gc_is_measured));
  cells("poolSize", offsetof(Counters, pool_size));
  cells("poolWaitingSince", offsetof(Counters, pool_waiting_since));
  cells("poolWork", offsetof(Counters, pool_work));
  cells("busy", offsetof(Counters, busy));
  cells("phases", offsetof(Counters, phases));
  cells("timersLate", offsetof(Counters, timers_late));
  cells("timersEarly", offsetof(Counters, timers_early));
  cells("gc", offsetof(Counters, gc));
  cells("poolDelay", offsetof(Counters, pool_delay));
  cells("poolDnsDelay", offsetof(Counters, pool_dns_delay));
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
  layout.Set("timeout", static_cast<int>(kTimeout));
  layout.Set("interval", static_cast<int>(kInterval));
  return layout;
}

Napi::Value MapFile(Call call) {
  auto bytes = static_cast<size_t>(NumberAt(call, 1));
  void* memory = platform::MapFile(static_cast<int>(NumberAt(call, 0)), bytes, call[2].ToBoolean());
  if (memory == nullptr) return call.Env().Null();
  return BufferOf(call.Env(),
                  {memory, [bytes](void* mapped) { platform::UnmapFile(mapped, bytes); }}, bytes);
}

Napi::Value ShareCounters(Call call) {
  std::shared_ptr<Counters> counters(static_cast<Counters*>(std::calloc(1, sizeof(Counters))),
                                     std::free);
  Napi::Object shared = Napi::Object::New(call.Env());
  napi_set_named_property(call.Env(), shared, "buffer",
                          BufferOf(call.Env(), counters, sizeof(Counters)));
  napi_set_named_property(call.Env(), shared, "handle", Hold(call.Env(), counters));
  return shared;
}

Napi::Value TakeRecords(Call call) {
  Napi::Env env = call.Env();
  Napi::Array list = Napi::Array::New(env);
  uint32_t index = 0;
  for (record_queue::Entry& entry : record_queue::Take(NumberAt(call, 0))) {
    Napi::Object value = Napi::Object::New(env);
    napi_set_named_property(env, value, "stream", Napi::Number::New(env, entry.stream));
    napi_set_named_property(env, value, "record", Napi::String::New(env, entry.record));
    napi_set_named_property(env, value, "counters",
                            BufferOf(env, entry.counters, sizeof(Counters)));
    napi_set_element(env, list, index++, value);
  }
  return list;
}

Napi::Value StallValue(Napi::Env env, std::shared_ptr<Stall> stall) {
  if (!stall) return env.Undefined();
  json::Object facts;
  WriteFacts(*stall, facts);
  Napi::Object value = Napi::Object::New(env);
  napi_set_named_property(env, value, "facts", Napi::String::New(env, facts.End()));
  napi_set_named_property(env, value, "handle", Hold(env, std::move(stall)));
  return value;
}

// A watchdog that stops first gives every stall its samples.
std::string SamplesOf(Probe& probe, const std::shared_ptr<Stall>& stall) {
  if (!stall) return {};
  return probe.watchdog() ? probe.watchdog()->store().Describe(*stall)
                          : SampleStore(nullptr).Describe(*stall);
}

void OpenStream(Probe& probe, Call call) {
  std::optional<StreamSettings> settings = SettingsReader(call.Env()).ReadStream(call[1]);
  if (!settings || !probe.watchdog()) return;
  probe.OpenStream(call[0].IsString()
                       ? RecordStream::ToFile(TextAt(call, 0))
                       : RecordStream::ToQueue(NumberAt(call, 2), HeldAt<Counters>(call, 0)),
                   *settings);
}

// Each instance of the JavaScript layer makes its own, even where they share the loaded addon.
Napi::Value CreateProbe(Call creation) {
  Napi::Env env = creation.Env();
  Napi::Object functions = Napi::Object::New(env);
  uv_loop_t* loop = nullptr;
  napi_get_uv_event_loop(env, &loop);
  auto* owned = new Probe(env, loop);
  env.AddCleanupHook([owned] {
    owned->Stop();
    delete owned;
  });
  Probe& probe = *owned;
  Hooks& hooks = probe.hooks();

  auto add = [&](const char* name, auto function) {
    napi_set_named_property(env, functions, name, Napi::Function::New(env, function, name));
  };
  // The probe stops by itself at exit, before JavaScript knows.
  auto add_while_running = [&](const char* name, auto function) {
    add(name, [&hooks, function](Call call) {
      if (hooks.running()) function(call);
    });
  };
  add("setOrigin", [&](Call call) { hooks.clock().SetOrigin(NumberAt(call, 0)); });
  add("now", [&](Call call) { return Napi::Number::New(call.Env(), hooks.clock().Now()); });
  add("start", [&](Call call) {
    probe.Start(call[0].As<Napi::Float64Array>(), static_cast<Phase>(NumberAt(call, 1)),
                call[2].As<Napi::Function>());
  });
  add("stop", [&](Call) { probe.Stop(); });
  add("sync", [&](Call call) { return Napi::Number::New(call.Env(), hooks.Sync()); });
  add_while_running("configure", [&](Call call) {
    std::optional<ProbeSettings> settings = SettingsReader(call.Env()).ReadProbe(call[0]);
    if (settings) probe.Configure(std::move(*settings));
  });

  add_while_running("endStretch", [&](Call call) {
    probe.EndStretch(static_cast<Phase>(NumberAt(call, 0)), call[1].ToBoolean());
  });
  add_while_running("noteExit", [&](Call) { probe.NoteExit(); });
  add_while_running("park", [&](Call) { hooks.Park(hooks.Sync()); });
  add_while_running("unpark", [&](Call) { hooks.Unpark(); });
  add_while_running("beginExpected", [&](Call) { hooks.callbacks().BeginExpected(); });
  add("endExpected", [&](Call) { hooks.callbacks().EndExpected(); });

  add("takeStall", [&](Call call) { return StallValue(call.Env(), probe.TakeStall()); });
  add("describeStretch",
      [&](Call call) { return StallValue(call.Env(), probe.DescribeStretch(NumberAt(call, 0))); });
  add("samplesOf", [&](Call call) {
    return Napi::String::New(call.Env(), SamplesOf(probe, HeldAt<Stall>(call, 0)));
  });

  add("findContextField",
      [&](Call call) { return Napi::Boolean::New(call.Env(), probe.FindContextField()); });
  add("takeContexts", [&](Call call) -> Napi::Value {
    Sampler* sampler = probe.watchdog() ? probe.watchdog()->sampler() : nullptr;
    return sampler ? sampler->TakeContexts() : Napi::Array::New(call.Env());
  });
  add("label", [&](Call call) {
    if (probe.watchdog())
      probe.watchdog()->store().Label(NumberAt(call, 0), NumberAt(call, 1), TextAt(call, 2));
  });

  add("openStream", [&](Call call) { OpenStream(probe, call); });
  add("flushStream", [&](Call) { probe.FlushStream(); });
  add("closeStream", [&](Call) { probe.CloseStream(); });
  add("writeRecord", [&](Call call) {
    if (!probe.watchdog()) return;
    probe.watchdog()->store().AddRecord(TextAt(call, 0));
    probe.watchdog()->Wake();
  });

  // It runs twice for every timer.
  if (v8::Isolate* isolate = v8::CurrentIsolate()) {
    napi_value note = v8::NewPlainFunction(isolate, [](const void*) { Hooks::NoteTimer(); });
    napi_set_named_property(env, functions, "noteTimer", note);
  } else {
    add("noteTimer", [](Call) { Hooks::NoteTimer(); });
  }
  return functions;
}

Napi::Object Init(Napi::Env env, Napi::Object exports) {
  auto add = [&](const char* name, auto function) {
    exports.Set(name, Napi::Function::New(env, function, name));
  };
  add("createProbe", CreateProbe);
  add("mapFile", MapFile);
  add("shareCounters", ShareCounters);

  add("openLog", [](Call call) {
    return Hold(call.Env(), LogSink::For(static_cast<int>(NumberAt(call, 0))));
  });
  add("idOfLog", [](Call call) {
    std::shared_ptr<LogSink> log = HeldAt<LogSink>(call, 0);
    return Napi::Number::New(call.Env(), log ? log->id() : 0);
  });
  add("logWithId", [](Call call) { return Hold(call.Env(), LogSink::WithId(NumberAt(call, 0))); });
  add("writeLog", [](Call call) {
    std::shared_ptr<LogSink> log = HeldAt<LogSink>(call, 0);
    return Napi::Boolean::New(call.Env(), log && log->Write(TextAt(call, 1)));
  });
  add("flushLog", [](Call call) {
    if (std::shared_ptr<LogSink> log = HeldAt<LogSink>(call, 0)) log->Flush(NumberAt(call, 1));
  });

  add("listenForRecords",
      [](Call call) { record_queue::Listen(NumberAt(call, 0), call.Env(), call[1]); });
  add("takeRecords", TakeRecords);
  add("acknowledgeRecords", [](Call call) { record_queue::Acknowledge(NumberAt(call, 0)); });
  add("awaitCollector", [](Call call) {
    return Napi::Boolean::New(call.Env(),
                              record_queue::AwaitCollector(NumberAt(call, 0), NumberAt(call, 1)));
  });

  uv_loop_t* loop = nullptr;
  napi_get_uv_event_loop(env, &loop);
  exports.Set("hasDefaultLoop", loop == uv_default_loop());
  exports.Set("layout", Layout(env));
  if (const char* symbol = v8::MissingSymbol()) exports.Set("missingSymbol", symbol);
  return exports;
}

}  // namespace
}  // namespace loopscope

using loopscope::Init;
NODE_API_MODULE(loopscope, Init)
