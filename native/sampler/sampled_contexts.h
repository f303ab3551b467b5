#pragma once

#include <napi.h>

#include <vector>

#include "layout.h"
#include "sampler/ring.h"
#include "v8/v8_heap.h"

namespace loopscope {

// The AsyncLocalStorage stores that were current at each sample, where V8 holds them. A sample can
// only note an address, so the loop's thread makes references of those before any collection.
class SampledContexts {
 public:
  enum Writer { kLoopThread, kWatchdogThread };

  SampledContexts(napi_env env, uintptr_t field, Counters& counters);
  ~SampledContexts() { Clear(); }

  v8::Tagged Current() const;
  // `collections` is how many had begun or ended when `stores` was read.
  void Note(Writer writer, double serial, v8::Tagged stores, uint32_t collections);

  // The loop's thread only.
  void Keep(uint32_t collections);
  // Each sample's serial number, and its Map from storage to store or undefined, in turn.
  Napi::Array Take();

 private:
  struct Noted {
    double serial;
    v8::Tagged stores;
    uint32_t collections;
  };
  struct Kept {
    double serial;
    napi_ref stores;
  };

  void Clear();

  napi_env env_;
  uintptr_t field_;
  Counters& counters_;
  const v8::Tagged undefined_;
  Ring<Noted, 1024> noted_[2];
  std::vector<Kept> kept_;
};

}  // namespace loopscope
