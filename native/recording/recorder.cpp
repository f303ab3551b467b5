#include "recording/recorder.h"

#include <utility>

#include "hooks/thread_pool.h"
#include "hooks/usage.h"
#include "recording/json.h"

namespace loopscope {
namespace {

constexpr double kCheckEveryMs = 250;
constexpr double kLongPoolWaitMs = 1000;
constexpr double kHistoryRequestEveryMs = 1000;
constexpr size_t kStateFileBytes = 64;

}  // namespace

std::shared_ptr<Recorder> Recorder::Create(std::shared_ptr<ThreadFile> thread,
                                           std::optional<GroupSettings> group) {
  auto recorder = std::make_shared<Recorder>(thread);
  if (!group) return recorder;
  auto file = platform::SharedFile::Open(group->state_file, platform::SharedFile::kCreate);
  // Whoever comes first gives the file its length. No field is in this byte.
  if (!file || !file->WriteAt(kStateFileBytes - 1, {"", 1})) return nullptr;
  recorder->state_ = std::static_pointer_cast<GroupState>(file->Map(kStateFileBytes));
  if (!recorder->state_) return nullptr;
  recorder->last_request_ = recorder->state_->served.load();
  if (group->supervisor) {
    recorder->is_root_ = group->supervisor->root_file.empty();
    bool flushes = group->supervisor->flushes_at_termination;
    recorder->supervisor_ = std::make_shared<Supervisor>(
        thread, file, recorder->state_, *std::exchange(group->supervisor, std::nullopt));
    if (flushes) Supervisor::FlushAtTermination(recorder->supervisor_);
  }
  recorder->state_file_ = std::move(file);
  if (recorder->is_root_) recorder->state_->root_ending = GroupState::kUnsaved;
  // A collector that was killed with an earlier process can have left its flag, which only another
  // collector clears.
  const std::optional<HistorySettings>& history = group->history;
  if (recorder->state_->holds_counts ||
      (history && (history->is_kept || history->may_have_predecessor)))
    recorder->Request();
  recorder->group_ = std::move(group);
  return recorder;
}

void Recorder::Write(std::string record, Kind kind) {
  thread_->Write(std::move(record), kind == kStall);
  if (kind != kOther) Request();
}

void Recorder::Request() {
  if (state_) last_request_ = ++state_->requests;
}

bool Recorder::IsReachable() const {
  return !group_ || (thread_->file().IsReachable() && state_file_->IsReachable());
}

bool Recorder::Tend(double now) {
  thread_->counters().last_seen.Set(now);
  ReadProcessUsage(thread_->counters().usage, now);
  if (now >= next_container_reading_)
    next_container_reading_ = now + ReadContainerUsage(thread_->counters().usage);
  bool is_due = now >= next_check_;
  if (is_due) next_check_ = now + kCheckEveryMs;
  if (is_due) thread_pool::CountRest();
  if (is_due && group_ && group_->history && !group_->always_collects) NoteBusyTime(now);
  if (supervisor_ && (is_due || HasWork())) {
    // All threads share the pool, so the first speaks for it.
    if (is_due) NotePoolWaits();
    supervisor_->Tend();
  }
  return !is_due || IsReachable();
}

void Recorder::NoteBusyTime(double now) {
  double busy = platform::Peek(thread_->counters().busy.sum);
  if (busy - history_request_.busy_time < group_->history->after_busy ||
      now - history_request_.time < kHistoryRequestEveryMs)
    return;
  history_request_ = {now, busy};
  Request();
}

// The record has the work that was seen since nothing last waited.
void Recorder::NotePoolWaits() {
  Counters& counters = thread_->counters();
  double wait = counters.pool_longest_wait.Exchange(0);
  double dns_wait = counters.pool_longest_dns_wait.Exchange(0);
  bool is_long = std::max(wait, dns_wait) >= kLongPoolWaitMs;
  json::List work;
  for (int kind = 0; kind < kPoolWorkCount; kind++) {
    double seen = counters.pool_work[kind].Get();
    work.Add(json::Number(seen - pool_work_before_[kind]));
    if (!is_long && wait < kCheckEveryMs / 2) pool_work_before_[kind] = seen;
  }
  if (!is_long) return;
  json::Object record;
  record.Set("type", json::Word("pool")).Set("wait", wait).Set("dnsWait", dns_wait);
  thread_->Write(record.Set("work", work.End()).End());
  Request();
}

void Recorder::Flush() {
  if (supervisor_) supervisor_->Flush();
}

// A collector that has the file open can still read it.
void Recorder::Close(bool lingers) {
  if (!group_) return lingers ? void() : thread_->file().Unlock();
  if (group_->history && group_->history->is_kept) Request();
  if (supervisor_) supervisor_->Close();
  bool is_reachable = IsReachable();
  bool has_failed = thread_->counters().exit_code != 0;
  // Until a collector has read it, the file is all that a history has of the failure.
  bool is_unsaved = group_->history && has_failed && thread_->HasRecords();
  if (is_root_ && is_reachable && !is_unsaved)
    state_->root_ending = has_failed ? GroupState::kFailed : GroupState::kClean;
  bool is_wanted = is_unsaved || group_->always_collects || last_request_ - state_->served > 0;
  if (!is_wanted || !is_reachable) platform::Remove(thread_->file().path());
  thread_->file().Unlock();
  ClearUp(is_reachable);
}

// The last thread of an application removes its folders.
void Recorder::ClearUp(bool was_reachable) {
  const std::optional<HistorySettings>& history = group_->history;
  GroupState::Ending ending = state_->root_ending;
  bool has_unsaved_root = history && ending == GroupState::kUnsaved && !group_->always_collects;
  if (has_unsaved_root && was_reachable) return;
  for (const std::string& folder : group_->folders) platform::RemoveIfUnused(folder);
  bool was_last = was_reachable && !state_file_->IsReachable();
  if (was_last && history && !history->is_kept && ending == GroupState::kClean)
    platform::RemoveIfUnused(history->folder);
}

}  // namespace loopscope
