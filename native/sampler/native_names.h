#pragma once

#include <map>

#include "sampler/sample.h"
#include "v8/stack_walker.h"

namespace loopscope {

// Turns the addresses of native frames into names. It is for one thread at a time.
class NativeNames {
 public:
  // Each function comes once, however often it recurs. Those outside the event loop are left out.
  NativeStack Name(const RawNativeStack& raw);

 private:
  struct Known {
    uintptr_t start;
    std::shared_ptr<const NativeFrame> frame;  // Null if nothing is known of it.
  };

  const Known& Know(uintptr_t address);

  std::map<uintptr_t, Known> by_end_;
};

}  // namespace loopscope
