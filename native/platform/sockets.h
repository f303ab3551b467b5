// What the kernel knows of a TCP socket. Only Linux tells, by calls that Node makes too.
#pragma once

#include <optional>

namespace loopscope::platform {

// Milliseconds since data last came, or else since the connection was made. It counts in kernel
// ticks.
std::optional<double> TimeSinceData(int fd);

bool HasUnreadData(int fd);

// From now on, the kernel notes when each packet comes. That is one reading of its clock for every
// packet on the machine.
void StampPackets();

// Milliseconds since the first unread byte came, if that was after StampPackets. The kernel joins
// small packets, and keeps the stamp of the last. The socket must have unread data, or this would
// take its pending error.
std::optional<double> AgeOfOldestData(int fd);

// Zeros where they are not known.
struct AcceptQueue {
  double length = 0;
  double limit = 0;
};

AcceptQueue AcceptQueueOf(int listener);

}  // namespace loopscope::platform
