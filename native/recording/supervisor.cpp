#include "recording/supervisor.h"

#include <utility>

#include "recording/notices.h"

namespace loopscope {
namespace {

using platform::Lock;

constexpr double kElectionEveryMs = 100;
// Enough to read a large source map for a last stall.
constexpr double kCollectorTimeoutMs = 2000;
constexpr double kLogTimeoutMs = 200;
// The watchdog may be asleep for the first 400.
constexpr double kTerminationTimeoutMs = 900;
// A collector that fails is started again at once, and later each time that it fails soon after.
constexpr double kFirstBackoffMs = 1000;
constexpr double kLongestBackoffMs = 300'000;
constexpr double kHealthyAfterMs = 60'000;
// One that has nothing to do stays for longer than this.
constexpr double kShortestLifeMs = 5000;
// Node aborts or hangs if it cannot start one of them.
constexpr int kCollectorThreads = 6;
// The collector has logged why it failed.
constexpr int kExplainedExitCode = 70;

double Now() { return static_cast<double>(uv_hrtime()) / 1e6; }

// Never freed, since a signal handler may be using it.
std::atomic<std::shared_ptr<Supervisor>*> flushed_at_termination{nullptr};

}  // namespace

Supervisor::Supervisor(std::shared_ptr<ThreadFile> thread,
                       std::shared_ptr<platform::SharedFile> group,
                       std::shared_ptr<GroupState> state, SupervisorSettings settings)
    : thread_(std::move(thread)),
      group_(std::move(group)),
      state_(std::move(state)),
      settings_(std::move(settings)) {}

// The handler may have stopped the thread anywhere, so it takes no lock: the watchdog does the
// work.
void Supervisor::FlushAtTermination(std::shared_ptr<Supervisor> supervisor) {
  flushed_at_termination = new std::shared_ptr(std::move(supervisor));
  platform::BeforeTermination([] {
    Supervisor& self = **flushed_at_termination.load();
    if (self.closed_) return;
    self.thread_->counters().sigterm_at.Set(Now());
    if (!self.HasWork()) return;
    int32_t request = self.RequestFlush();
    for (double deadline = Now() + kTerminationTimeoutMs; Now() < deadline; uv_sleep(1)) {
      bool is_relayed = self.state_->served - request >= 0 && !self.thread_->HasLines();
      if ((!self.settings_.log || self.settings_.log->Hurry()) && is_relayed) return;
    }
  });
}

int32_t Supervisor::RequestFlush() {
  thread_->counters().flushes.Increment();
  return ++state_->requests;
}

bool Supervisor::OwnsLog() const {
  return settings_.root_file.empty() || !platform::IsLocked(settings_.root_file);
}

bool Supervisor::IsReachable() const {
  return thread_->file().IsReachable() && group_->IsReachable();
}

void Supervisor::Tend() {
  Lock lock(mutex_);
  if (closed_) return;
  RelayLines();
  double now = Now();
  if (!leads_ && now >= next_election_ && (settings_.always_collects || HasRequests())) {
    next_election_ = now + kElectionEveryMs;
    // A collector has its leader's log, and a child's stderr may be data to its parent.
    leads_ = OwnsLog() && group_->TryLock();
  }
  if (leads_) Lead(now);
}

// A line that the log has no room for stays, so the collector learns of it and counts the rest.
void Supervisor::RelayLines() {
  for (std::string line; !(line = thread_->PeekLine()).empty(); thread_->DropLine(line.size())) {
    if (settings_.log && !settings_.log->Write(line)) return;
  }
}

void Supervisor::Lead(double now) {
  if (auto ending = collector_ ? collector_->Poll() : std::nullopt) {
    collector_ = nullptr;
    state_->holds_counts = 0;
    has_warned_ |= ending->code == kExplainedExitCode;
    if (ending->signal != 0) {
      NoteFailure("it was killed by signal " + json::Number(ending->signal), now);
    } else if (ending->code != 0 ||
               (now - started_at_ < kShortestLifeMs && !closing_ && IsReachable())) {
      NoteFailure("it ended with exit code " + json::Number(ending->code), now);
    }
  }
  // A collector that has read the thread's last record has logged all. Another would not know of
  // the end, and the process would wait for it in vain.
  bool is_all_read = closing_ && !thread_->HasRecords();
  if (collector_) {
    if (std::exchange(woken_for_, state_->requests) != woken_for_) collector_->Wake();
  } else if (now >= next_start_ && !is_all_read &&
             (HasRequests() || (settings_.always_collects && !closing_))) {
    StartCollector(now);
  }
}

void Supervisor::StartCollector(double now) {
  if (!IsReachable()) return;
  started_at_ = now;
  if (!platform::HasRoomForTasks(kCollectorThreads))
    return NoteFailure("the limit on processes leaves no room for it", now);
  std::vector<int> files{settings_.log ? settings_.log->fd() : -1};
  for (const auto& file : settings_.code) files.push_back(file->fd());
  if (std::any_of(files.begin() + 1, files.end(), [](int fd) { return fd < 0; }))
    return NoteFailure("the program has closed the descriptors of its code", now);
  int error = 0;
  collector_ =
      platform::ChildProcess::Start(settings_.command, settings_.environment, files, error);
  if (!collector_) NoteFailure(std::string("it could not be started: ") + uv_strerror(error), now);
}

void Supervisor::NoteFailure(const std::string& problem, double now) {
  if (now - started_at_ > kHealthyAfterMs) backoff_ = 0;
  next_start_ = now + backoff_;
  backoff_ = std::clamp(2 * backoff_, kFirstBackoffMs, kLongestBackoffMs);
  if (std::exchange(has_warned_, true) || !settings_.log) return;
  settings_.log->Write(WarningNotice(
      "Stalls are not logged and /metrics is not served until the collector runs again: " +
      problem));
}

// It gives up early if no collector is going to run.
template <typename Done>
void Supervisor::TendUntil(double deadline, Done done) {
  for (; Now() < deadline; uv_sleep(1)) {
    Tend();
    Lock lock(mutex_);
    if (done() || (leads_ && !collector_)) return;
  }
}

// While the root lives, it sees to the lines of its descendants.
void Supervisor::Flush() {
  if (HasWork() && OwnsLog() && IsReachable()) {
    int32_t request = RequestFlush();
    TendUntil(Now() + kCollectorTimeoutMs, [&] { return state_->served - request >= 0; });
  }
  Lock lock(mutex_);
  RelayLines();
  if (settings_.log) settings_.log->Flush(kLogTimeoutMs);
}

// A collector ends with its leader, which waits for that so as to leave no process behind.
void Supervisor::Close() {
  double deadline = Now() + kCollectorTimeoutMs;
  {
    Lock lock(mutex_);
    closing_ = true;
  }
  // First, or the collector could end with the request unserved, and another would be started.
  Flush();
  {
    Lock lock(mutex_);
    if (collector_) collector_->Wake();
  }
  TendUntil(deadline, [&] { return !collector_; });
  Lock lock(mutex_);
  RelayLines();
  if (settings_.log) settings_.log->Flush(kLogTimeoutMs);
  closed_ = true;
  if (leads_) group_->Unlock();
}

}  // namespace loopscope
