#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace loopscope::platform {

// A process that any thread can start without the host's loop, and that Node knows nothing of.
// It is in a session of its own, so signals from the host's terminal do not reach it.
class ChildProcess {
 public:
  struct Ending {
    int code, signal;
  };

  // The child gets `files` as its descriptors from 3 on. Its standard streams, and any of those
  // that is negative, are the null device. Null on failure, with a libuv error code in `error`.
  // On Windows, that code may instead come later, as the exit code.
  static std::unique_ptr<ChildProcess> Start(const std::vector<std::string>& command,
                                             const std::vector<std::string>& environment,
                                             const std::vector<int>& files, int& error);
  virtual ~ChildProcess() = default;

  // Empty while it runs.
  virtual std::optional<Ending> Poll() = 0;
  // Sends SIGURG, which a process ignores until it listens for it. On Windows, the child's
  // standard input is a pipe, which gets a byte instead.
  virtual void Wake() = 0;
};

// Has `callback` run in a signal handler at the next SIGTERM, before the handler that is there now.
// A listener that the program adds takes the place of both.
void BeforeTermination(void (*callback)());

}  // namespace loopscope::platform
