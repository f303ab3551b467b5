#include "hooks/usage.h"

namespace loopscope {
namespace {

// A reading takes a few microseconds, but V8 walks a list of all contexts for it.
constexpr double kPausePerReadingTime = 2000;
constexpr double kShortestPauseMs = 20;
constexpr double kLongestPauseMs = 1000;
constexpr double kReadProcessEveryMs = 100;
constexpr double kPausePerContainerReadingTime = 500;
constexpr double kLookForMemoryLimitEveryMs = 10'000;

double Milliseconds(uv_timeval_t time) {
  return static_cast<double>(time.tv_sec) * 1e3 + static_cast<double>(time.tv_usec) / 1e3;
}

}  // namespace

void HeapGauge::Read() {
  double start = hooks_.clock().Now();
  v8::HeapSizes sizes = v8::ReadHeapSizes(hooks_.isolate());
  double stretch = hooks_.writer().stretch_start();
  if (std::exchange(stretch_, stretch) != stretch) before_stretch_ = latest_.used;
  if (before_stretch_ == 0) before_stretch_ = sizes.used;
  latest_ = sizes;
  Usage& usage = hooks_.writer().counters().usage;
  usage.heap_used.Set(sizes.used);
  usage.external.Set(sizes.external);
  usage.heap_limit.SetAfterOtherWrites(sizes.limit);
  double end = hooks_.clock().Now();
  next_reading_ =
      end + std::clamp((end - start) * kPausePerReadingTime, kShortestPauseMs, kLongestPauseMs);
}

void HeapGauge::AfterMajorCollection() {
  Read();
  may_be_full_ = true;
  hooks_.RequestUpkeep();
}

FullHeap HeapGauge::Describe() const {
  bool is_of_stretch = stretch_ == hooks_.writer().stretch_start();
  return {latest_.used, first_limit_, is_of_stretch ? before_stretch_ : latest_.used};
}

void ReadProcessUsage(Usage& usage, double now) {
  if (usage.read_at.Get() != 0 && now - usage.read_at.Get() < kReadProcessEveryMs) return;
  uv_rusage_t times;
  if (uv_getrusage(&times) != 0) return;
  usage.cpu_user.Set(Milliseconds(times.ru_utime));
  usage.cpu_system.Set(Milliseconds(times.ru_stime));
  if (double bytes = platform::ResidentBytes()) usage.resident.Set(bytes);
  usage.read_at.SetAfterOtherWrites(now);
}

// The kernel adds up a cgroup's figures from every CPU, which takes longer on a large machine.
double ReadContainerUsage(Usage& usage) {
  double start = platform::ThreadCpuTime();
  auto [used, limit] = platform::ReadContainerMemory();
  usage.container_used.Set(used);
  usage.container_limit.SetAfterOtherWrites(limit);
  if (limit == 0) return kLookForMemoryLimitEveryMs;
  return std::clamp((platform::ThreadCpuTime() - start) * kPausePerContainerReadingTime,
                    kReadProcessEveryMs, kLongestPauseMs);
}

}  // namespace loopscope
