// What the sampler needs of Windows on x64: to read memory, and to stop and look at a thread.
#include <algorithm>

#include "platform/platform.h"

#ifdef LOOPSCOPE_WINDOWS

namespace loopscope::platform {
namespace {

// A thread in the kernel seems to stand in the small function of ntdll's through which it got
// there.
bool IsInWait(uintptr_t pc) {
  constexpr uintptr_t kStubBytes = 32;
  static const std::vector<uintptr_t>& stubs = *[] {
    auto* found = new std::vector<uintptr_t>;
    for (const char* name :
         {"NtWaitForSingleObject", "NtWaitForMultipleObjects", "NtWaitForAlertByThreadId",
          "NtDelayExecution", "NtRemoveIoCompletionEx"})
      found->push_back(
          reinterpret_cast<uintptr_t>(GetProcAddress(GetModuleHandleW(L"ntdll"), name)));
    return found;
  }();
  return std::any_of(stubs.begin(), stubs.end(),
                     [&](uintptr_t stub) { return pc - stub < kStubBytes; });
}

}  // namespace

bool ReadMemory(uintptr_t address, void* target, size_t bytes) {
  return ReadProcessMemory(GetCurrentProcess(), reinterpret_cast<void*>(address), target, bytes,
                           nullptr);
}

ThreadState::ThreadState(Detail)
    : id_(static_cast<int>(GetCurrentThreadId())),
      handle_(OpenThread(THREAD_SUSPEND_RESUME | THREAD_GET_CONTEXT | THREAD_QUERY_INFORMATION,
                         FALSE, GetCurrentThreadId()),
              CloseHandle),
      schedstat_(-1, File::kOwned),
      syscall_(-1, File::kOwned),
      stat_(-1, File::kOwned) {}

double ThreadState::CpuTime() const { return CpuTimeOf(handle_.get()); }

// As at the latest sample. Windows does not tell a thread that runs from one that is ready to, or
// that waits for a disk.
ThreadState::Activity ThreadState::CurrentActivity() const {
  return {false, suspended_at_ != 0 && IsInWait(suspended_at_)};
}

bool ThreadState::CanSuspend() { return true; }

// The thread may run on after SuspendThread. GetThreadContext waits until it has stopped.
void ThreadState::WhileSuspended(const std::function<void(const Registers&)>& callback) const {
  if (SuspendThread(handle_.get()) == static_cast<DWORD>(-1)) return;
  CONTEXT context{};
  context.ContextFlags = CONTEXT_CONTROL | CONTEXT_INTEGER;
  if (GetThreadContext(handle_.get(), &context))
    callback({context.Rip, context.Rsp, context.Rbp, Read<uintptr_t>(context.Rsp)});
  suspended_at_ = context.Rip;
  ResumeThread(handle_.get());
}

}  // namespace loopscope::platform

#else

namespace loopscope::platform {

bool ThreadState::CanSuspend() { return false; }
void ThreadState::WhileSuspended(const std::function<void(const Registers&)>&) const {}

}  // namespace loopscope::platform

#endif
