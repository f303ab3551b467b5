#include "sampler/sampler.h"

namespace loopscope {
namespace {

// Names are read again after a minor collection has moved them. Waiting 1 ms for one counts too.
constexpr int kMostAttempts = 200;
constexpr double kLongestWaitForSleepMs = 0.5;
// Shorter waits in collections add up to one sample.
constexpr double kShortestSampledWaitMs = 2;
// Whoever asks for this rate wants short callbacks told apart, and the loop's thread helps.
constexpr double kHighRateIntervalMs = 4;
constexpr size_t kMostHalfNamed = 64;

}  // namespace

Sampler::Sampler(napi_env env, Hooks& hooks, const ReadableIsolate& isolate)
    : env_(env),
      hooks_(hooks),
      counters_(hooks.writer().counters()),
      walker_(isolate.map),
      asleep_walker_(isolate.map),
      symbolizer_(isolate.tables) {}

std::unique_ptr<Sampler> Sampler::Create(napi_env env, Hooks& hooks,
                                         const ReadableIsolate& isolate) {
  std::unique_ptr<Sampler> sampler(new Sampler(env, hooks, isolate));
  sampler->timer_ = platform::CpuTimer::Create(OnTick, sampler.get());
  return sampler->timer_ || platform::ThreadState::CanSuspend() ? std::move(sampler) : nullptr;
}

void Sampler::Configure(const SamplerSettings& settings) {
  shortest_stretch_.Set(settings.all_busy_time ? 0 : settings.interval / 2);
  tracks_contexts_ = settings.tracks_contexts;

  contexts_ = settings.tracks_contexts ? owned_contexts_.get() : nullptr;
  has_high_rate_ = settings.interval <= kHighRateIntervalMs;
  bool times_off_cpu = settings.all_busy_time && has_high_rate_ && timer_;
  if (times_off_cpu != (off_cpu_ != nullptr)) {
    off_cpu_ = nullptr;
    owned_off_cpu_ = times_off_cpu ? std::make_unique<OffCpuClock>(hooks_) : nullptr;
    off_cpu_ = owned_off_cpu_.get();
  }
  if (timer_) timer_->SetInterval(settings.interval);
}

void Sampler::SetContextField(uintptr_t field) {
  if (!owned_contexts_) owned_contexts_ = std::make_unique<SampledContexts>(env_, field, counters_);
  contexts_ = owned_contexts_.get();
}

void Sampler::SetCell(napi_value cell, const std::string& paths) {
  if (!owned_work_) owned_work_ = StuckWork::Create(env_, cell, paths);
  work_ = owned_work_.get();
}

bool Sampler::IsStretchTooShort() const {
  double start = counters_.stretch_start.Get();
  return start >= 0 && hooks_.clock().Exact() - start < shortest_stretch_.Get();
}

void Sampler::OnTick(void* sampler, const platform::Registers& registers, double cpu_time) {
  auto& self = *static_cast<Sampler*>(sampler);
  if (!self.IsStretchTooShort()) self.Tick(registers, SampleState::kRunning, cpu_time);
}

void Sampler::SampleSuspended(const platform::ThreadState& thread, double weight) {
  if (IsStretchTooShort()) return;
  double stretch = counters_.stretch_start.Get();
  thread.WhileSuspended([&](const platform::Registers& registers) {
    // The time was that stretch's, and the stack of the next would be innocent of it.
    if (counters_.stretch_start.Get() == stretch) Tick(registers, SampleState::kAny, weight);
  });
}

void Sampler::Tick(const platform::Registers& registers, SampleState state, double weight) {
  if (open_collections_ > 0) return time_collecting_.Set(time_collecting_.Get() + weight);
  OffCpuClock* off_cpu = off_cpu_;
  Take(&registers, state, weight, off_cpu ? off_cpu->TakeSinceLast() : OffCpu());
}

// A finalizer can set off one collection before another has been announced as over.
void Sampler::CollectionBegins(bool major) {
  bool outermost = open_collections_++ == 0;
  if (outermost && major && has_high_rate_) NameBeforeMoving();
  if (outermost && owned_contexts_) owned_contexts_->Keep(collections_);
  major_collections_ += major;
  collections_ += outermost;
}

void Sampler::CollectionWaited(double ms) {
  bool samples_all = shortest_stretch_.Get() == 0;
  if (samples_all && timer_) waited_collecting_ += std::max(ms, 0.0);
  if (owned_off_cpu_) owned_off_cpu_->LeaveOut(std::max(ms, 0.0));
}

// The stack is still that of the code that set the collection off.
void Sampler::CollectionEnds(bool major) {
  if (open_collections_ == 0) return;
  major_collections_ += major;
  if (open_collections_ == 1) {
    collections_++;
    if (time_collecting_.Get() > 0 || waited_collecting_ >= kShortestSampledWaitMs) {
      double weight = time_collecting_.Get() + std::exchange(waited_collecting_, 0);
      Take(nullptr, SampleState::kCollecting, weight);
    }
    time_collecting_.Set(0);
  }
  open_collections_--;
}

Napi::Value Sampler::TakeContexts() {
  if (!owned_contexts_) return Napi::Array::New(env_);
  owned_contexts_->Keep(collections_);
  return owned_contexts_->Take();
}

double Sampler::NextSerial() {
  double serial = counters_.samples_taken.Increment();
  if (tracks_contexts_) hooks_.RequestUpkeep();
  return serial;
}

void Sampler::Take(const platform::Registers* registers, SampleState state, double weight,
                   OffCpu off_cpu) {
  RawSample* sample = ring_.Back();
  if (sample == nullptr) return;
  sample->serial = NextSerial();
  sample->time = hooks_.clock().Exact();
  sample->weight = weight;
  sample->state = state;
  sample->queued = off_cpu.queued;
  sample->slept = off_cpu.slept;
  sample->expected = hooks_.callbacks().is_expected();
  sample->major_collections = major_collections_;
  walker_.Walk(registers, sample->stack);
  uintptr_t here = platform::StackPointer();
  walker_.WalkNative(registers ? *registers : platform::Registers{0, here, here, 0},
                     sample->stack.count == 0, sample->native);
  if (SampledContexts* contexts = contexts_) {
    contexts->Note(SampledContexts::kLoopThread, sample->serial, contexts->Current(), collections_);
  }
  ring_.Push();
}

template <typename Work>
auto Sampler::WhileNaming(Work work) {
  while (naming_.exchange(true)) uv_sleep(1);
  auto result = work();
  naming_ = false;
  return result;
}

// A stack counts only if the thread did not run while it was read. A sleep can be shorter than that
// takes, but then it is one of many, and the next ones in the same callback stand for it.
std::optional<Sample> Sampler::SampleAsleep(const platform::ThreadState& thread,
                                            SampleFacts facts) {
  double callback = hooks_.callbacks().last_end(), stretch = counters_.stretch_start.Get();
  while (hooks_.clock().Exact() - facts.time < kLongestWaitForSleepMs || !facts.serial) {
    double cpu_time = thread.CpuTime();
    uint32_t collections = collections_, major_collections = major_collections_;
    if (collections % 2 == 1 || hooks_.callbacks().last_end() != callback ||
        counters_.stretch_start.Get() != stretch)
      break;
    RawStack raw;
    asleep_walker_.Walk(nullptr, raw);
    SampledContexts* contexts = contexts_;
    v8::Tagged stores = contexts ? contexts->Current() : 0;
    facts.serial = NextSerial();
    facts.expected = hooks_.callbacks().is_expected();
    if (thread.CpuTime() != cpu_time) continue;
    if (contexts)
      contexts->Note(SampledContexts::kWatchdogThread, facts.serial, stores, collections);
    return Sample{facts, WhileNaming([&] { return Symbolize(raw, major_collections); })};
  }
  return std::nullopt;
}

// Returns whether `read` ran from start to end without a collection.
template <typename Read>
bool Sampler::ReadWork(Read read) {
  StuckWork* work = work_;
  SampledContexts* contexts = contexts_;
  uint32_t collections = collections_;
  if (work == nullptr || collections % 2 == 1) return false;
  read(*work, contexts ? contexts->Current() : 0);
  return collections_ == collections;
}

std::optional<Labelled> Sampler::TakeLast() {
  constexpr double kWeightMs = 0.001;
  // It keeps the signal handler from the ring.
  open_collections_++;
  Take(nullptr, SampleState::kRunning, kWeightMs);
  double serial = counters_.samples_taken.Get();
  std::optional<Labelled> labelled;
  ReadWork([&](StuckWork& work, v8::Tagged stores) {
    if (work.Id(stores) != 0) labelled = {serial, serial, work.CluesJson(stores)};
  });
  return labelled;
}

void Sampler::FollowWork() {
  int id = 0;
  double stretch = counters_.stretch_start.Get();
  if (!ReadWork([&](StuckWork& work, v8::Tagged stores) { id = work.Id(stores); })) return;
  if (id != followed_.id || stretch != followed_.stretch)
    followed_ = {id, stretch, counters_.samples_taken.Get() + 1};
}

std::optional<Labelled> Sampler::DescribeWork() {
  Labelled labelled{followed_.first_serial, counters_.samples_taken.Get(), {}};
  bool is_same = false;
  auto read = [&](StuckWork& work, v8::Tagged stores) {
    labelled.context = work.CluesJson(stores);
    is_same = work.Id(stores) == followed_.id;
  };
  for (int attempt = 0; attempt < kMostAttempts && followed_.id != 0; attempt++) {
    if (ReadWork(read)) return is_same ? std::optional(labelled) : std::nullopt;
    if (is_collecting()) uv_sleep(1);
  }
  return std::nullopt;
}

void Sampler::Drain(const std::function<bool(double)>& wanted, std::vector<Sample>& samples) {
  std::vector<HalfNamed> taken = WhileNaming([&] {
    NameRing(wanted);
    return std::exchange(half_named_, {});
  });
  for (auto& [sample, native] : taken) {
    if (!wanted(sample.time)) continue;
    sample.native = native_names_.Name(native);
    samples.push_back(std::move(sample));
  }
}

// The samples that the watchdog has not yet come for would lose their stacks. It never waits.
void Sampler::NameBeforeMoving() {
  if (naming_.exchange(true)) return;
  if (half_named_.size() < kMostHalfNamed) NameRing([](double) { return true; });
  naming_ = false;
}

void Sampler::NameRing(const std::function<bool(double)>& wanted) {
  for (; const RawSample* raw = ring_.Front(); ring_.Pop()) {
    if (!wanted(raw->time)) continue;
    SampleFacts facts{raw->serial, raw->time, raw->weight, raw->state, raw->expected};
    facts.off_cpu = {raw->queued, raw->slept};
    half_named_.push_back({{facts, Symbolize(raw->stack, raw->major_collections)}, raw->native});
  }
}

// A sample that a major collection has overtaken keeps its time, and loses its stack.
Stack Sampler::Symbolize(const RawStack& raw, uint32_t major_collections) {
  if (std::exchange(symbolized_after_, major_collections) != major_collections) {
    symbolizer_.ForgetAddresses();
  }
  for (int attempt = 0; attempt < kMostAttempts && major_collections_ == major_collections;
       attempt++) {
    uint32_t collections = collections_;
    if (collections % 2 == 1) {
      uv_sleep(1);
      continue;
    }
    Stack stack = symbolizer_.Symbolize(raw);
    if (collections_ == collections && major_collections_ == major_collections) return stack;
    symbolizer_.ForgetLatestNames();
    if (major_collections_ != major_collections) symbolizer_.ForgetLatestLines();
  }
  return {};
}

}  // namespace loopscope
