// All use of V8. Its functions are looked up by name at run time and none of its headers is
// included, so one binary fits every Node and a missing function costs only what needs it.
#pragma once

#include <node_api.h>

#include <memory>
#include <string>
#include <vector>

namespace loopscope::engine {

struct Isolate;

struct Frame {
  std::string function;
  std::string file;
  int line;
  int column;
};

using Stack = std::vector<Frame>;  // Innermost first.

// An array of scripts' texts. It must be let go on the isolate's thread.
using Sources = std::shared_ptr<napi_ref__>;

struct Capture {
  Stack stack;
  Sources sources;  // Of the innermost two frames, as far as they have one.
};

// The first function that this Node lacks, or null. Nothing below may be called unless it is null.
const char* MissingSymbol();

Isolate* CurrentIsolate();

using CallCallback = void (*)(Isolate*);
using DataCallback = void (*)(Isolate*, void*);
using GcCallback = void (*)(Isolate*, int type, int flags, void*);

// Runs before each call from native code into JavaScript.
void AddCallListener(Isolate*, CallCallback);
void RemoveCallListener(Isolate*, CallCallback);

// Runs after each draining of the microtask queue.
void AddMicrotasksListener(Isolate*, DataCallback, void* data);
void RemoveMicrotasksListener(Isolate*, DataCallback, void* data);

void AddGcListeners(Isolate*, GcCallback before, GcCallback after, void* data);
void RemoveGcListeners(Isolate*, GcCallback before, GcCallback after, void* data);

// From any thread. The callback runs on the isolate's thread, however much later, and cannot be
// withdrawn, so it is given no data that could have been freed by then.
void RequestInterrupt(Isolate*, DataCallback);

// These are for use inside an interrupt, and run no JavaScript.
Capture CaptureStack(Isolate*, napi_env);
double ExecutionAsyncId(Isolate*);
void EnqueueMicrotask(Isolate*, void (*callback)(void*));

}  // namespace loopscope::engine
