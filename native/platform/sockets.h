// What the kernel knows of a TCP socket. Only Linux tells, by two calls that Node makes too.
#pragma once

#include <optional>

namespace loopscope::platform {

// Milliseconds since data last came, or else since the connection was made. It counts in kernel
// ticks.
std::optional<double> TimeSinceData(int fd);

bool HasUnreadData(int fd);

// Zeros where they are not known.
struct AcceptQueue {
  double length = 0;
  double limit = 0;
};

AcceptQueue AcceptQueueOf(int listener);

}  // namespace loopscope::platform
