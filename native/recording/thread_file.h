// One thread's part of a recording, which is all that passes between it and a collector:
//
//   start record | Counters | Cursors | log lines | ring of events | records
//
// All but the records is mapped. The thread holds the file's lock for as long as it lives.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>

#include "layout.h"
#include "platform/shared_file.h"

namespace loopscope {

class ThreadFile {
 public:
  static constexpr size_t kStartRecordBytes = 4096;

  // Where the ring of events begins. A new file has zeros up to the ring's end, and some to spare.
  static size_t HeadBytes();

  // Null if it cannot be opened, or is too short.
  static std::shared_ptr<ThreadFile> Open(const std::string& path, size_t ring_rows);

  ThreadFile(std::shared_ptr<platform::SharedFile> file, std::shared_ptr<void> memory,
             size_t mapped_bytes);

  platform::SharedFile& file() const { return *file_; }
  const std::shared_ptr<void>& memory() const { return memory_; }
  size_t mapped_bytes() const { return mapped_bytes_; }
  Counters& counters() const;

  // Records go from the thread to the collector. One that does not fit is counted as lost.
  void Write(std::string record, bool is_stall = false);
  void CountLost(bool is_stall) const;
  std::string TakeRecords();
  // For a reader that is not the collector. Empty if a collector takes them meanwhile.
  std::string PeekRecords() const;
  // For a reader beside the collector: all since its last call, and at first all that are still in
  // the file. The thread overwrites none while such calls come. If it has, a record says so.
  std::string FollowRecords();
  bool HasRecords() const;

  // Log lines go the other way, since only the process knows when its log is between two lines.
  bool SendLine(std::string_view line);
  // The oldest, with its line break. Empty if there is none.
  std::string PeekLine() const;
  void DropLine(size_t bytes);
  bool HasLines() const;

 private:
  struct Head;

  std::string ReadRecords(uint64_t from, uint64_t to) const;
  Head& head() const { return *static_cast<Head*>(memory_.get()); }

  std::shared_ptr<platform::SharedFile> file_;
  std::shared_ptr<void> memory_;
  size_t mapped_bytes_;
  platform::Mutex writing_;
  std::optional<uint64_t> followed_;
};

}  // namespace loopscope
