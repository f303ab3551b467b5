#include "hooks/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <list>
#include <utility>
#include <vector>

#include "hooks/loop_internals.h"
#include "hooks/pool_holders.h"
#include "hooks/suspensions.h"

namespace loopscope::thread_pool {
namespace {

using platform::Lock;

// Work is queued more often for a while after any had to wait.
constexpr double kQuietIntervalMs = 50;
constexpr double kBusyIntervalMs = 10;
constexpr double kBusyForMs = 2000;
constexpr double kWaitedMs = 1;
// A loop that turns ends a rest this old, since a thread without a monitor may have filled the
// pool.
constexpr double kLongestRestMs = 2000;
// The interval grows with the wait, so even a day-long one has under a thousand queued.
constexpr double kIntervalShareOfWait = 0.02;
// Looking at what holds the threads is given at most a hundredth of the time.
constexpr double kLookEveryMs = 50, kLookEveryTimesItsCost = 100;
// What libuv asks for.
constexpr size_t kPoolStackBytes = 8 << 20;

double Now() { return static_cast<double>(uv_hrtime()) / 1e6; }

struct Member {
  Counters* counters;
  double origin;
  double joined;
  const uv_loop_t* loop;
};

class Prober;

// Never destroyed, because threads may still be using it at exit.
struct Shared {
  platform::Mutex mutex;
  std::vector<Member> members;
  Prober* prober = nullptr;
  std::atomic<bool> in_use{false};
  std::atomic<bool> rests{false};
  std::atomic<double> check_at{0};
  unsigned size = 0;
};
Shared& shared = *new Shared;

// With the mutex held.
bool HasRequests() {
  return std::any_of(shared.members.begin(), shared.members.end(),
                     [](const Member& member) { return internals::HasRequests(member.loop); });
}

// Lives on its own thread, and frees itself once it is stopped and its work has come back. Its
// lists are guarded by the shared mutex.
class Prober {
 public:
  static Prober* Start() {
    // Our lookups make the pool's threads allocate, which takes as much address space as new ones.
    if (!platform::HasRoomForThreads(1 + static_cast<int>(shared.size))) return nullptr;
    auto* prober = new Prober;
    if (platform::RunDetached([prober] { prober->Run(); })) return prober;
    delete prober;
    return nullptr;
  }

  // These four with the mutex held. What still waits has waited at least this long.
  void Flush(const Member& member) {
    double now = Now();
    for (const Work& work : waiting_) {
      if (!work.begun) Record(member, work, WaitOf(work, now));
    }
    for (const Lookup& lookup : lookups_) Record(member, lookup, WaitOf(lookup, now));
  }
  void Stop() {
    shared.rests = false;
    if (listening_) uv_async_send(&wake_);
  }
  void CountRest(double until) {
    double from = last_tick_, weight = TakeWeight(until);
    for (const Member& member : shared.members)
      RecordNoWait(member, std::min(weight, std::floor(from + weight - member.joined)));
  }
  // Nothing is known of the wait since `work_from`, so that time is left out.
  void EndRest(double work_from) {
    CountRest(work_from);
    last_tick_ = Now();
    checks_ = last_tick_ - last_probed_ >= kLongestRestMs;
    shared.rests = false;
    uv_async_send(&wake_);
  }

 private:
  struct Probe {
    Prober* owner;
    double queued;
    double weight;  // The whole milliseconds that it stands for.
    bool for_work, for_dns;
  };
  struct Work : Probe {
    uv_work_t request;
    bool begun;
  };
  struct Lookup : Probe {
    uv_getaddrinfo_t request;
  };

  // What waited through a suspension did not wait for the pool then.
  double WaitOf(const Probe& probe, double now) {
    double time = now - probe.queued;
    return time <= kWaitedMs ? time : time - suspensions_.TimeIn({probe.queued, now}, now);
  }

  static void Record(const Member& member, const Probe& probe, double wait) {
    if (probe.queued < member.joined) return;
    if (probe.for_work) member.counters->pool_longest_wait.Raise(wait);
    if (probe.for_dns) member.counters->pool_longest_dns_wait.Raise(wait);
    if (probe.for_work) member.counters->pool_delay.RecordFromOtherThread(wait, probe.weight);
    if (probe.for_dns) member.counters->pool_dns_delay.RecordFromOtherThread(wait, probe.weight);
  }

  static void RecordNoWait(const Member& member, double weight) {
    if (weight <= 0) return;
    member.counters->pool_delay.RecordFromOtherThread(0, weight);
    member.counters->pool_dns_delay.RecordFromOtherThread(0, weight);
  }

  // The whole milliseconds that nothing stands for yet.
  double TakeWeight(double now) {
    double weight = std::max(0.0, std::floor(now - last_tick_));
    last_tick_ += weight;
    return weight;
  }

  void Finish(const Probe& probe) {
    double now = Now(), wait = WaitOf(probe, now);
    if (wait > kWaitedMs) last_waited_ = now;
    if (shared.prober != this) return;
    for (const Member& member : shared.members) Record(member, probe, wait);
    PublishWaiting(now);
  }

  const Work* Oldest() const {
    auto oldest = std::find_if(waiting_.begin(), waiting_.end(),
                               [](const Work& work) { return !work.begun; });
    return oldest == waiting_.end() ? nullptr : &*oldest;
  }

  // Returns the longest wait in progress.
  double PublishWaiting(double now) {
    const Work* oldest = Oldest();
    double wait = oldest ? WaitOf(*oldest, now) : 0;
    for (const Member& member : shared.members) {
      member.counters->pool_waiting_since = oldest ? now - wait - member.origin : 0;
      member.counters->pool_longest_wait.Raise(wait);
    }
    return wait;
  }

  void Run() {
    suspensions_.WatcherStarts();
    // A thread that is held from its very first work runs none of ours, which would show its stack.
    for (uintptr_t start : platform::FindStacks(kPoolStackBytes, platform::StackPointer()))
      holders_.AddStack(start);
    std::optional<platform::StandardDescriptors> kept_free(std::in_place);
    if (uv_loop_init(&loop_) == 0) {
      loop_.data = this;
      uv_timer_init(&loop_, &timer_);
      if (uv_async_init(&loop_, &wake_, [](uv_async_t* wake) { Of(wake->loop).OnWake(); }) == 0) {
        {
          Lock lock(shared.mutex);
          listening_ = true;
          last_tick_ = Now() - 1;
        }
        Tick();
      } else {
        uv_close(reinterpret_cast<uv_handle_t*>(&timer_), nullptr);
      }
      kept_free.reset();
      uv_run(&loop_, UV_RUN_DEFAULT);
      uv_loop_close(&loop_);
    }
    {
      Lock lock(shared.mutex);
      if (shared.prober == this) shared.prober = nullptr;
    }
    delete this;
  }

  static Prober& Of(uv_loop_t* loop) { return *static_cast<Prober*>(loop->data); }

  // The work that ended the rest is most likely done before the first tick.
  void OnWake() {
    Lock lock(shared.mutex);
    if (shared.prober == this) return TickAfter(Uneven(kQuietIntervalMs / 2));
    uv_close(reinterpret_cast<uv_handle_t*>(&timer_), nullptr);
    uv_close(reinterpret_cast<uv_handle_t*>(&wake_), nullptr);
  }

  // So as not to keep step with work that comes at a fixed rate.
  static double Uneven(double ms) {
    return ms * (0.5 + static_cast<double>(uv_hrtime() % 1009) / 1009);
  }

  void TickAfter(double ms) {
    double now = Now();
    suspensions_.Look(now);
    suspensions_.WatcherSleeps(ms);
    uv_update_time(&loop_);
    uv_timer_start(
        &timer_, [](uv_timer_t* timer) { Of(timer->loop).Tick(); }, static_cast<uint64_t>(ms), 0);
  }

  void Tick() {
    if (QueueNext() && Now() >= next_look_) LookAtHolders();
  }

  void LookAtHolders() {
    PoolHolders holders;
    {
      Lock lock(shared.mutex);
      holders = holders_;
    }
    double began = platform::ThreadCpuTime();
    PoolHolders::Counts counts = holders.Count(&loop_);
    double cost = platform::ThreadCpuTime() - began;
    next_look_ = Now() + std::max(kLookEveryMs, cost * kLookEveryTimesItsCost);
    Lock lock(shared.mutex);
    if (shared.prober != this) return;
    for (const Member& member : shared.members) {
      for (int kind = 0; kind < kPoolWorkCount; kind++)
        member.counters->pool_work[kind].Set(member.counters->pool_work[kind].Get() + counts[kind]);
    }
  }

  // Returns whether any of the earlier work still waits.
  bool QueueNext() {
    Lock lock(shared.mutex);
    if (shared.prober != this) return false;
    double now = Now(), wait = PublishWaiting(now);
    if (wait > kWaitedMs) last_waited_ = now;
    bool backed_up = Oldest() != nullptr, lookup_waits = !lookups_.empty();
    bool has_waited = last_waited_ > last_probed_;
    bool must_probe = std::exchange(checks_, false) || backed_up || lookup_waits || has_waited;
    if (!must_probe && TryToRest(now)) return false;
    last_probed_ = now;
    if (double weight = TakeWeight(now); weight > 0) Queue({this, now, weight, true, backed_up});

    double interval = now - last_waited_ < kBusyForMs ? kBusyIntervalMs : kQuietIntervalMs;
    TickAfter(Uneven(std::max(interval, wait * kIntervalShareOfWait)));
    return backed_up || lookup_waits;
  }

  // A loop that makes a request meanwhile is either seen here, or sees the rest and ends it.
  bool TryToRest(double now) {
    shared.rests = true;
    std::atomic_thread_fence(std::memory_order_seq_cst);
    if (HasRequests()) return shared.rests = false;
    CountRest(now);
    shared.check_at = last_probed_ + kLongestRestMs;
    return true;
  }

  // libuv lets one lookup through for each pass over its queue, so ours would hold up the host's
  // while other work waits. A lookup then waits as long as that work, which stands for both.
  void Queue(Probe probe) {
    bool backed_up = probe.for_dns;
    if (backed_up) {
      for (Lookup& lookup : lookups_) {
        if (uv_cancel(reinterpret_cast<uv_req_t*>(&lookup.request)) != 0) continue;
        // The work that was queued with it takes its place, if that is waiting too.
        for (Work& work : waiting_) {
          if (work.queued == lookup.queued && !work.begun) std::swap(work.for_dns, lookup.for_dns);
        }
      }
    } else {
      QueueLookup({this, probe.queued, probe.weight, false, true});
    }
    Work& work = waiting_.emplace_back(Work{probe, {}, false});
    work.request.data = &work;
    uv_queue_work(&loop_, &work.request, OnWork, AfterWork);
  }

  static void OnWork(uv_work_t* request) {
    auto& work = *static_cast<Work*>(request->data);
    Lock lock(shared.mutex);
    work.begun = true;
    work.owner->holders_.AddStack(platform::StackPointer());
    work.owner->Finish(work);
  }

  static void AfterWork(uv_work_t* request, int) {
    Lock lock(shared.mutex);
    Of(request->loop).waiting_.remove_if([&](const Work& work) {
      return &work.request == request;
    });
  }

  // A numeric address takes the lookups' lane, and no name service is asked.
  void QueueLookup(Probe probe) {
    constexpr size_t kMostLookups = 1024;
    if (lookups_.size() == kMostLookups) return void(lookups_.back().weight += probe.weight);
    Lookup& lookup = lookups_.emplace_back(Lookup{probe, {}});
    lookup.request.data = &lookup;
    addrinfo hints{};
    hints.ai_flags = AI_NUMERICHOST;
    hints.ai_socktype = SOCK_STREAM;
    if (uv_getaddrinfo(&loop_, &lookup.request, AfterLookup, "127.0.0.1", nullptr, &hints) != 0)
      lookups_.pop_back();
  }

  static void AfterLookup(uv_getaddrinfo_t* request, int, addrinfo* result) {
    uv_freeaddrinfo(result);
    Prober& self = Of(request->loop);
    Lock lock(shared.mutex);
    self.Finish(*static_cast<Lookup*>(request->data));
    self.lookups_.remove_if([&](const Lookup& lookup) { return &lookup.request == request; });
  }

  uv_loop_t loop_{};
  uv_timer_t timer_{};
  uv_async_t wake_{};
  bool listening_ = false;
  bool checks_ = false;  // The next tick probes, even if no loop has a request out.
  double last_tick_ = 0;
  double last_probed_ = 0;
  double last_waited_ = 0;
  double next_look_ = 0;
  Suspensions suspensions_{Now()};
  PoolHolders holders_;
  std::list<Work> waiting_;
  std::list<Lookup> lookups_;
};

// With the mutex held.
void Update() {
  if (!shared.in_use || shared.size == 0) shared.size = platform::ThreadPoolSize();
  if (shared.in_use && shared.prober == nullptr && !shared.members.empty())
    shared.prober = Prober::Start();
  // A size of 0 says that the pool is not measured.
  unsigned size = shared.in_use && shared.prober == nullptr ? 0 : shared.size;
  for (const Member& member : shared.members) member.counters->pool_size = size;
}

}  // namespace

void Join(Counters& counters, const Clock& clock, const uv_loop_t* loop) {
  Lock lock(shared.mutex);
  shared.members.push_back({&counters, clock.origin(), Now(), loop});
  Update();
}

void Leave(Counters& counters) {
  Lock lock(shared.mutex);
  auto member = std::find_if(shared.members.begin(), shared.members.end(),
                             [&](const Member& each) { return each.counters == &counters; });
  if (member == shared.members.end()) return;
  if (shared.rests) shared.prober->CountRest(Now());
  if (shared.prober != nullptr) shared.prober->Flush(*member);
  counters.pool_waiting_since = 0;
  shared.members.erase(member);
  if (shared.members.empty() && shared.prober != nullptr)
    std::exchange(shared.prober, nullptr)->Stop();
}

void NoticeUse() {
  Lock lock(shared.mutex);
  if (!shared.in_use.exchange(true)) shared.size = 0;
  Update();
}

bool IsInUse() { return shared.in_use; }

void NoticeWork(double age) {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (!shared.rests) return;
  Lock lock(shared.mutex);
  if (shared.rests) shared.prober->EndRest(Now() - age);
}

void NoticeTurn() {
  if (shared.rests && Now() >= shared.check_at) NoticeWork(0);
}

// Requests that their loop has yet to tell of may be waiting already.
void CountRest() {
  if (!shared.rests) return;
  Lock lock(shared.mutex);
  if (shared.rests && !HasRequests()) shared.prober->CountRest(Now());
}

}  // namespace loopscope::thread_pool
