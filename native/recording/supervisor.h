#pragma once

#include <memory>
#include <optional>

#include "platform/child_process.h"
#include "recording/log_sink.h"
#include "recording/thread_file.h"

namespace loopscope {

// The file that all processes of an application share. lib/collector/main.ts has the other end.
// The process that holds its lock is the leader, which starts the collector.
struct GroupState {
  std::atomic<int32_t> requests;      // A thread adds one when it has something to be logged.
  std::atomic<int32_t> served;        // The collector has dealt with this many.
  std::atomic<int32_t> holds_counts;  // It has counted stalls that no line has told of yet.
  // Of the application's first process. One that is killed stays kUnsaved.
  enum Ending : int32_t { kUnsaved, kFailed, kClean };
  std::atomic<Ending> root_ending;
};

struct SupervisorSettings {
  std::shared_ptr<LogSink> log;
  // The thread file of the ancestor whose log this process uses while that lives. Or else empty.
  std::string root_file;
  bool always_collects;         // Otherwise a collector runs only while there is something to log.
  bool flushes_at_termination;  // Only a main thread may take a signal's handler.
  std::vector<std::string> command;
  std::vector<std::string> environment;
  // The collector's code, held open since the start because a deployment may remove it.
  std::vector<std::shared_ptr<platform::SharedFile>> code;
};

// What a process under `register` does for the collector, off its loop: it starts one when there
// is work, starts it again if it fails, and writes its lines to the log. Any thread may call.
class Supervisor {
 public:
  Supervisor(std::shared_ptr<ThreadFile> thread, std::shared_ptr<platform::SharedFile> group,
             std::shared_ptr<GroupState> state, SupervisorSettings settings);

  // Has a SIGTERM that will end the process first let the collector write what it holds back.
  static void FlushAtTermination(std::shared_ptr<Supervisor> supervisor);

  bool HasWork() const { return HasRequests() || state_->holds_counts; }
  void Tend();
  // Waits, within a limit, until all that there is to say of this process is in the log.
  void Flush();
  // The thread has written its last record.
  void Close();

 private:
  bool HasRequests() const { return state_->requests - state_->served > 0; }
  bool OwnsLog() const;
  // If not, the thread is about to move to a recording that a collector can find.
  bool IsReachable() const;
  void RelayLines();
  void Lead(double now);
  void StartCollector(double now);
  void NoteFailure(const std::string& problem, double now);
  int32_t RequestFlush();
  template <typename Done>
  void TendUntil(double deadline, Done done);

  const std::shared_ptr<ThreadFile> thread_;
  const std::shared_ptr<platform::SharedFile> group_;
  const std::shared_ptr<GroupState> state_;
  const SupervisorSettings settings_;

  platform::Mutex mutex_;
  bool leads_ = false;
  bool closing_ = false;
  std::atomic<bool> closed_{false};
  std::unique_ptr<platform::ChildProcess> collector_;
  int32_t woken_for_ = 0;
  double next_election_ = 0;
  double started_at_ = 0;
  double next_start_ = 0;
  double backoff_ = 0;
  bool has_warned_ = false;
};

}  // namespace loopscope
