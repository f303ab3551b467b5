#include "engine.h"

#include "platform.h"

namespace loopscope::engine {
namespace {

constexpr int kFrameLimit = 64;
constexpr int kDetailedTrace = 0x7f;  // v8::StackTrace::kDetailed
constexpr int kEveryCollection = 0x1f;
constexpr size_t kLongestName = 1024;

// A v8::Local is one pointer, and the same one as its napi_value.
using Local = napi_value;

struct Location {
  int line;
  int column;
};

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

  Isolate* (*current)() = Find<Isolate*()>("_ZN2v87Isolate10GetCurrentEv");
  CallHook* add_call = Find<CallHook>("_ZN2v87Isolate28AddBeforeCallEnteredCallbackEPFvPS0_E");
  CallHook* remove_call =
      Find<CallHook>("_ZN2v87Isolate31RemoveBeforeCallEnteredCallbackEPFvPS0_E");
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
  NameOf* script_source = Find<NameOf>("_ZNK2v810StackFrame15GetScriptSourceEv");
  Local (*array)(Isolate*, Local*, size_t) = Find<Local(Isolate*, Local*, size_t)>(
      "_ZN2v85Array3NewEPNS_7IsolateEPNS_5LocalINS_5ValueEEEm");
  Location (*location)(Local) = Find<Location(Local)>("_ZNK2v810StackFrame11GetLocationEv");
};

const Api& V8() {
  static const Api api;
  return api;
}

std::string Text(napi_env env, Local string) {
  char text[kLongestName];
  size_t length = 0;
  if (string != nullptr) napi_get_value_string_utf8(env, string, text, sizeof text, &length);
  return {text, length};
}

Sources SourcesOf(Isolate* isolate, napi_env env, Local trace, unsigned frames) {
  Local texts[2];
  unsigned count = 0;
  for (; count < frames && count < std::size(texts); count++) {
    texts[count] = V8().script_source(V8().frame(trace, isolate, count));
    if (texts[count] == nullptr) break;
  }
  napi_ref reference = nullptr;
  if (count > 0) napi_create_reference(env, V8().array(isolate, texts, count), 1, &reference);
  if (reference == nullptr) return nullptr;
  return {reference, [env](napi_ref held) { napi_delete_reference(env, held); }};
}

}  // namespace

const char* MissingSymbol() { return V8().missing; }

Isolate* CurrentIsolate() { return V8().current(); }

void AddCallListener(Isolate* isolate, CallCallback callback) { V8().add_call(isolate, callback); }

void RemoveCallListener(Isolate* isolate, CallCallback callback) {
  V8().remove_call(isolate, callback);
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

void RequestInterrupt(Isolate* isolate, DataCallback callback) {
  V8().interrupt(isolate, callback, nullptr);
}

// V8 opens a handle scope around each interrupt callback.
Capture CaptureStack(Isolate* isolate, napi_env env) {
  const Api& v8 = V8();
  Capture capture;
  Local trace = v8.trace(isolate, kFrameLimit, kDetailedTrace);
  int count = trace == nullptr ? 0 : v8.frame_count(trace);
  capture.stack.reserve(count);
  for (int index = 0; index < count; index++) {
    Local frame = v8.frame(trace, isolate, index);
    Location from_zero = v8.location(frame);
    capture.stack.push_back({Text(env, v8.function_name(frame)), Text(env, v8.script_name(frame)),
                             from_zero.line + 1, from_zero.column + 1});
  }
  // WebAssembly has no text, and may be interrupted with no context to make an array in.
  if (count > 0 && capture.stack[0].file.rfind("wasm:", 0) != 0) {
    capture.sources = SourcesOf(isolate, env, trace, count);
  }
  return capture;
}

double ExecutionAsyncId(Isolate* isolate) { return V8().async_id(isolate); }

void EnqueueMicrotask(Isolate* isolate, void (*callback)(void*)) {
  V8().enqueue(isolate, callback, nullptr);
}

}  // namespace loopscope::engine
