#include "probe.h"

#include "hooks/thread_pool.h"
#include "platform/symbols.h"

namespace loopscope {
namespace {

constexpr double kUpkeepEveryMs = 5;
constexpr double kMostSamplesWaiting = 32;
// A host can lose an idle process's CPU for less than this without having stopped it.
constexpr double kShortestSuspendedWaitMs = 500;
// Looking for the pool's work passes every handle, and is given a thousandth of the time.
constexpr double kPoolCheckMsPerHandle = 0.02;

}  // namespace

void Probe::Start(Napi::Float64Array counters, Phase phase, Napi::Function deliver) {
  counters_ = Napi::Persistent(counters.As<Napi::Object>());
  deliver_ = Napi::Persistent(deliver);
  hooks_.Start(reinterpret_cast<Counters*>(counters.Data()), phase);
  samples_delivered_ = 0;
  exited_at_.reset();
  if (hooks_.isolate() == nullptr) return;

  gc_.emplace(hooks_);
  WatchPool();
}

// The pool may be probed only while something will stop that at exit.
void Probe::WatchPool() {
  if (!std::exchange(hears_of_exit_, true)) {
    Napi::HandleScope scope(env_);
    v8::AtExit(hooks_.isolate(),
               [](void*) { ForEachOnThread([](Probe& probe) { probe.OnExit(); }); });
  }
  thread_pool::Join(hooks_.writer().counters(), hooks_.clock(), hooks_.loop());
  hooks_.SetWatchesRequests(true);
}

// Node also announces an exit when the process sends itself a signal, which it may well survive.
void Probe::OnExit() {
  hears_of_exit_ = false;
  if (exited_at_ || !hooks_.running()) return Stop();
  thread_pool::Leave(hooks_.writer().counters());
  FlushStream();
  if (recorder_) recorder_->Flush();
  hooks_.RequestUpkeep();
}

void Probe::Stop() {
  if (!hooks_.running()) return;
  Napi::HandleScope scope(env_);
  thread_pool::Leave(hooks_.writer().counters());
  CloseStream();
  Configure({});
  gc_.reset();
  hooks_.SetWatchesRequests(false);
  hooks_.Stop();
  stalls_.clear();
  counters_.Reset();
  deliver_.Reset();
}

void Probe::Configure(ProbeSettings settings) {
  stall_threshold_ = settings.stall_threshold;
  deliver_rows_ = settings.deliver_rows;
  tracks_contexts_ = settings.watchdog && settings.watchdog->sampler.tracks_contexts;
  SetRing(settings.ring, settings.phase_rows, settings.timer_rows);
  if (settings.watchdog && settings.reads_memory && hooks_.isolate() != nullptr &&
      !std::exchange(stacks_tried_, true)) {
    readable_ = ProveStacks(hooks_.isolate(), env_);
    if (readable_) hooks_.callbacks().SetExitFrameField(readable_->map.exit_frame_field);
  }
  hooks_.SetTimesCallbacks(settings.watchdog.has_value());
  hooks_.RequestUpkeep();
  if (!settings.watchdog) {
    if (gc_) gc_->Watch(nullptr, nullptr);
    return watchdog_.reset();
  }

  if (watchdog_) return watchdog_->Configure(std::move(*settings.watchdog));
  watchdog_ = std::make_unique<Watchdog>(env_, hooks_, readable_, std::move(*settings.watchdog));
  if (gc_) gc_->Watch(&watchdog_->causes(), watchdog_->sampler());
  if (gc_) watchdog_->blocks().SetGcTimer(&*gc_);
}

bool Probe::FindContextField() {
  if (!watchdog_ || !watchdog_->sampler()) return false;
  uintptr_t field = loopscope::FindContextField(hooks_.isolate());
  if (field != 0) watchdog_->sampler()->SetContextField(field);
  return field != 0;
}

void Probe::SetRing(Napi::Value ring, bool phase_rows, bool timer_rows) {
  if (ring.IsEmpty() || !ring.IsTypedArray()) {
    hooks_.writer().SetRing(nullptr, 0);
    ring_.Reset();
  } else {
    auto rows = ring.As<Napi::Float64Array>();
    hooks_.writer().SetRing(reinterpret_cast<Row*>(rows.Data()), rows.ByteLength() / sizeof(Row));
    ring_ = Napi::Persistent(ring.As<Napi::Object>());
  }
  hooks_.writer().SetRowKinds(phase_rows, timer_rows);
}

void Probe::OpenStream(std::shared_ptr<Recorder> recorder, StreamSettings settings,
                       Napi::Function on_cut_off) {
  settings.counters = &hooks_.writer().counters();
  settings.ring = hooks_.writer().rows();
  settings.ring_rows = hooks_.writer().capacity();
  stream_threshold_ = settings.threshold;
  on_cut_off_ = Napi::Persistent(on_cut_off);
  recorder_ = recorder;
  if (gc_) gc_->SetHeapGauge(&heap_.emplace(hooks_));
  watchdog_->OpenStream(std::move(recorder), settings);
  platform::ReleaseExportTables();
  if (!heap_) return;
  v8::BeforeOutOfHeap(hooks_.isolate(), [](const char* reason) {
    ForEachOnThread([&](Probe& probe) { probe.OnFullHeap(reason); });
  });
}

// The process ends when this returns. Nothing here may allocate on V8's heap.
void Probe::OnFullHeap(const char* reason) {
  if (!heap_) return;
  gc_->AbandonPause();
  Sampler* sampler = watchdog_->sampler();
  if (std::optional<Labelled> work = sampler ? sampler->TakeLast() : std::nullopt)
    watchdog_->store().Label(work->first_serial, work->last_serial, work->context);
  WriteOutOfHeap(reason);
  recorder_->Flush();
}

// Node terminates a worker whose heap is full, and tells only its parent why.
void Probe::CheckWorkerHeap() {
  if (!heap_ || exited_at_ || !heap_->TakeRaisedLimit()) return;
  // A heap snapshot raises the limit too. This call fails only if the thread is being terminated.
  Napi::HandleScope scope(env_);
  bool has;
  if (napi_has_element(env_, counters_.Value(), 0, &has) != napi_ok)
    WriteOutOfHeap("Worker terminated due to reaching memory limit");
}

void Probe::WriteOutOfHeap(const char* reason) {
  hooks_.Unpark();
  RawStall facts = MeasureStretch(hooks_.Sync());
  FullHeap heap = heap_->Describe();
  StopReadingHeap();
  facts.blocks.clear();
  facts.unfinished = true;
  facts.out_of_heap =
      json::Object()
          .Set("used", heap.used)
          .Set("limit", heap.limit)
          .Set("before", heap.before)
          .Set("reason", json::Quote(std::u16string(reason, reason + std::strlen(reason))))
          .End();
  FlushStream();
  watchdog_->store().WriteUnfinished(facts);
}

void Probe::StopReadingHeap() {
  if (gc_) gc_->SetHeapGauge(nullptr);
  heap_.reset();
}

void Probe::FlushStream() {
  if (!recorder_) return;
  double now = hooks_.Sync();
  watchdog_->store().Collect(hooks_.writer().stretch_start(), now);
}

// A stall that is still going on is cut short here, as when a worker is terminated.
void Probe::CloseStream() {
  census_.Cancel();
  if (!recorder_) return;
  CheckWorkerHeap();
  double now = hooks_.Sync(), start = hooks_.writer().stretch_start();
  if (!exited_at_ && start >= 0 && now - start >= stream_threshold_) {
    RawStall facts = MeasureStretch(now);
    facts.unfinished = true;
    auto stall = std::make_shared<Stall>(facts);
    stall->for_stream = true;
    watchdog_->store().Add(std::move(stall));
  }
  for (const auto& stall : stalls_) stall->held = false;
  on_cut_off_.Reset();
  StopReadingHeap();
  size_t handles = 0;
  bool has_pool_work = internals::HasPoolWork(hooks_.loop(), handles);
  watchdog_->store().CloseStream(json::Object()
                                     .Set("type", json::Word("end"))
                                     .Set("time", exited_at_.value_or(now))
                                     .SetFlag("hasPoolWork", has_pool_work)
                                     .End());
  std::exchange(recorder_, nullptr)->Close(has_pool_work && exited_at_);
}

double Probe::OnUpkeep(double now) {
  CounterWriter& writer = hooks_.writer();
  CheckWorkerHeap();
  NoteSuspendedWait();
  // A stall's samples are delivered with it.
  bool has_samples = SamplesAreDue() && !HasStall(now);
  if (has_samples || (deliver_rows_ && writer.unread_rows() > 0 && RowsAreDue(now))) {
    if (writer.phase() != kPrepare) writer.Enter(kPrepare, now);
    now = Deliver();
    if (!hooks_.running()) return now;
  }
  // A stall's listeners get a stretch of their own. It is never a stall, or a slow listener would
  // be called about itself for ever.
  if (HasStall(now)) {
    writer.Enter(kPrepare, now);
    NoteStalls(now);
    writer.EndStretch();
    writer.BeginStretch();
    next_upkeep_ = 0;
    now = Deliver();
    if (!hooks_.running()) return now;
  }
  if (LOOPSCOPE_UNLIKELY(recorder_ && watchdog_->TakeCutOff())) {
    Napi::HandleScope scope(env_);
    Call(on_cut_off_.Value());
    now = hooks_.clock().Now();
    if (!hooks_.running()) return now;
  }
  Upkeep(now);
  return LOOPSCOPE_UNLIKELY(!census_.IsIdleAt(now)) ? TakeCensus(now) : now;
}

double Probe::TakeCensus(double now) {
  Napi::HandleScope scope(env_);
  napi_value take = census_.TakeIfDue(now);
  if (take == nullptr) return now;
  if (hooks_.writer().phase() != kPrepare) hooks_.writer().Enter(kPrepare, now);
  Call(take);
  // It must hear of the very next turn, which may be the last for long.
  if (census_.wakes()) hooks_.RequestUpkeep();
  return hooks_.running() ? ReadClocks() : hooks_.clock().Now();
}

// Last in our own work, or a wait for a CPU in it would be taken from the next stall's CPU time.
double Probe::ReadClocks() {
  double now = hooks_.Sync();
  if (watchdog_) watchdog_->causes().TakeBaseline(now);
  return now;
}

bool Probe::HasStall(double now) {
  return !stalls_.empty() || now - hooks_.writer().stretch_start() >= stall_threshold_;
}

// A store must be described while it still tells of its stretch. Other samples can wait.
bool Probe::SamplesAreDue() {
  const Counters& counters = hooks_.writer().counters();
  double waiting = counters.samples_taken.Get() - samples_delivered_;
  return tracks_contexts_ &&
         waiting >= (counters.has_sampled_store.Get() ? 1 : kMostSamplesWaiting);
}

// Rows are handed over when poll may sleep, so none is held back; otherwise in batches.
bool Probe::RowsAreDue(double now) {
  return !internals::HasIdle(hooks_.loop()) || hooks_.writer().ring_is_filling() ||
         now >= next_upkeep_;
}

void Probe::Upkeep(double now) {
  if (gc_ && !hears_of_exit_) WatchPool();
  if (now >= next_upkeep_) {
    next_upkeep_ = now + std::min(kUpkeepEveryMs, stall_threshold_);
    if (heap_) heap_->ReadIfDue(now);
    thread_pool::NoticeTurn();
    ReadClocks();
  }
  if (gc_ && internals::HasRequests(hooks_.loop())) OnRequests(now);
  hooks_.SetNextUpkeep(deliver_rows_ ? 0 : next_upkeep_);
}

void Probe::OnRequests(double now) {
  if (thread_pool::IsInUse()) return thread_pool::NoticeWork(now - hooks_.writer().stretch_start());
  if (now < next_pool_check_) return;
  size_t handles = 0;
  if (internals::HasPoolWork(hooks_.loop(), handles)) thread_pool::NoticeUse();
  next_pool_check_ = now + static_cast<double>(handles) * kPoolCheckMsPerHandle;
}

double Probe::Deliver() {
  Counters& counters = hooks_.writer().counters();
  counters.has_sampled_store.Set(0);
  samples_delivered_ = counters.samples_taken.Get();
  Napi::HandleScope scope(env_);
  if (!Call(deliver_.Value())) ReleaseStalls();
  return hooks_.clock().Now();
}

// Plain Node-API, whose calls fail only on an exception, or when the thread is being terminated.
bool Probe::Call(napi_value function) {
  if (napi_make_callback(env_, nullptr, function, function, 0, nullptr, nullptr) == napi_ok)
    return true;
  bool threw = false;
  napi_value error;
  napi_is_exception_pending(env_, &threw);
  if (threw && napi_get_and_clear_last_exception(env_, &error) == napi_ok)
    napi_fatal_exception(env_, error);
  return false;
}

// JavaScript has not taken them, so the thread was terminated in the last.
void Probe::ReleaseStalls() {
  if (!stalls_.empty()) stalls_.back()->unfinished = true;
  while (TakeStall()) continue;
}

void Probe::EndStretch(Phase next, bool may_stall) {
  hooks_.Unpark();
  double now = hooks_.Sync();
  CounterWriter& writer = hooks_.writer();
  writer.Enter(next, now);
  exited_at_.reset();
  if (may_stall) NoteStalls(now);
  writer.EndStretch();
  writer.BeginStretch();
  if (!stalls_.empty() || next == kExit) next_upkeep_ = 0;
  Upkeep(now);
  hooks_.RequestUpkeep();
  if (next == kExit) hooks_.ExpectRestart();
}

void Probe::NoteExit() {
  exited_at_ = hooks_.Sync();
  FlushStream();
}

void Probe::NoteStalls(double now) {
  NoteSuspendedWait();
  if (now - hooks_.writer().stretch_start() >= stall_threshold_) Note(MeasureStretch(now));
}

// Nothing ran, but timers and I/O were held up all the same.
void Probe::NoteSuspendedWait() {
  double wait = hooks_.writer().TakeLatestWait(), end = hooks_.writer().stretch_start();
  double shortest = std::max(kShortestSuspendedWaitMs, stall_threshold_);
  if (!watchdog_ || wait < shortest) return;
  RawStall facts;
  facts.duration = watchdog_->causes().SuspendedTime(end - wait, end);
  if (facts.duration < shortest) return;
  facts.start = end - facts.duration;
  facts.iteration = hooks_.writer().counters().iterations.Get();
  facts.phases[kPoll] = facts.times.emplace().suspended = facts.duration;
  facts.earlier_wait = hooks_.writer().counters().wait_time;
  facts.rows_written = hooks_.writer().counters().rows_written.Get();
  Note(facts);
}

void Probe::Note(const RawStall& facts) {
  auto stall = stalls_.emplace_back(std::make_shared<Stall>(facts));
  stall->held = true;
  stall->for_stream = !exited_at_ && recorder_ && facts.duration >= stream_threshold_;
  if (watchdog_) watchdog_->store().Add(stall);
}

std::shared_ptr<Stall> Probe::TakeStall() {
  if (hooks_.running()) NoteSuspendedWait();
  if (stalls_.empty()) return nullptr;
  std::shared_ptr<Stall> stall = std::move(stalls_.front());
  stalls_.pop_front();
  stall->held = false;
  if (watchdog_) watchdog_->Wake();
  return stall;
}

std::shared_ptr<Stall> Probe::DescribeStretch(double now) {
  auto stall = std::make_shared<Stall>(MeasureStretch(now));
  if (watchdog_) watchdog_->store().Add(stall);
  return stall;
}

RawStall Probe::MeasureStretch(double now) {
  CounterWriter& writer = hooks_.writer();
  RawStall facts;
  facts.start = writer.stretch_start();
  facts.duration = now - facts.start;
  facts.iteration = writer.counters().iterations.Get();
  for (int phase = 0; phase < kPhaseCount; phase++) {
    facts.phases[phase] = writer.TimeInStretch(static_cast<Phase>(phase), now);
  }
  facts.earlier_wait = writer.counters().wait_time;
  facts.rows_written = writer.counters().rows_written.Get();
  facts.callbacks = hooks_.callbacks().Times(facts.start, now);
  facts.watched_from = now;
  if (watchdog_) watchdog_->Complete(facts, gc_ ? gc_->InStretch() : GcTimes());
  return facts;
}

}  // namespace loopscope
