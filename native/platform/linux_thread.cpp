// One thread's clocks, state and CPU timer.
#include "platform/linux_files.h"

#ifdef LOOPSCOPE_LINUX

#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>

#include <atomic>
#include <cerrno>
#include <cmath>
#include <utility>

namespace loopscope::platform {
namespace {

const char* SystemCallName(long number) {
  static constexpr std::pair<long, const char*> kNames[] = {
      {SYS_read, "read"},
      {SYS_readv, "readv"},
      {SYS_pread64, "pread"},
      {SYS_write, "write"},
      {SYS_writev, "writev"},
      {SYS_pwrite64, "pwrite"},
      {SYS_openat, "open"},
      {SYS_close, "close"},
      {SYS_fsync, "fsync"},
      {SYS_fdatasync, "fdatasync"},
      {SYS_fcntl, "fcntl"},
      {SYS_flock, "flock"},
      {SYS_statx, "stat"},
      {SYS_getdents64, "getdents"},
      {SYS_futex, "futex"},
      {SYS_epoll_pwait, "epoll_wait"},
      {SYS_ppoll, "poll"},
      {SYS_pselect6, "select"},
      {SYS_wait4, "wait"},
      {SYS_connect, "connect"},
      {SYS_recvfrom, "recv"},
      {SYS_recvmsg, "recv"},
      {SYS_sendto, "send"},
      {SYS_sendmsg, "send"},
      {SYS_nanosleep, "nanosleep"},
      {SYS_clock_nanosleep, "nanosleep"},
      {SYS_clone, "clone"},
      {SYS_ioctl, "ioctl"},
#ifdef __x86_64__
      {SYS_poll, "poll"},
      {SYS_select, "select"},
      {SYS_epoll_wait, "epoll_wait"},
      {SYS_open, "open"},
#endif
  };
  for (auto [known, name] : kNames) {
    if (known == number) return name;
  }
  return nullptr;
}

Registers RegistersOf(const mcontext_t& machine) {
#ifdef __aarch64__
  return {machine.pc, machine.sp, machine.regs[29], machine.regs[30]};
#else
  auto value = [&](int name) { return static_cast<uintptr_t>(machine.gregs[name]); };
  return {value(REG_RIP), value(REG_RSP), value(REG_RBP), Read<uintptr_t>(value(REG_RSP))};
#endif
}

// QEMU 7 enters a signal handler with a misaligned stack, on which SSE instructions fault.
#ifdef __x86_64__
#define ALIGNS_STACK __attribute__((force_align_arg_pointer))
#else
#define ALIGNS_STACK
#endif

double KernelTickMs() {
  timespec tick{};
  clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
  return static_cast<double>(tick.tv_nsec) / 1e6;
}

// The kernel looks at a CPU timer only on its tick, so a signal comes after the time that it stands
// for, and long callbacks get time from short ones before them. Ticks themselves favour nobody.
// So for an interval near the tick, each tick that finds the thread running is a sample, and they
// all weigh about the same: the recent mean of the CPU time between them.
class PosixCpuTimer final : public CpuTimer {
 public:
  PosixCpuTimer(Callback callback, void* data) : callback_(callback), data_(data) {}
  // The signal goes to this same thread, so no handler is running. One that the host has blocked,
  // or a sanitizer has held back, could still come later.
  ~PosixCpuTimer() override {
    if (id_ < 0) return;
    syscall(SYS_timer_delete, id_);
    sigset_t ours;
    sigemptyset(&ours);
    sigaddset(&ours, Signal());
    timespec no_wait{};
    while (sigtimedwait(&ours, nullptr, &no_wait) > 0) continue;
  }

  bool Open() {
    int signal = Signal();
    // The kernel's struct sigevent. The C libraries disagree on the name of its thread field.
    struct {
      void* value;
      int signal, notify, thread, padding[11];
    } event{this, signal, SIGEV_THREAD_ID, static_cast<int>(syscall(SYS_gettid)), {}};
    return signal != 0 && syscall(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &id_) == 0;
  }

  void SetInterval(double ms) override {
    if (std::exchange(interval_ms_, ms) == ms) return;
    double tick = KernelTickMs();
    bool takes_every_tick = ms < tick * 1.5;
    period_ms_ = takes_every_tick ? tick / kPeriodsInTick : ms;
    weight_ms_ = takes_every_tick ? tick : ms;
    samples_in_mean_ = takes_every_tick ? kTicksInMean : 1;
    timespec interval{0, static_cast<long>(period_ms_ * 1e6)};
    itimerspec setting{interval, interval};
    syscall(SYS_timer_settime, id_, 0, &setting, nullptr);
  }

  // A real-time signal that nobody handles. Node's programs cannot listen for those.
  static int ClaimSignal() {
    for (int signal = SIGRTMAX - 5; signal > SIGRTMIN; signal--) {
      struct sigaction action {};
      if (sigaction(signal, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) continue;
      action.sa_sigaction = Handle;
      action.sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK;
      if (sigaction(signal, &action, nullptr) == 0) return signal;
    }
    return 0;
  }

 private:
  ALIGNS_STACK static void Handle(int, siginfo_t* info, void* context) {
    if (info->si_code != SI_TIMER) return;
    int error = errno;
    auto& self = *static_cast<PosixCpuTimer*>(info->si_value.sival_ptr);
    double used = self.period_ms_ * (1.0 + info->si_overrun);
    self.weight_ms_ = self.weight_ms_ + (used - self.weight_ms_) / self.samples_in_mean_;
    self.callback_(self.data_, RegistersOf(static_cast<ucontext_t*>(context)->uc_mcontext),
                   self.weight_ms_);
    errno = error;
  }

  static constexpr double kPeriodsInTick = 16, kTicksInMean = 16;

  Callback callback_;
  void* data_;
  int id_ = -1;
  double interval_ms_ = 0;
  std::atomic<double> period_ms_{0}, weight_ms_{0}, samples_in_mean_{1};
};

}  // namespace

// The kernel checks the counter across cores and stops keeping time by it if it misbehaves.
bool CpuCounterIsSafe() {
  std::string name = ReadFile("/sys/devices/system/clocksource/clocksource0/current_clocksource");
  return CpuCounter() != 0 && (name == "tsc\n" || name == "arch_sys_counter\n");
}

double ThreadSleeps() {
  rusage usage{};
  return getrusage(RUSAGE_THREAD, &usage) == 0 ? static_cast<double>(usage.ru_nvcsw) : NAN;
}

ThreadState::ThreadState(Detail detail)
    : id_(static_cast<int>(syscall(SYS_gettid))),
      schedstat_(Open("/proc/thread-self/schedstat"), File::kOwned),
      syscall_(detail == kWithActivity ? Open("/proc/thread-self/syscall") : -1, File::kOwned),
      stat_(detail == kWithActivity && !syscall_.is_open() ? Open("/proc/thread-self/stat") : -1,
            File::kOwned) {}

double ThreadState::CpuTime() const {
  // How the kernel numbers a thread's CPU clock.
  auto clock = static_cast<clockid_t>(~static_cast<unsigned>(id_) << 3 | 6);
  timespec used{};
  clock_gettime(clock, &used);
  return static_cast<double>(used.tv_sec) * 1e3 + static_cast<double>(used.tv_nsec) / 1e6;
}

ThreadState::Scheduling ThreadState::ReadScheduling() const {
  char buffer[96];
  std::string_view text = ReadText(schedstat_, buffer);
  double time = static_cast<double>(NumberAfter(" ", text)) / 1e6;
  if (time > run_queue_time_) run_queue_time_ = time;
  std::string_view last = text.substr(text.rfind(' ') + 1);
  return {run_queue_time_, static_cast<double>(NumberAfter("", last))};
}

ThreadState::Activity ThreadState::CurrentActivity() const {
  char buffer[256];
  // "running", or the call's number, its arguments, the stack pointer and the program counter.
  std::string_view call = ReadText(syscall_, buffer);
  if (call == "running\n") return {true, false};
  if (!call.empty()) {
    std::string_view without_pc = call.substr(0, call.rfind(' '));
    const char* name = call[0] == '-' ? nullptr : SystemCallName(NumberAfter("", call));
    return {false, true, name, NumberAfter("0x", without_pc.substr(without_pc.rfind(' ') + 1), 16)};
  }
  // The state follows the thread's name, which is in brackets and may hold any itself.
  std::string_view stat = ReadText(stat_, buffer);
  size_t name_end = stat.rfind(") ");
  if (name_end == stat.npos || name_end + 2 >= stat.size()) return {};
  return {stat[name_end + 2] == 'R', stat[name_end + 2] != 'R'};
}

int CpuTimer::Signal() {
  static const int signal = PosixCpuTimer::ClaimSignal();
  return signal;
}

std::unique_ptr<CpuTimer> CpuTimer::Create(Callback callback, void* data) {
  auto timer = std::make_unique<PosixCpuTimer>(callback, data);
  bool can_read = Read<void*>(reinterpret_cast<uintptr_t>(&data)) == data;
  return can_read && timer->Open() ? std::move(timer) : nullptr;
}

}  // namespace loopscope::platform

#else

namespace loopscope::platform {

bool CpuCounterIsSafe() { return false; }
double ThreadSleeps() { return 0; }
ThreadState::Scheduling ThreadState::ReadScheduling() const { return {}; }
std::unique_ptr<CpuTimer> CpuTimer::Create(Callback, void*) { return nullptr; }

#ifndef LOOPSCOPE_WINDOWS
ThreadState::ThreadState(Detail)
    : id_(0), schedstat_(-1, File::kOwned), syscall_(-1, File::kOwned), stat_(-1, File::kOwned) {}
double ThreadState::CpuTime() const { return 0; }
ThreadState::Activity ThreadState::CurrentActivity() const { return {}; }
#endif

}  // namespace loopscope::platform

#endif
