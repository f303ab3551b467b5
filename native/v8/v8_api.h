// Every call of V8 or of Node's C++. Functions are looked up by name at run time and no header of
// V8's is included, so one binary fits every Node and a missing function costs only what needs it.
#pragma once

#include <node_api.h>

#include <cstdint>

#include "sampler/sample.h"

namespace loopscope::v8 {

struct Isolate;

// The first function that this Node lacks, or null.
const char* MissingSymbol();

// Null if a function is missing. Nothing below may be called without an isolate.
Isolate* CurrentIsolate();

using CallCallback = void (*)(Isolate*);
using DataCallback = void (*)(Isolate*, void*);
using GcCallback = void (*)(Isolate*, int type, int flags, void*);

// The bits of v8::GCType.
inline constexpr int kScavenge = 1, kMinorMarkSweep = 2, kMarkSweepCompact = 4,
                     kIncrementalMarking = 8, kProcessWeakCallbacks = 16;

// Runs before each call from native code into JavaScript.
void AddCallListener(Isolate*, CallCallback);
void RemoveCallListener(Isolate*, CallCallback);

// Runs when such a call returns with no other under it. V8 allocates to announce each.
void AddReturnListener(Isolate*, CallCallback);
void RemoveReturnListener(Isolate*, CallCallback);

// Runs after each draining of the microtask queue, even an empty one.
void AddMicrotasksListener(Isolate*, DataCallback, void* data);
void RemoveMicrotasksListener(Isolate*, DataCallback, void* data);

void AddGcListeners(Isolate*, GcCallback before, GcCallback after, void* data);
void RemoveGcListeners(Isolate*, GcCallback before, GcCallback after, void* data);

// In bytes.
struct HeapSizes {
  double used, limit, external;
};

HeapSizes ReadHeapSizes(Isolate*);

// Runs on the thread that finds a heap full, and then Node ends the process as ever. All isolates
// share one callback. V8 has room for one handler, so it does nothing unless that is Node's.
void BeforeOutOfHeap(Isolate*, void (*callback)(const char* reason));

// Runs once, when the thread may end: also at process.exit(), which skips cleanup hooks. It
// cannot be withdrawn, so it is given no data that could have been freed by then.
void AtExit(Isolate*, void (*callback)(void*));

// From any thread. The callback runs on the isolate's thread, however much later, and cannot be
// withdrawn either.
void RequestInterrupt(Isolate*, DataCallback);

// A function without arguments or result, which is much cheaper to call than one of Node-API.
napi_value NewPlainFunction(Isolate*, void (*callback)(const void*));

struct SourcePlace {
  napi_value source;  // The text of a whole script, or null.
  int offset;
};

// These may be called inside an interrupt, and run no JavaScript.
Stack CaptureStack(Isolate*, napi_env, int frame_limit);
// As a JSON string. Unlike a position, it does not make V8 find the lines of a whole script.
std::string InnermostFunction(Isolate*, napi_env);
SourcePlace InnermostPlace(Isolate*, napi_env);
double ExecutionAsyncId(Isolate*);
void EnqueueMicrotask(Isolate*, void (*callback)(void*));

// Equal for all closures of one piece of source text, bound or not. 0 for a built-in function.
double CodeId(napi_env, napi_value function);

struct Code {
  napi_value name;
  napi_value script;
  Position start;
};

// For a function that has a CodeId.
Code DescribeCode(napi_env, napi_value function);

// Where AsyncLocalStorage keeps its stores from Node 24; null before Node 22.
napi_value ContinuationData(Isolate*);

struct Range {
  uintptr_t start = 0;
  size_t length = 0;

  bool Has(uintptr_t address) const { return address - start < length; }
};

Range CompiledCodeRange(Isolate*);
Range BuiltinCodeRange(Isolate*);
// The code in which a thread sleeps while a debugger has paused it. Empty without an inspector.
Range DebuggerPauseCode();

// Such as "12.4.254.21-node.57". It lies among V8's other constants.
const char* Version();

}  // namespace loopscope::v8
