#pragma once

#include <deque>
#include <memory>
#include <string>

#include "platform/platform.h"

namespace loopscope {

// Writes lines to a descriptor that the host shares, from a thread that exists only while there are
// any. A pipe that nobody reads holds up that thread alone. Any thread may call.
class LogSink : public std::enable_shared_from_this<LogSink> {
 public:
  // One for each descriptor and file in use. Null if the descriptor is not open.
  static std::shared_ptr<LogSink> For(int fd);

  // Null unless that sink is still held somewhere. Its id is how another thread gets it.
  static std::shared_ptr<LogSink> WithId(double id);

  LogSink(int fd, double id) : file_(fd, platform::File::kBorrowed), id_(id) {}

  double id() const { return id_; }

  // Returns false, and drops the line, if too many are waiting.
  bool Write(std::string line);
  // Waits at most `ms` for the lines so far.
  void Flush(double ms);

 private:
  void WriteAll();

  platform::File file_;
  double id_;
  platform::Mutex mutex_;
  platform::Condition emptied_;
  std::deque<std::string> lines_;
  size_t bytes_ = 0;
  bool writing_ = false;
};

}  // namespace loopscope
