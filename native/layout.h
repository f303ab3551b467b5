// The memory shared with JavaScript. Every field is a double, so one Float64Array reads it all;
// addon.cpp exports the offsets. Times are milliseconds on the thread's performance.now() timeline.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstring>

namespace loopscope {

enum Phase : int { kMain, kTimers, kPending, kPrepare, kPoll, kCheck, kClose, kExit, kPhaseCount };

inline constexpr const char* kPhaseNames[kPhaseCount] = {"main", "timers", "pending", "prepare",
                                                         "poll", "check",  "close",   "exit"};

enum GcKind : int { kMinorGc, kMajorGc, kIncrementalGc, kWeakCallbacksGc, kGcKindCount };
enum PoolWork : int { kCrypto, kZlib, kFs, kDns, kOtherWork, kPoolWorkCount };

// A number that other threads, or a signal handler, read while it is written.
class Published {
 public:
  double Get() const { return value_.load(std::memory_order_relaxed); }
  void Set(double value) { value_.store(value, std::memory_order_relaxed); }
  void SetAfterOtherWrites(double value) { value_.store(value, std::memory_order_release); }
  void Raise(double value) { Set(std::max(Get(), value)); }
  double Exchange(double value) { return value_.exchange(value, std::memory_order_relaxed); }
  double Increment() {
    double value = Get();
    while (!value_.compare_exchange_weak(value, value + 1, std::memory_order_relaxed)) continue;
    return value + 1;
  }

 private:
  std::atomic<double> value_{0};
};
static_assert(sizeof(Published) == sizeof(double));

// A double's exponent and first six mantissa bits are already a log-linear bucket number: 64
// buckets to each doubling, from 2^-14 ms (61 ns) to 2^27 ms (37 hours). Bucket 0 is all below.
struct Histogram {
  static constexpr int kSubBucketBits = 6;
  static constexpr int kLowestExponent = -14;
  static constexpr int kHighestExponent = 27;
  static constexpr int64_t kBuckets = ((kHighestExponent - kLowestExponent) << kSubBucketBits) + 1;

  double sum;
  double min;
  double max;
  double counts[kBuckets];

  void Record(double value, double count = 1) {
    Count(value, count);
    Widen(value);
  }

  // JavaScript reads it meanwhile, and counts on the buckets of min and max not being empty.
  void RecordFromOtherThread(double value, double count) {
    Count(value, count);
    std::atomic_thread_fence(std::memory_order_release);
    Widen(value);
  }

  void Count(double value, double count) {
    constexpr int64_t kBucketZero = ((1023 + kLowestExponent) << kSubBucketBits) - 1;
    int64_t bits;
    std::memcpy(&bits, &value, sizeof bits);
    counts[std::clamp<int64_t>((bits >> (52 - kSubBucketBits)) - kBucketZero, 0, kBuckets - 1)] +=
        count;
    sum += value * count;
  }

  void Widen(double value) {
    if (value < min) min = value;
    if (value > max) max = value;
  }
};

// The stretch start while poll may be asleep.
inline constexpr double kWaiting = -1;
// The stretch start while the thread waits for work outside poll.
inline constexpr double kParked = -2;

// Data that came in a shorter time between two polls is placed well enough by the middle of it.
inline constexpr double kLongGapMs = 8;

struct Polls {
  static constexpr size_t kGapsKept = 256;

  double previous;  // When the poll before the latest began, or else when its sleep ended.
  double latest;
  double woke_at;     // The end of the latest sleep.
  double has_server;  // Set by JavaScript.
  double long_gaps;   // How many there have been. The latest are in the ring.
  struct {
    double start, end;
  } gaps[kGapsKept];
};

// Only for a recording: see hooks/usage.h. Sizes are bytes, and 0 where they are not measured.
struct Usage {
  Published heap_used;
  Published heap_limit;
  Published external;
  // The rest is of the whole process.
  Published resident;
  Published cpu_user;
  Published cpu_system;
  Published read_at;
  // Of all processes under its memory limit.
  Published container_used;
  Published container_limit;
};

struct Counters {
  double started_at;
  double stopped_at;  // 0 until then, and for ever if the process is killed.
  Published phase;
  double phase_start;
  Published stretch_start;
  Published iterations;
  double wait_time;
  double events;
  double events_waiting;
  Published rows_written;
  double rows_read;
  // Arguments and result of the calls made for each timer.
  double timer_kind;
  double timer_delay;
  double timer_due;
  double clock_reading;
  Published samples_taken;
  // A reader adds one when it lacks a source map that was sent before, and so gets each again.
  Published maps_forgotten;
  Published lost_records;  // Those that did not fit in the thread's file.
  Published lost_stalls;
  Published last_seen;  // By the watchdog. It stands still once the process is stopped or killed.
  Published flushes;    // How often the process has asked for the lines that are held back.
  Published run_queue_time;  // Ready to run but without a CPU, as of the watchdog's last look.
  double is_collected;       // A collector has dealt with the thread's end.
  double stalls_taken;       // The stall records that collectors have read.
  double exit_code;          // Set by JavaScript, in a main thread under `register`.
  Published sigterm_at;  // By uv_hrtime, in such a thread. Its process may live on, as PID 1 does.
  double gc_is_measured;
  double pool_size;           // 0 where the pool is not measured.
  double pool_waiting_since;  // 0 unless work has been queued for a while.
  // The longest of each lane, over or not, since the watchdog last took it.
  Published pool_longest_wait;
  Published pool_longest_dns_wait;
  Published pool_work[kPoolWorkCount];  // How often each kind was seen holding a thread.
  Usage usage;
  Polls polls;
  double wait_table[3328];  // Only JavaScript uses it: see lib/model/wait-table.ts.
  // 1 once there has been a census, then its counts. Only JavaScript uses it.
  double resources[15];
  // Set by the sampler and by JavaScript, until the samples are next delivered.
  Published has_sampled_store;
  Histogram busy;
  Histogram phases[kPhaseCount];
  Histogram timers_late;
  Histogram timers_early;
  Histogram gc[kGcKindCount];
  // Written by the thread that probes the pool.
  Histogram pool_delay;
  Histogram pool_dns_delay;
};

// A row's kind is a Phase, or one of these plus twice the number of the timer's callback.
enum TimerKind : int { kTimeout = kPhaseCount, kInterval };

// One event in the ring. For a timer, `start` is when it was due, `duration` its lateness and
// `detail` its delay; for poll, `detail` is the wait.
struct Row {
  double kind;
  double iteration;
  double start;
  double duration;
  double detail;
};

}  // namespace loopscope
