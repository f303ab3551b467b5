#pragma once

#include <uv.h>

#include <array>
#include <cstdint>
#include <vector>

#include "layout.h"

namespace loopscope {

// Finds the work that the pool's threads are doing now. libuv keeps no list of it, but each thread
// has the address of its request among the first frames of its stack.
class PoolHolders {
 public:
  using Counts = std::array<double, kPoolWorkCount>;

  // The stack pointer at the start of a thread that may be the pool's.
  void AddStack(uintptr_t start);
  // Leaves out the requests of `own_loop`. It reads memory only through the kernel.
  Counts Count(const uv_loop_t* own_loop) const;

 private:
  std::vector<uintptr_t> stacks_;
};

}  // namespace loopscope
