// The memory and CPU time that a recording shows beside the loop.
#pragma once

#include "hooks/hooks.h"

namespace loopscope {

// In bytes.
struct FullHeap {
  double used, limit;
  double before;  // What was in use before the last stretch.
};

// V8 tells the size of a heap only on its own thread. So it is asked when that thread is running
// anyway: at a collection, which also covers a callback that never returns, and between stretches.
class HeapGauge {
 public:
  explicit HeapGauge(Hooks& hooks) : hooks_(hooks) {
    Read();
    first_limit_ = latest_.limit;
  }

  void Read();
  void ReadIfDue(double now) {
    if (now >= next_reading_) Read();
  }
  void AfterMajorCollection();

  // Whether the heap has reached its limit since the last call. Node raises a worker's limit then,
  // to let it end.
  bool TakeRaisedLimit() {
    if (!std::exchange(may_be_full_, false)) return false;
    Read();
    return latest_.limit > first_limit_;
  }
  // From the readings so far, since a heap that is full may be in no state to answer.
  FullHeap Describe() const;

 private:
  Hooks& hooks_;
  v8::HeapSizes latest_{};
  double stretch_ = kWaiting;  // Of the latest reading.
  double before_stretch_ = 0;
  double first_limit_ = 0;
  bool may_be_full_ = false;
  double next_reading_ = 0;
};

// Reads the process's figures, unless they are fresh. From one thread at a time.
void ReadProcessUsage(Usage& usage, double now);
// Returns how many milliseconds should pass before the next reading.
double ReadContainerUsage(Usage& usage);

}  // namespace loopscope
