// The memory and CPU time that a recording shows beside the loop.
#pragma once

#include "hooks/hooks.h"

namespace loopscope {

// V8 tells the size of a heap only on its own thread. So it is asked when that thread is running
// anyway: at a collection, which also covers a callback that never returns, and between stretches.
class HeapGauge {
 public:
  explicit HeapGauge(Hooks& hooks) : hooks_(hooks) { Read(); }

  void Read();
  void ReadIfDue(double now) {
    if (now >= next_reading_) Read();
  }

 private:
  Hooks& hooks_;
  double next_reading_ = 0;
};

// Reads the process's figures, unless they are fresh. From one thread at a time.
void ReadProcessUsage(Usage& usage, double now);

}  // namespace loopscope
