#pragma once

#include <memory>

#include "recording/supervisor.h"
#include "recording/thread_file.h"

namespace loopscope {

// A collector writes the history, so one is called for when there is something to add to it.
struct HistorySettings {
  std::string folder;
  // It has every start and end of a thread. One that is not kept goes at a clean exit.
  bool is_kept;
  double after_busy;          // This much busy time is worth a collector.
  bool may_have_predecessor;  // A collector then logs how that ended.
};

// Only under `register`, where a collector runs on demand and the threads clear up after
// themselves.
struct GroupSettings {
  std::string state_file;
  std::vector<std::string> folders;
  bool always_collects;
  // Only for the first thread of a process.
  std::optional<SupervisorSettings> supervisor;
  std::optional<HistorySettings> history;
};

// Writes a thread's records to its file, and lets a collector know when they call for a log line.
class Recorder {
 public:
  enum Kind { kStall, kHang, kOther };

  // Null if the group's file cannot be had.
  static std::shared_ptr<Recorder> Create(std::shared_ptr<ThreadFile> thread,
                                          std::optional<GroupSettings> group);

  explicit Recorder(std::shared_ptr<ThreadFile> thread) : thread_(std::move(thread)) {}

  // Any thread.
  void Write(std::string record, Kind kind);
  void CountLost(Kind kind) { thread_->CountLost(kind == kStall); }
  // Has a collector come for the records so far.
  void Request();
  // Whether a collector can still find the thread. The folder may be removed, or the user changed.
  bool IsReachable() const;

  // The watchdog's thread. Returns false once the thread can no longer be found.
  bool Tend(double now);
  // Whether lines are on their way to the log, for which Tend must come often.
  bool HasWork() const { return supervisor_ && (supervisor_->HasWork() || thread_->HasLines()); }

  // The loop's thread. The process may be about to end.
  void Flush();
  // After the last record. A thread that `lingers` counts as alive until its process is gone.
  void Close(bool lingers);

 private:
  void NotePoolWaits();
  void NoteBusyTime(double now);
  void ClearUp(bool was_reachable);

  const std::shared_ptr<ThreadFile> thread_;
  std::optional<GroupSettings> group_;
  std::shared_ptr<platform::SharedFile> state_file_;
  std::shared_ptr<GroupState> state_;
  std::shared_ptr<Supervisor> supervisor_;
  std::atomic<int32_t> last_request_{0};
  bool is_root_ = false;

  // The watchdog's thread only.
  double next_check_ = 0;
  double next_container_reading_ = 0;
  struct {
    double time, busy_time;
  } history_request_{};
  double pool_work_before_[kPoolWorkCount] = {};
};

}  // namespace loopscope
