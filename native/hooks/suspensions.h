#pragma once

#include <deque>
#include <optional>

#include "platform/nap.h"
#include "platform/platform.h"

namespace loopscope {

// Finds when the whole process stood still, as under SIGSTOP or in a frozen container. A watcher
// thread that wakes late, although it neither ran nor waited for a CPU, was stopped with the rest.
//
// `others` is a total of the time that further threads have run or been ready to, which excuses the
// watcher too. No file is read while the mutex is held.
class Suspensions {
 public:
#ifdef _WIN32
  // Windows does not count a thread's wait for a CPU, but ends that wait within about 4 s.
  static constexpr double kShortestMs = 5000;
#else
  static constexpr double kShortestMs = 100;
#endif

  struct Span {
    double start, end;
  };

  // The process may be stopped before the watcher first runs.
  explicit Suspensions(double now, double others = 0) : last_look_{now, others} {}

  // The watcher's thread.
  void WatcherStarts();
  // A long sleep must be a `nap`, or all of it would count towards a stop that began in it.
  void WatcherSleeps(double ms, const platform::Nap* nap = nullptr);
  // Returns whether there was one since the last look.
  bool Look(double now, double others = 0);
  void Add(Span span);

  // Any thread. After SIGCONT it can get here before the watcher has woken.
  double TimeIn(Span span, double now, double others = 0);

 private:
  struct Reading {
    double time;
    double awake;
  };

  Reading Read(double now, double others);
  std::optional<Span> SinceLastLook(Reading now) const;
  void Insert(Span span);

  platform::Mutex mutex_;
  std::unique_ptr<platform::ThreadState> watcher_;
  Reading last_look_;
  double planned_sleep_ = 0;
  const platform::Nap* nap_ = nullptr;
  std::deque<Span> spans_;
};

}  // namespace loopscope
