#include "v8/v8_api.h"

#include <algorithm>
#include <array>

#include "platform/platform.h"
#include "recording/json.h"
#include "v8/cpp_function.h"

namespace loopscope::v8 {
namespace {

constexpr int kDetailedTrace = 0x7f;  // v8::StackTrace::kDetailed
constexpr int kEveryCollection = 0x1f;
constexpr size_t kLongestName = 1024;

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

struct Api {
  const char* missing = nullptr;

  Symbol Require(const char* itanium_name, const char* msvc_name) {
    Symbol symbol = Find(itanium_name, msvc_name);
    if (symbol.address == nullptr && missing == nullptr) missing = symbol.name;
    return symbol;
  }

  using CallHook = void(Isolate*, CallCallback);
  using DataHook = void(Isolate*, DataCallback, void*);
  using AddGcHook = void(Isolate*, GcCallback, void*, int);
  using RemoveGcHook = void(Isolate*, GcCallback, void*);
  using NameOf = Local(Local);
  using RangeOf = void(Isolate*, void**, size_t*);
  using PlainFunction = void(const void*);
  using NewTemplate = Local(Isolate*, PlainFunction*, Local, Local, int, int, int, const void*,
                            uint16_t, uint16_t, uint16_t);

  Function<Isolate*()> current =
      Require("_ZN2v87Isolate10GetCurrentEv", "?GetCurrent@Isolate@v8@@SAPEAV12@XZ");
  Function<CallHook> add_call =
      Require("_ZN2v87Isolate28AddBeforeCallEnteredCallbackEPFvPS0_E",
              "?AddBeforeCallEnteredCallback@Isolate@v8@@QEAAXP6AXPEAV12@@Z@Z");
  Function<CallHook> remove_call =
      Require("_ZN2v87Isolate31RemoveBeforeCallEnteredCallbackEPFvPS0_E",
              "?RemoveBeforeCallEnteredCallback@Isolate@v8@@QEAAXP6AXPEAV12@@Z@Z");
  Function<CallHook> add_return =
      Require("_ZN2v87Isolate24AddCallCompletedCallbackEPFvPS0_E",
              "?AddCallCompletedCallback@Isolate@v8@@QEAAXP6AXPEAV12@@Z@Z");
  Function<CallHook> remove_return =
      Require("_ZN2v87Isolate27RemoveCallCompletedCallbackEPFvPS0_E",
              "?RemoveCallCompletedCallback@Isolate@v8@@QEAAXP6AXPEAV12@@Z@Z");
  Function<DataHook> add_microtasks =
      Require("_ZN2v87Isolate30AddMicrotasksCompletedCallbackEPFvPS0_PvES2_",
              "?AddMicrotasksCompletedCallback@Isolate@v8@@QEAAXP6AXPEAV12@PEAX@Z1@Z");
  Function<DataHook> remove_microtasks =
      Require("_ZN2v87Isolate33RemoveMicrotasksCompletedCallbackEPFvPS0_PvES2_",
              "?RemoveMicrotasksCompletedCallback@Isolate@v8@@QEAAXP6AXPEAV12@PEAX@Z1@Z");
  Function<AddGcHook> add_before_gc = Require(
      "_ZN2v87Isolate21AddGCPrologueCallbackEPFvPS0_NS_6GCTypeENS_15GCCallbackFlagsEPvES4_S2_",
      "?AddGCPrologueCallback@Isolate@v8@@QEAAXP6AXPEAV12@W4GCType@2@W4GCCallbackFlags@2@PEAX@Z31@"
      "Z");
  Function<AddGcHook> add_after_gc = Require(
      "_ZN2v87Isolate21AddGCEpilogueCallbackEPFvPS0_NS_6GCTypeENS_15GCCallbackFlagsEPvES4_S2_",
      "?AddGCEpilogueCallback@Isolate@v8@@QEAAXP6AXPEAV12@W4GCType@2@W4GCCallbackFlags@2@PEAX@Z31@"
      "Z");
  Function<RemoveGcHook> remove_before_gc = Require(
      "_ZN2v87Isolate24RemoveGCPrologueCallbackEPFvPS0_NS_6GCTypeENS_15GCCallbackFlagsEPvES4_",
      "?RemoveGCPrologueCallback@Isolate@v8@@QEAAXP6AXPEAV12@W4GCType@2@W4GCCallbackFlags@2@PEAX@"
      "Z3@Z");
  Function<RemoveGcHook> remove_after_gc = Require(
      "_ZN2v87Isolate24RemoveGCEpilogueCallbackEPFvPS0_NS_6GCTypeENS_15GCCallbackFlagsEPvES4_",
      "?RemoveGCEpilogueCallback@Isolate@v8@@QEAAXP6AXPEAV12@W4GCType@2@W4GCCallbackFlags@2@PEAX@"
      "Z3@Z");
  Function<void(Isolate*, HeapStatistics*)> heap_statistics =
      Require("_ZN2v87Isolate17GetHeapStatisticsEPNS_14HeapStatisticsE",
              "?GetHeapStatistics@Isolate@v8@@QEAAXPEAVHeapStatistics@2@@Z");
  Function<DataHook> interrupt = Require("_ZN2v87Isolate16RequestInterruptEPFvPS0_PvES2_",
                                         "?RequestInterrupt@Isolate@v8@@QEAAXP6AXPEAV12@PEAX@Z1@Z");
  Function<void(Isolate*, void (*)(void*), void*)> enqueue =
      Require("_ZN2v87Isolate16EnqueueMicrotaskEPFvPvES1_",
              "?EnqueueMicrotask@Isolate@v8@@QEAAXP6AXPEAX@Z0@Z");
  Function<double(Isolate*)> async_id =
      Require("_ZN4node29AsyncHooksGetExecutionAsyncIdEPN2v87IsolateE",
              "?AsyncHooksGetExecutionAsyncId@node@@YANPEAVIsolate@v8@@@Z");
  Function<Local(Isolate*, int, int)> trace =
      Require("_ZN2v810StackTrace17CurrentStackTraceEPNS_7IsolateEiNS0_17StackTraceOptionsE",
              "?CurrentStackTrace@StackTrace@v8@@SA?AV?$Local@VStackTrace@v8@@@2@PEAVIsolate@2@"
              "HW4StackTraceOptions@12@@Z");
  Function<int(Local)> frame_count =
      Require("_ZNK2v810StackTrace13GetFrameCountEv", "?GetFrameCount@StackTrace@v8@@QEBAHXZ");
  Function<Local(Local, Isolate*, unsigned)> frame =
      Require("_ZNK2v810StackTrace8GetFrameEPNS_7IsolateEj",
              "?GetFrame@StackTrace@v8@@QEBA?AV?$Local@VStackFrame@v8@@@2@PEAVIsolate@2@I@Z");
  Function<NameOf> function_name =
      Require("_ZNK2v810StackFrame15GetFunctionNameEv",
              "?GetFunctionName@StackFrame@v8@@QEBA?AV?$Local@VString@v8@@@2@XZ");
  Function<NameOf> script_name =
      Require("_ZNK2v810StackFrame24GetScriptNameOrSourceURLEv",
              "?GetScriptNameOrSourceURL@StackFrame@v8@@QEBA?AV?$Local@VString@v8@@@2@XZ");
  Function<Location(Local)> location = Require("_ZNK2v810StackFrame11GetLocationEv",
                                               "?GetLocation@StackFrame@v8@@QEBA?AVLocation@2@XZ");
  Function<Local(Isolate*, Local)> message =
      Require("_ZN2v89Exception13CreateMessageEPNS_7IsolateENS_5LocalINS_5ValueEEE",
              "?CreateMessage@Exception@v8@@SA?AV?$Local@VMessage@v8@@@2@PEAVIsolate@2@V?$Local@"
              "VValue@v8@@@2@@Z");
  Function<int(Local)> message_offset =
      Require("_ZNK2v87Message16GetStartPositionEv", "?GetStartPosition@Message@v8@@QEBAHXZ");
  Function<Local(Local, Local)> message_source = Require(
      "_ZNK2v87Message9GetSourceENS_5LocalINS_7ContextEEE",
      "?GetSource@Message@v8@@QEBA?AV?$MaybeLocal@VString@v8@@@2@V?$Local@VContext@v8@@@2@@Z");
  Function<Local(Isolate*)> context =
      Require("_ZN2v87Isolate17GetCurrentContextEv",
              "?GetCurrentContext@Isolate@v8@@QEAA?AV?$Local@VContext@v8@@@2@XZ");
  Function<void*(Local)> environment =
      Require("_ZN4node21GetCurrentEnvironmentEN2v85LocalINS0_7ContextEEE",
              "?GetCurrentEnvironment@node@@YAPEAVEnvironment@1@V?$Local@VContext@v8@@@v8@@@Z");
  Function<void(void*, void (*)(void*), void*)> at_exit =
      Require("_ZN4node6AtExitEPNS_11EnvironmentEPFvPvES2_",
              "?AtExit@node@@YAXPEAVEnvironment@1@P6AXPEAX@Z1@Z");
  Function<RangeOf> code_range = Require("_ZN2v87Isolate12GetCodeRangeEPPvPm",
                                         "?GetCodeRange@Isolate@v8@@QEAAXPEAPEAXPEA_K@Z");
  Function<RangeOf> builtin_range =
      Require("_ZN2v87Isolate20GetEmbeddedCodeRangeEPPKvPm",
              "?GetEmbeddedCodeRange@Isolate@v8@@QEAAXPEAPEBXPEA_K@Z");
  Function<NewTemplate> new_template = Require(
      "_ZN2v816FunctionTemplate3NewEPNS_7IsolateEPFvRKNS_20FunctionCallbackInfoINS_5ValueEEEENS_"
      "5LocalIS4_EENSA_INS_9SignatureEEEiNS_19ConstructorBehaviorENS_14SideEffectTypeEPKNS_"
      "9CFunctionEttt",
      "?New@FunctionTemplate@v8@@SA?AV?$Local@VFunctionTemplate@v8@@@2@PEAVIsolate@2@P6AXAEBV?$"
      "FunctionCallbackInfo@VValue@v8@@@2@@ZV?$Local@VValue@v8@@@2@V?$Local@VSignature@v8@@@2@"
      "HW4ConstructorBehavior@2@W4SideEffectType@2@PEBVCFunction@2@GGG@Z");
  Function<Local(Local, Local)> function_of =
      Require("_ZN2v816FunctionTemplate11GetFunctionENS_5LocalINS_7ContextEEE",
              "?GetFunction@FunctionTemplate@v8@@QEAA?AV?$MaybeLocal@VFunction@v8@@@2@V?$Local@"
              "VContext@v8@@@2@@Z");
  Function<NameOf> bound_function =
      Require("_ZNK2v88Function16GetBoundFunctionEv",
              "?GetBoundFunction@Function@v8@@QEBA?AV?$Local@VValue@v8@@@2@XZ");
  Function<NameOf> debug_name =
      Require("_ZNK2v88Function12GetDebugNameEv",
              "?GetDebugName@Function@v8@@QEBA?AV?$Local@VValue@v8@@@2@XZ");
  Function<int(Local)> script_id =
      Require("_ZNK2v88Function8ScriptIdEv", "?ScriptId@Function@v8@@QEBAHXZ");
  Function<int(Local)> start_line = Require("_ZNK2v88Function19GetScriptLineNumberEv",
                                            "?GetScriptLineNumber@Function@v8@@QEBAHXZ");
  Function<int(Local)> start_column = Require("_ZNK2v88Function21GetScriptColumnNumberEv",
                                              "?GetScriptColumnNumber@Function@v8@@QEBAHXZ");
  Function<ReturnedInMemory(Local)> origin =
      Require("_ZNK2v88Function15GetScriptOriginEv",
              "?GetScriptOrigin@Function@v8@@QEBA?AVScriptOrigin@2@XZ");
  Function<const char*()> version =
      Require("_ZN2v82V810GetVersionEv", "?GetVersion@V8@v8@@SAPEBDXZ");

  Function<Local(Isolate*)> continuation_data =
      Find("_ZN2v87Isolate36GetContinuationPreservedEmbedderDataEv",
           "?GetContinuationPreservedEmbedderData@Isolate@v8@@QEAA?AV?$Local@VValue@v8@@@2@XZ");
  // Node for Windows does not export its handler.
  Function<void(Isolate*, OomHandler*)> set_oom_handler =
      Find("_ZN2v87Isolate18SetOOMErrorHandlerEPFvPKcRKNS_10OOMDetailsEE");
  Symbol node_oom_handler = Find("_ZN4node15OOMErrorHandlerEPKcRKN2v810OOMDetailsE");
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

Range RangeFrom(const Function<Api::RangeOf>& function, Isolate* isolate) {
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
  reinterpret_cast<OomHandler*>(V8().node_oom_handler.address)(location, details);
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
  auto node_handler = reinterpret_cast<uintptr_t>(api.node_oom_handler.address);
  if (!api.set_oom_handler || node_handler == 0 || !HasField(isolate, node_handler)) return;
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

// A message about something that is no error is placed at the innermost frame.
SourcePlace InnermostPlace(Isolate* isolate, napi_env env) {
  const Api& api = V8();
  Local nothing = nullptr;
  napi_get_undefined(env, &nothing);
  Local message = api.message(isolate, nothing);
  return {api.message_source(message, api.context(isolate)), api.message_offset(message)};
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
      Find("_ZN4node9inspector19MainThreadInterface20WaitForFrontendEventEv").address);
  return {start, start == 0 ? 0 : kBytesToWait};
}

const char* Version() { return V8().version(); }

}  // namespace loopscope::v8
