#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <string>

#include "platform/platform.h"

namespace loopscope {

// Writes lines to a descriptor that the host shares, between the host's own lines, from a thread
// that exists only while there are any. A pipe that nobody reads holds up that thread alone. Any
// thread may call.
class LogSink : public std::enable_shared_from_this<LogSink> {
 public:
  // One for each descriptor and file in use. Null if the descriptor is not open.
  static std::shared_ptr<LogSink> For(int fd);

  explicit LogSink(int fd) : file_(fd, platform::File::kBorrowed) {}

  // Negative once the host has closed it.
  int fd() const { return file_.SameAs(file_) ? file_.fd() : -1; }

  // Returns false, and drops the line, if too many are waiting.
  bool Write(std::string line);
  // For a process that is about to end, and so will never finish a line that it has begun.
  // Waits at most `ms` for the lines so far.
  void Flush(double ms);
  // The same without waiting, and safe in a signal handler. Returns whether all are written.
  bool Hurry();

 private:
  void WriteAll();
  bool WaitForLineEnd();

  platform::File file_;
  platform::Mutex mutex_;
  platform::Condition emptied_;
  std::deque<std::string> lines_;
  size_t bytes_ = 0;
  std::atomic<bool> writing_{false};
  std::atomic<bool> hurries_{false};
};

}  // namespace loopscope
