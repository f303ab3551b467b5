#include "platform/platform.h"

#if defined(__linux__) && (defined(__x86_64__) || defined(__aarch64__))

#include <fcntl.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <charconv>
#include <string>

// Timers and process_vm_readv go through syscall(), and numbers through from_chars, because the
// usual functions would tie a prebuild to the glibc that built it.
namespace loopscope::platform {
namespace {

int Open(const char* path) { return open(path, O_RDONLY | O_CLOEXEC); }

template <size_t kSize>
std::string_view ReadText(const File& file, char (&buffer)[kSize]) {
  ssize_t length = file.is_open() ? pread(file.fd(), buffer, kSize, 0) : 0;
  return {buffer, static_cast<size_t>(std::max<ssize_t>(length, 0))};
}

// The number that follows the first `label` in `text`, or 0.
uint64_t NumberAfter(std::string_view label, std::string_view text, int base = 10) {
  uint64_t number = 0;
  size_t at = text.find(label);
  if (at != text.npos) {
    std::from_chars(text.data() + at + label.size(), text.data() + text.size(), number, base);
  }
  return number;
}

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

// The cpu.stat of the process's cgroup, if that has a limit. A container has its own at the root.
int OpenCpuStat() {
  char buffer[4096];
  std::string_view groups = ReadText(File(Open("/proc/self/cgroup"), File::kOwned), buffer);
  for (auto [label, root] : {std::pair{":cpu,cpuacct:", "/sys/fs/cgroup/cpu"},
                             {":cpu:", "/sys/fs/cgroup/cpu"},
                             {"0::", "/sys/fs/cgroup"}}) {
    size_t at = groups.find(label);
    if (at == groups.npos) continue;
    std::string group(
        groups.substr(at, groups.find('\n', at) - at).substr(std::string_view(label).size()));
    // The limit may be a parent's.
    for (;; group.resize(group.rfind('/'))) {
      std::string path = root + group + "/cpu.stat";
      char text[512];
      if (NumberAfter("nr_periods ", ReadText(File(Open(path.c_str()), File::kOwned), text)) > 0) {
        return Open(path.c_str());
      }
      if (group.find('/') == group.npos) return -1;
    }
  }
  return -1;
}

long ReadOwnMemory(const iovec* target, const iovec* sources, size_t count) {
  static const pid_t process = getpid();
  return syscall(SYS_process_vm_readv, process, target, 1, sources, count, 0);
}

// Open only where process_vm_readv is refused, as by an old seccomp profile or an emulator.
int MemoryFile() {
  static const int fd = [] {
    char source = 0, target;
    iovec from{&source, 1}, to{&target, 1};
    return ReadOwnMemory(&to, &from, 1) == 1 ? -1 : Open("/proc/self/mem");
  }();
  return fd;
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
    if (interval_ms_.exchange(ms) == ms) return;
    timespec interval{0, static_cast<long>(ms * 1e6)};
    itimerspec setting{interval, interval};
    syscall(SYS_timer_settime, id_, 0, &setting, nullptr);
  }

 private:
  static int Signal() {
    static const int signal = ClaimSignal();
    return signal;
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

  ALIGNS_STACK static void Handle(int, siginfo_t* info, void* context) {
    if (info->si_code != SI_TIMER) return;
    int error = errno;
    auto& self = *static_cast<PosixCpuTimer*>(info->si_value.sival_ptr);
    self.callback_(self.data_, RegistersOf(static_cast<ucontext_t*>(context)->uc_mcontext),
                   self.interval_ms_ * (1.0 + info->si_overrun));
    errno = error;
  }

  Callback callback_;
  void* data_;
  int id_ = -1;
  std::atomic<double> interval_ms_{0};
};

}  // namespace

// The kernel checks the counter across cores and stops keeping time by it if it misbehaves.
bool CpuCounterIsSafe() {
  char buffer[32];
  File source(Open("/sys/devices/system/clocksource/clocksource0/current_clocksource"),
              File::kOwned);
  std::string_view name = ReadText(source, buffer);
  return CpuCounter() != 0 && (name == "tsc\n" || name == "arch_sys_counter\n");
}

bool ReadMemory(uintptr_t address, void* target, size_t bytes) {
  iovec from{reinterpret_cast<void*>(address), bytes}, to{target, bytes};
  long read = MemoryFile() < 0 ? ReadOwnMemory(&to, &from, 1)
                               : syscall(SYS_pread64, MemoryFile(), target, bytes, address);
  return read == static_cast<long>(bytes);
}

void ReadWords(uintptr_t* addresses, size_t count) {
  constexpr size_t kBatch = 32;
  while (count > 0) {
    size_t batch = std::min(count, kBatch);
    iovec sources[kBatch], target{addresses, batch * sizeof *addresses};
    for (size_t index = 0; index < batch; index++) {
      sources[index] = {reinterpret_cast<void*>(addresses[index]), sizeof *addresses};
    }
    // The kernel stops at the first address that it cannot read.
    size_t done = MemoryFile() < 0 ? std::max(ReadOwnMemory(&target, sources, batch), 0L) / 8 : 0;
    if (done < batch) {
      addresses[done] = Read<uintptr_t>(reinterpret_cast<uintptr_t>(sources[done].iov_base));
      done++;
    }
    addresses += done;
    count -= done;
  }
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

double ThreadState::RunQueueTime() const {
  char buffer[96];
  double time = static_cast<double>(NumberAfter(" ", ReadText(schedstat_, buffer))) / 1e6;
  if (time > run_queue_time_) run_queue_time_ = time;
  return run_queue_time_;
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

double ThrottledTime() {
  static const File& stat = *new File(OpenCpuStat(), File::kOwned);
  char buffer[512];
  std::string_view text = ReadText(stat, buffer);
  return static_cast<double>(NumberAfter("throttled_usec ", text)) / 1e3 +
         static_cast<double>(NumberAfter("throttled_time ", text)) / 1e6;
}

std::unique_ptr<CpuTimer> CpuTimer::Create(Callback callback, void* data) {
  auto timer = std::make_unique<PosixCpuTimer>(callback, data);
  bool can_read = Read<void*>(reinterpret_cast<uintptr_t>(&data)) == data;
  return can_read && timer->Open() ? std::move(timer) : nullptr;
}

}  // namespace loopscope::platform

#else

#include <algorithm>

namespace loopscope::platform {

bool CpuCounterIsSafe() { return false; }
bool ReadMemory(uintptr_t, void*, size_t) { return false; }
void ReadWords(uintptr_t* addresses, size_t count) { std::fill_n(addresses, count, 0); }

ThreadState::ThreadState(Detail)
    : id_(0), schedstat_(-1, File::kOwned), syscall_(-1, File::kOwned), stat_(-1, File::kOwned) {}
double ThreadState::CpuTime() const { return 0; }
double ThreadState::RunQueueTime() const { return 0; }
ThreadState::Activity ThreadState::CurrentActivity() const { return {}; }

double ThrottledTime() { return 0; }
std::unique_ptr<CpuTimer> CpuTimer::Create(Callback, void*) { return nullptr; }

}  // namespace loopscope::platform

#endif
