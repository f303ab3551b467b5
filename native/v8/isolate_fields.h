// V8 exports no layout of its Isolate, so the two fields that the sampler reads are searched for.
#pragma once

#include <node_api.h>

#include <optional>

#include "v8/source_positions.h"

namespace loopscope {

struct ReadableIsolate {
  IsolateMap map;
  PositionTables tables;
};

// Null unless a stack read from memory equals V8's own, which also proves the layout of an unknown
// version. Call it from a function that JavaScript has called.
std::optional<ReadableIsolate> ProveStacks(v8::Isolate* isolate, napi_env env);

// The address of the field that holds AsyncLocalStorage's stores, or 0 where they are kept
// elsewhere. Call it from JavaScript that runs with a store.
uintptr_t FindContextField(v8::Isolate* isolate);

}  // namespace loopscope
