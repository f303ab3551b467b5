#include "recording/thread_file.h"

#include <utility>

namespace loopscope {
namespace {

// What a collector that is slow, or gone, can cost. A thread's short last record still fits.
constexpr uint64_t kMostUnreadBytes = 8 << 20;
constexpr size_t kShortRecordBytes = 128;
// Once it has been read, a file that has grown past this is cut back to it.
constexpr uint64_t kKeptRecordBytes = 256 << 10;
constexpr uint64_t kFollowedForNs = 5'000'000'000;
constexpr size_t kLineBytes = 64 << 10;

}  // namespace

// The cursors count bytes, and only grow. Each has one writer.
struct ThreadFile::Head {
  char start_record[kStartRecordBytes];
  Counters counters;
  std::atomic<uint64_t> records_written, records_read;
  std::atomic<uint64_t> records_start;   // The count of the first byte that is in the file.
  std::atomic<uint64_t> followed_until;  // By uv_hrtime.
  std::atomic<uint64_t> lines_written, lines_read;
  char lines[kLineBytes];
};

size_t ThreadFile::HeadBytes() { return sizeof(Head); }

std::shared_ptr<ThreadFile> ThreadFile::Open(const std::string& path, size_t ring_rows) {
  size_t bytes = sizeof(Head) + ring_rows * sizeof(Row);
  auto file = platform::SharedFile::Open(path, platform::SharedFile::kReadAndWrite);
  std::shared_ptr<void> memory = file ? file->Map(bytes) : nullptr;
  return memory ? std::make_shared<ThreadFile>(file, memory, bytes) : nullptr;
}

ThreadFile::ThreadFile(std::shared_ptr<platform::SharedFile> file, std::shared_ptr<void> memory,
                       size_t mapped_bytes)
    : file_(std::move(file)), memory_(std::move(memory)), mapped_bytes_(mapped_bytes) {}

Counters& ThreadFile::counters() const { return head().counters; }

// A record counts only once it is whole, so a reader never meets half of one.
void ThreadFile::Write(std::string record, bool is_stall) {
  platform::Lock lock(writing_);
  uint64_t written = head().records_written;
  bool is_followed =
      uv_hrtime() < head().followed_until && written - head().records_start < kMostUnreadBytes / 2;
  if (head().records_read == written && !is_followed) {
    if (written - head().records_start > kKeptRecordBytes)
      file_->Truncate(mapped_bytes_ + kKeptRecordBytes);
    head().records_start = written;
  }
  record += '\n';
  uint64_t offset = written - head().records_start;
  uint64_t limit = kMostUnreadBytes + (record.size() <= kShortRecordBytes ? kKeptRecordBytes : 0);
  if (offset + record.size() > limit || !file_->WriteAt(mapped_bytes_ + offset, record))
    return CountLost(is_stall);
  head().records_written = written + record.size();
}

void ThreadFile::CountLost(bool is_stall) const {
  counters().lost_records.Increment();
  if (is_stall) counters().lost_stalls.Increment();
  // The record may have held the only copy of a source map.
  counters().maps_forgotten.Increment();
}

std::string ThreadFile::ReadRecords(uint64_t from, uint64_t to) const {
  if (to <= from) return {};
  return file_->ReadAt(mapped_bytes_ + from - head().records_start,
                       std::min(to - from, 2 * kMostUnreadBytes));
}

std::string ThreadFile::TakeRecords() {
  uint64_t read = head().records_read, written = head().records_written;
  std::string records = ReadRecords(read, written);
  if (written > read) head().records_read = written;
  return records;
}

std::string ThreadFile::PeekRecords() const {
  uint64_t read = head().records_read;
  std::string records = ReadRecords(read, head().records_written);
  return head().records_read == read ? records : std::string();
}

std::string ThreadFile::FollowRecords() {
  head().followed_until = uv_hrtime() + kFollowedForNs;
  uint64_t start = head().records_start, written = head().records_written;
  uint64_t from = std::max(start, followed_.value_or(start));
  std::string records = ReadRecords(from, written);
  // The next call finds what has been overwritten meanwhile.
  if (head().records_start != start) return {};
  bool was_overtaken = std::exchange(followed_, written).value_or(start) < start;
  return was_overtaken ? "{\"type\":\"overtaken\"}\n" + records : records;
}

bool ThreadFile::HasRecords() const { return head().records_read < head().records_written; }

bool ThreadFile::SendLine(std::string_view line) {
  uint64_t written = head().lines_written;
  if (written - head().lines_read + line.size() > kLineBytes) return false;
  for (char byte : line) head().lines[written++ % kLineBytes] = byte;
  head().lines_written = written;
  return true;
}

std::string ThreadFile::PeekLine() const {
  std::string line;
  for (uint64_t at = head().lines_read, end = head().lines_written; at < end; at++) {
    line += head().lines[at % kLineBytes];
    if (line.back() == '\n' || line.size() == kLineBytes) break;
  }
  return line;
}

void ThreadFile::DropLine(size_t bytes) { head().lines_read += bytes; }

bool ThreadFile::HasLines() const { return head().lines_read < head().lines_written; }

}  // namespace loopscope
