// The functions that lib/monitor/binding.ts describes. JavaScript has already checked every
// argument.
#include <napi.h>

#include <cmath>
#include <cstddef>

#include "hooks/thread_pool.h"
#include "platform/sockets.h"
#include "probe.h"
#include "recording/exports.h"
#include "settings.h"

namespace loopscope {
namespace {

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
  cells("hasSampledStore", offsetof(Counters, has_sampled_store));
  cells("mapsForgotten", offsetof(Counters, maps_forgotten));
  cells("lostRecords", offsetof(Counters, lost_records));
  cells("lostStalls", offsetof(Counters, lost_stalls));
  cells("lastSeen", offsetof(Counters, last_seen));
  cells("runQueueTime", offsetof(Counters, run_queue_time));
  cells("flushes", offsetof(Counters, flushes));
  cells("isCollected", offsetof(Counters, is_collected));
  cells("stallsTaken", offsetof(Counters, stalls_taken));
  cells("exitCode", offsetof(Counters, exit_code));
  cells("sigtermAt", offsetof(Counters, sigterm_at));
  cells("gcIsMeasured", offsetof(Counters, gc_is_measured));
  cells("poolSize", offsetof(Counters, pool_size));
  cells("poolWaitingSince", offsetof(Counters, pool_waiting_since));
  cells("poolWork", offsetof(Counters, pool_work));
  cells("usage", offsetof(Counters, usage));
  cells("containerMemory", offsetof(Counters, usage.container_used));
  cells("previousPoll", offsetof(Counters, polls.previous));
  cells("latestPoll", offsetof(Counters, polls.latest));
  cells("wokeAt", offsetof(Counters, polls.woke_at));
  cells("hasServer", offsetof(Counters, polls.has_server));
  cells("longGaps", offsetof(Counters, polls.long_gaps));
  cells("gaps", offsetof(Counters, polls.gaps));
  layout.Set("gapsKept", Polls::kGapsKept);
  cells("waitTable", offsetof(Counters, wait_table));
  cells("resources", offsetof(Counters, resources));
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
  cells("fileCounters", ThreadFile::kStartRecordBytes);
  cells("fileRing", ThreadFile::HeadBytes());
  layout.Set("timeout", static_cast<int>(kTimeout));
  layout.Set("interval", static_cast<int>(kInterval));
  return layout;
}

Napi::Value StallValue(Napi::Env env, std::shared_ptr<Stall> stall) {
  if (!stall) return env.Undefined();
  json::Object facts;
  WriteRawStall(*stall, facts);
  Napi::Object value = Napi::Object::New(env);
  napi_set_named_property(env, value, "facts", Napi::String::New(env, facts.End()));
  napi_set_named_property(env, value, "handle", Hold(env, std::move(stall)));
  return value;
}

// A watchdog that stops first gives every stall its samples.
std::string SamplesOf(Probe& probe, const std::shared_ptr<Stall>& stall, double maps_forgotten) {
  if (!stall) return {};
  return probe.watchdog() ? probe.watchdog()->store().Describe(*stall, maps_forgotten)
                          : SampleStore(nullptr).Describe(*stall, maps_forgotten);
}

// Returns the obstacle, or nothing.
const char* OpenStream(Probe& probe, Call call) {
  auto file = HeldAt<ThreadFile>(call, 0);
  auto settings = SettingsReader(call.Env()).ReadStream(call[1]);
  auto group = SettingsReader(call.Env()).ReadGroup(call[2]);
  if (!file || !settings || !group || !probe.watchdog()) return "the thread is ending";
  if (*group && !probe.watchdog()->has_thread())
    return "the limits on processes or address space leave no room for a thread";
  std::shared_ptr<Recorder> recorder = Recorder::Create(file, std::move(*group));
  if (!recorder) return "the file that its processes share cannot be written";
  probe.OpenStream(recorder, *settings, call[3].As<Napi::Function>());
  return "";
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
  add("sync", [&](Call call) {
    thread_pool::CountRest();
    return Napi::Number::New(call.Env(), hooks.Sync());
  });
  add_while_running("configure", [&](Call call) {
    std::optional<ProbeSettings> settings = SettingsReader(call.Env()).ReadProbe(call[0]);
    if (settings) probe.Configure(std::move(*settings));
  });

  add_while_running("endStretch", [&](Call call) {
    probe.EndStretch(static_cast<Phase>(NumberAt(call, 0)), FlagAt(call, 1));
  });
  add_while_running("planCensus", [&](Call call) {
    probe.census().Plan(call[0].As<Napi::Function>(), NumberAt(call, 1), NumberAt(call, 2) != 0);
  });
  add_while_running("noteExit", [&](Call) { probe.NoteExit(); });
  add_while_running("park", [&](Call) { hooks.Park(hooks.Sync()); });
  add_while_running("unpark", [&](Call) { hooks.Unpark(); });
  add_while_running("beginExpected", [&](Call) { hooks.callbacks().BeginExpected(); });
  add("endExpected", [&](Call) { hooks.callbacks().EndExpected(); });

  auto fd_of = [](Call call) { return static_cast<int>(NumberAt(call, 0)); };
  add("arrivalOn", [&hooks, fd_of](Call call) {
    return Napi::Number::New(call.Env(), hooks.ArrivalOn(fd_of(call)).value_or(NAN));
  });
  add("timeSinceData", [fd_of](Call call) {
    return Napi::Number::New(call.Env(), platform::TimeSinceData(fd_of(call)).value_or(NAN));
  });
  add("stampPackets", [](Call) { platform::StampPackets(); });
  add("hasUnreadData", [fd_of](Call call) {
    return Napi::Boolean::New(call.Env(), platform::HasUnreadData(fd_of(call)));
  });
  add("queuedConnections", [fd_of](Call call) {
    return Napi::Number::New(call.Env(), platform::AcceptQueueOf(fd_of(call)).length);
  });
  add("acceptQueueLimit", [fd_of](Call call) {
    return Napi::Number::New(call.Env(), platform::AcceptQueueOf(fd_of(call)).limit);
  });

  add("takeStall", [&](Call call) { return StallValue(call.Env(), probe.TakeStall()); });
  add("describeStretch",
      [&](Call call) { return StallValue(call.Env(), probe.DescribeStretch(NumberAt(call, 0))); });
  add("samplesOf", [&](Call call) {
    return Napi::String::New(call.Env(),
                             SamplesOf(probe, HeldAt<Stall>(call, 0), NumberAt(call, 1)));
  });

  add("findContextField",
      [&](Call call) { return Napi::Boolean::New(call.Env(), probe.FindContextField()); });
  add("setCell", [&](Call call) {
    Sampler* sampler = probe.watchdog() ? probe.watchdog()->sampler() : nullptr;
    if (sampler) sampler->SetCell(call[0], TextAt(call, 1));
  });
  add("takeContexts", [&](Call call) -> Napi::Value {
    Sampler* sampler = probe.watchdog() ? probe.watchdog()->sampler() : nullptr;
    return sampler ? sampler->TakeContexts() : Napi::Array::New(call.Env());
  });
  add("label", [&](Call call) {
    if (probe.watchdog())
      probe.watchdog()->store().Label(NumberAt(call, 0), NumberAt(call, 1), TextAt(call, 2));
  });

  add("openStream",
      [&](Call call) { return Napi::String::New(call.Env(), OpenStream(probe, call)); });
  add("closeStream", [&](Call) { probe.CloseStream(); });
  add("writeRecord", [&](Call call) {
    Recorder::Kind kind = FlagAt(call, 1) ? Recorder::kStall : Recorder::kOther;
    if (probe.recorder()) probe.recorder()->Write(TextAt(call, 0), kind);
  });
  add("callCollector", [&](Call) {
    if (probe.recorder()) probe.recorder()->Request();
  });
  add("isReachable", [&](Call call) {
    return Napi::Boolean::New(call.Env(), !probe.recorder() || probe.recorder()->IsReachable());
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
  platform::KeepAddonLoaded();
  auto add = [&](const char* name, auto function) {
    exports.Set(name, Napi::Function::New(env, function, name));
  };
  // Node refuses most calls from the moment that a worker is terminated.
  add("isRunning", [](Call call) {
    bool unused = false;
    napi_status status = napi_has_named_property(call.Env(), call.This(), "layout", &unused);
    return Napi::Boolean::New(call.Env(), status == napi_ok);
  });
  add("createProbe", CreateProbe);
  ExportRecording(env, exports);
  ExportCensus(env, exports);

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
