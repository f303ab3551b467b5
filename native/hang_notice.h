#pragma once

#include <atomic>
#include <memory>

#include "engine.h"
#include "layout.h"

namespace loopscope {

struct Hang {
  double thread_id;
  double start;
  double duration;
  double iteration;
  Phase phase;
  bool starvation;
  const engine::Stack* stack;  // Null inside a native call.
};

// Where one monitor wants its hang notices.
class HangOutlet {
 public:
  HangOutlet(double after, int fd) : after_(after), fd_(fd) {}

  double after() const { return after_; }
  bool SameAs(const HangOutlet& other) const { return after_ == other.after_ && fd_ == other.fd_; }
  bool HasReported(double stretch_start) const { return reported_at_ >= stretch_start; }

  // Never blocks. A notice is dropped while the one before it is stuck in a full pipe.
  void Report(const Hang& hang);

 private:
  double after_;
  int fd_;
  double reported_at_ = -1;
  std::shared_ptr<std::atomic<bool>> writing_ = std::make_shared<std::atomic<bool>>(false);
};

}  // namespace loopscope
