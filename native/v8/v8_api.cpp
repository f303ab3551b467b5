#include "v8/v8_api.h"

#include <algorithm>
#include <array>

#include "platform/platform.h"
#include "recording/json.h"

namespace loopscope::v8 {
namespace {

constexpr int kDetailedTrace = 0x7f;  // v8::StackTrace::kDetailed
constexpr int kEveryCollection = 0x1f;
constexpr size_t kLongestName = 1024;

// A v8::Local is one pointer, and the same one as its napi_value.
using Local = napi_value;

struct Location {
  int line;
  int column;
};

// How v8::HeapStatistics begins. V8 adds fields at the end.
struct HeapStatistics {
  size_t total, executable, physical, available, used, limit, malloced, external;
  size_t others[56];
};

// Room for a v8::ScriptOrigin. It begins with the script's name, in Node 20 after the isolate.
struct ReturnedInMemory {
  Local words[16];
};

struct OomDetails {
  bool is_heap;
  const char* detail;
};
using OomHandler = void(const char* location, const OomDetails*);

// Member functions take their object as the first argument.
struct Api {
  const char* missing = nullptr;

  template <typename Function>
  Function* Find(const char* name) {
    void* address = platform::FindSymbol(name);
    if (address == nullptr && missing == nullptr) missing = name;
    return reinterpret_cast<Function*>(address);
  }

  using CallHook = void(Isolate*, CallCallback);
  using DataHook = void(Isolate*, DataCallback, void*);
  using AddGcHook = void(Isolate*, GcCallback, void*, int);
  using RemoveGcHook = void(Isolate*, GcCallback, void*);
  using NameOf = Local(Local);
  using RangeOf = void(Isolate*, void**, size_t*);

  Isolate* (*current)() = Find<Isolate*()>("_ZN2v87Isolate10GetCurrentEv");
  CallHook* add_call = Find<CallHook>("_ZN2v87Isolate28AddBeforeCallEnteredCallbackEPFvPS0_E");
  CallHook* remove_call =
      Find<CallHook>("_ZN2v87Isolate31RemoveBeforeCallEnteredCallbackEPFvPS0_E");
  CallHook* add_return = Find<CallHook>("_ZN2v87Isolate24AddCallCompletedCallbackEPFvPS0_E");
  CallHook* remove_return = Find<CallHook>("_ZN2v87Isolate27RemoveCallCompletedCallbackEPFvPS0_E");
  DataHook* add_microtasks =
      Find<DataHook>("_ZN2v87Isolate30AddMicrotasksCompletedCallbackEPFvPS0_PvES2_");
  DataHook* remove_microtasks =
      Find<DataHook>("_ZN2v87Isolate33RemoveMicrotasksCompletedCallbackEPFvPS0_PvES2_");
  AddGcHook* add_before_gc = Find<AddGcHook>(
      "_ZN2v87Isolate21AddGCPrologueCallbackEPFvPS0_NS_6GCTypeENS_15GCCallbackFlagsEPvES4_S2_");
  AddGcHook* add_after_gc = Find<AddGcHook>(
      "_ZN2v87Isolate21AddGCEpilogueCallbackEPFvPS0_NS_6GCTypeENS_15GCCallbackFlagsEPvES4_S2_");
  RemoveGcHook* remove_before_gc = Find<RemoveGcHook>(
      "_ZN2v87Isolate24RemoveGCPrologueCallbackEPFvPS0_NS_6GCTypeENS_15GCCallbackFlagsEPvES4_");
  RemoveGcHook* remove_after_gc = Find<RemoveGcHook>(
      "_ZN2v87Isolate24RemoveGCEpilogueCallbackEPFvPS0_NS_6GCTypeENS_15GCCallbackFlagsEPvES4_");
  void (*heap_statistics)(Isolate*, HeapStatistics*) = Find<void(Isolate*, HeapStatistics*)>(
      "_ZN2v87Isolate17GetHeapStatisticsEPNS_14HeapStatisticsE");
  DataHook* interrupt = Find<DataHook>("_ZN2v87Isolate16RequestInterruptEPFvPS0_PvES2_");
  void (*enqueue)(Isolate*, void (*)(void*), void*) =
      Find<void(Isolate*, void (*)(void*), void*)>("_ZN2v87Isolate16EnqueueMicrotaskEPFvPvES1_");
  double (*async_id)(Isolate*) =
      Find<double(Isolate*)>("_ZN4node29AsyncHooksGetExecutionAsyncIdEPN2v87IsolateE");
  Local (*trace)(Isolate*, int, int) = Find<Local(Isolate*, int, int)>(
      "_ZN2v810StackTrace17CurrentStackTraceEPNS_7IsolateEiNS0_17StackTraceOptionsE");
  int (*frame_count)(Local) = Find<int(Local)>("_ZNK2v810StackTrace13GetFrameCountEv");
  Local (*frame)(Local, Isolate*, unsigned) =
      Find<Local(Local, Isolate*, unsigned)>("_ZNK2v810StackTrace8GetFrameEPNS_7IsolateEj");
  NameOf* function_name = Find<NameOf>("_ZNK2v810StackFrame15GetFunctionNameEv");
  NameOf* script_name = Find<NameOf>("_ZNK2v810StackFrame24GetScriptNameOrSourceURLEv");
  Location (*location)(Local) = Find<Location(Local)>("_ZNK2v810StackFrame11GetLocationEv");
  Local (*context)(Isolate*) = Find<Local(Isolate*)>("_ZN2v87Isolate17GetCurrentContextEv");
  void* (*environment)(Local) =
      Find<void*(Local)>("_ZN4node21GetCurrentEnvironmentEN2v85LocalINS0_7ContextEEE");
  void (*at_exit)(void*, void (*)(void*), void*) =
      Find<void(void*, void (*)(void*), void*)>("_ZN4node6AtExitEPNS_11EnvironmentEPFvPvES2_");
  RangeOf* code_range = Find<RangeOf>("_ZN2v87Isolate12GetCodeRangeEPPvPm");
  RangeOf* builtin_range = Find<RangeOf>("_ZN2v87Isolate20GetEmbeddedCodeRangeEPPKvPm");
  using PlainFunction = void(const void*);
  using NewTemplate = Local(Isolate*, PlainFunction*, Local, Local, int, int, int, const void*,
                            uint16_t, uint16_t, uint16_t);
  NewTemplate* new_template = Find<NewTemplate>(
      "_ZN2v816FunctionTemplate3NewEPNS_7IsolateEPFvRKNS_20FunctionCallbackInfoINS_5ValueEEEENS_"
      "5LocalIS4_EENSA_INS_9SignatureEEEiNS_19ConstructorBehaviorENS_14SideEffectTypeEPKNS_"
      "9CFunctionEttt");
  Local (*function_of)(Local, Local) =
      Find<Local(Local, Local)>("_ZN2v816FunctionTemplate11GetFunctionENS_5LocalINS_7ContextEEE");
  NameOf* bound_function = Find<NameOf>("_ZNK2v88Function16GetBoundFunctionEv");
  NameOf* debug_name = Find<NameOf>("_ZNK2v88Function12GetDebugNameEv");
  int (*script_id)(Local) = Find<int(Local)>("_ZNK2v88Function8ScriptIdEv");
  int (*start_line)(Local) = Find<int(Local)>("_ZNK2v88Function19GetScriptLineNumberEv");
  int (*start_column)(Local) = Find<int(Local)>("_ZNK2v88Function21GetScriptColumnNumberEv");
  ReturnedInMemory (*origin)(Local) =
      Find<ReturnedInMemory(Local)>("_ZNK2v88Function15GetScriptOriginEv");
  const char* (*version)() = Find<const char*()>("_ZN2v82V810GetVersionEv");
  Local (*continuation_data)(Isolate*) = reinterpret_cast<Local (*)(Isolate*)>(
      platform::FindSymbol("_ZN2v87Isolate36GetContinuationPreservedEmbedderDataEv"));
  void (*set_oom_handler)(Isolate*, OomHandler*) =
      reinterpret_cast<void (*)(Isolate*, OomHandler*)>(
          platform::FindSymbol("_ZN2v87Isolate18SetOOMErrorHandlerEPFvPKcRKNS_10OOMDetailsEE"));
  uintptr_t node_oom_handler = reinterpret_cast<uintptr_t>(
      platform::FindSymbol("_ZN4node15OOMErrorHandlerEPKcRKN2v810OOMDetailsE"));
};

const Api& V8() {
  static const Api api;
  return api;
}

std::string Quoted(napi_env env, Local string) {
  char16_t text[kLongestName];
  size_t length = 0;
  if (string != nullptr) napi_get_value_string_utf16(env, string, text, kLongestName, &length);
  return json::Quote({text, length});
}

Local Unbound(napi_env env, Local function) {
  for (;;) {
    Local target = V8().bound_function(function);
    napi_valuetype type = napi_undefined;
    napi_typeof(env, target, &type);
    if (type != napi_function) return function;
    function = target;
  }
}

Range RangeFrom(Api::RangeOf* function, Isolate* isolate) {
  void* start = nullptr;
  size_t length = 0;
  function(isolate, &start, &length);
  return {reinterpret_cast<uintptr_t>(start), length};
}

// V8 has no getter for its handlers, but they are fields of the isolate.
bool HasField(Isolate* isolate, uintptr_t value) {
  constexpr size_t kLargestIsolateBytes = 96 << 10;
  std::array<uintptr_t, 512> words;
  for (size_t offset = 0; offset < kLargestIsolateBytes; offset += sizeof words) {
    if (!platform::ReadMemory(reinterpret_cast<uintptr_t>(isolate) + offset, &words, sizeof words))
      break;
    if (std::find(words.begin(), words.end(), value) != words.end()) return true;
  }
  return false;
}

std::atomic<void (*)(const char*)> before_out_of_heap{nullptr};

void OnOutOfMemory(const char* location, const OomDetails* details) {
  if (details->is_heap) before_out_of_heap.load()(location ? location : "");
  reinterpret_cast<OomHandler*>(V8().node_oom_handler)(location, details);
}

}  // namespace

const char* MissingSymbol() { return V8().missing; }

Isolate* CurrentIsolate() { return V8().missing ? nullptr : V8().current(); }

void AddCallListener(Isolate* isolate, CallCallback callback) { V8().add_call(isolate, callback); }

void RemoveCallListener(Isolate* isolate, CallCallback callback) {
  V8().remove_call(isolate, callback);
}

void AddReturnListener(Isolate* isolate, CallCallback callback) {
  V8().add_return(isolate, callback);
}

void RemoveReturnListener(Isolate* isolate, CallCallback callback) {
  V8().remove_return(isolate, callback);
}

void AddMicrotasksListener(Isolate* isolate, DataCallback callback, void* data) {
  V8().add_microtasks(isolate, callback, data);
}

void RemoveMicrotasksListener(Isolate* isolate, DataCallback callback, void* data) {
  V8().remove_microtasks(isolate, callback, data);
}

void AddGcListeners(Isolate* isolate, GcCallback before, GcCallback after, void* data) {
  V8().add_before_gc(isolate, before, data, kEveryCollection);
  V8().add_after_gc(isolate, after, data, kEveryCollection);
}

void RemoveGcListeners(Isolate* isolate, GcCallback before, GcCallback after, void* data) {
  V8().remove_before_gc(isolate, before, data);
  V8().remove_after_gc(isolate, after, data);
}

HeapSizes ReadHeapSizes(Isolate* isolate) {
  HeapStatistics heap{};
  V8().heap_statistics(isolate, &heap);
  return {static_cast<double>(heap.used), static_cast<double>(heap.limit),
          static_cast<double>(heap.external)};
}

void BeforeOutOfHeap(Isolate* isolate, void (*callback)(const char*)) {
  const Api& api = V8();
  if (!api.set_oom_handler || !api.node_oom_handler || !HasField(isolate, api.node_oom_handler))
    return;
  before_out_of_heap = callback;
  api.set_oom_handler(isolate, OnOutOfMemory);
}

void RequestInterrupt(Isolate* isolate, DataCallback callback) {
  V8().interrupt(isolate, callback, nullptr);
}

void AtExit(Isolate* isolate, void (*callback)(void*)) {
  void* environment = V8().environment(V8().context(isolate));
  if (environment != nullptr) V8().at_exit(environment, callback, nullptr);
}

napi_value NewPlainFunction(Isolate* isolate, void (*callback)(const void*)) {
  const Api& api = V8();
  return api.function_of(
      api.new_template(isolate, callback, nullptr, nullptr, 0, 0, 0, nullptr, 0, 0, 0),
      api.context(isolate));
}

// V8 opens a handle scope around each interrupt callback.
Stack CaptureStack(Isolate* isolate, napi_env env, int frame_limit) {
  const Api& api = V8();
  Stack stack;
  Local trace = api.trace(isolate, frame_limit, kDetailedTrace);
  int count = trace == nullptr ? 0 : api.frame_count(trace);
  for (int index = 0; index < count; index++) {
    Local frame = api.frame(trace, isolate, index);
    Location from_zero = api.location(frame);
    auto script = std::make_shared<Script>();
    script->url = Quoted(env, api.script_name(frame));
    stack.push_back(std::make_shared<Frame>(Frame{std::move(script),
                                                  Quoted(env, api.function_name(frame)),
                                                  {from_zero.line + 1, from_zero.column + 1},
                                                  {}}));
  }
  return stack;
}

std::string InnermostFunction(Isolate* isolate, napi_env env) {
  const Api& api = V8();
  Local trace = api.trace(isolate, 1, kDetailedTrace);
  if (trace == nullptr || api.frame_count(trace) == 0) return {};
  return Quoted(env, api.function_name(api.frame(trace, isolate, 0)));
}

double ExecutionAsyncId(Isolate* isolate) { return V8().async_id(isolate); }

void EnqueueMicrotask(Isolate* isolate, void (*callback)(void*)) {
  V8().enqueue(isolate, callback, nullptr);
}

double CodeId(napi_env env, napi_value function) {
  constexpr uint32_t kLineStep = 1000003;
  const Api& api = V8();
  function = Unbound(env, function);
  int script = api.script_id(function);
  if (script <= 0) return 0;
  uint32_t place = static_cast<uint32_t>(api.start_line(function)) * kLineStep +
                   static_cast<uint32_t>(api.start_column(function));
  return script * 0x1p32 + place;
}

Code DescribeCode(napi_env env, napi_value function) {
  const Api& api = V8();
  function = Unbound(env, function);
  ReturnedInMemory origin = api.origin(function);
  bool has_isolate = origin.words[0] == reinterpret_cast<Local>(api.current());
  return {api.debug_name(function),
          origin.words[has_isolate],
          {api.start_line(function) + 1, api.start_column(function) + 1}};
}

napi_value ContinuationData(Isolate* isolate) {
  return V8().continuation_data ? V8().continuation_data(isolate) : nullptr;
}

Range CompiledCodeRange(Isolate* isolate) { return RangeFrom(V8().code_range, isolate); }
Range BuiltinCodeRange(Isolate* isolate) { return RangeFrom(V8().builtin_range, isolate); }

Range DebuggerPauseCode() {
  // The function's length is not exported. Its wait comes within this many bytes in every build.
  constexpr size_t kBytesToWait = 128;
  static const auto start = reinterpret_cast<uintptr_t>(
      platform::FindSymbol("_ZN4node9inspector19MainThreadInterface20WaitForFrontendEventEv"));
  return {start, start == 0 ? 0 : kBytesToWait};
}

const char* Version() { return V8().version(); }

}  // namespace loopscope::v8
