#include "platform/child_process.h"

#include <uv.h>

#include <atomic>
#include <cerrno>

#include "platform/platform.h"

#ifndef _WIN32
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#endif

namespace loopscope::platform {
namespace {

constexpr int kFirstFile = 3;

std::vector<char*> NullTerminated(const std::vector<std::string>& texts) {
  std::vector<char*> list;
  for (const std::string& text : texts) list.push_back(const_cast<char*>(text.c_str()));
  list.push_back(nullptr);
  return list;
}

}  // namespace

#ifdef _WIN32

namespace {

// Starting a process can take seconds, so a thread of its own does that, and then waits for the
// end.
struct Launch {
  void Run();

  std::vector<std::string> command, environment;
  std::vector<int> files;
  int input = -1;
  ChildProcess::Ending ending{};
  std::atomic<bool> has_ended{false};
};

void Launch::Run() {
  std::vector<uv_stdio_container_t> streams(kFirstFile);
  streams[0].flags = UV_INHERIT_FD;
  streams[0].data.fd = input;
  for (int fd : files) {
    streams.emplace_back().flags = fd < 0 ? UV_IGNORE : UV_INHERIT_FD;
    streams.back().data.fd = fd;
  }
  std::vector<char*> arguments = NullTerminated(command), variables = NullTerminated(environment);
  uv_process_options_t options{};
  options.file = arguments[0];
  options.args = arguments.data();
  options.env = variables.data();
  options.flags = UV_PROCESS_DETACHED | UV_PROCESS_WINDOWS_HIDE;
  options.stdio = streams.data();
  options.stdio_count = static_cast<int>(streams.size());
  options.exit_cb = [](uv_process_t* process, int64_t code, int signal) {
    static_cast<Launch*>(process->data)->ending = {static_cast<int>(code), signal};
  };

  uv_loop_t loop;
  uv_process_t process{};
  process.data = this;
  ending.code = uv_loop_init(&loop);
  if (ending.code == 0) {
    ending.code = uv_spawn(&loop, &process, &options);
    uv_run(&loop, UV_RUN_DEFAULT);
    uv_close(reinterpret_cast<uv_handle_t*>(&process), nullptr);
    uv_run(&loop, UV_RUN_DEFAULT);
    uv_loop_close(&loop);
  }
  uv_fs_t request;
  uv_fs_close(nullptr, &request, input, nullptr);
  has_ended = true;
}

struct Child final : ChildProcess {
  ~Child() override {
    uv_fs_t request;
    uv_fs_close(nullptr, &request, wakes, nullptr);
  }

  std::optional<Ending> Poll() override {
    return launch->has_ended ? std::optional(launch->ending) : std::nullopt;
  }
  void Wake() override {
    DWORD written;
    WriteFile(uv_get_osfhandle(wakes), "\n", 1, &written, nullptr);
  }

  int wakes = -1;
  std::shared_ptr<Launch> launch = std::make_shared<Launch>();
};

}  // namespace

std::unique_ptr<ChildProcess> ChildProcess::Start(const std::vector<std::string>& command,
                                                  const std::vector<std::string>& environment,
                                                  const std::vector<int>& files, int& error) {
  uv_file ends[2];
  error = uv_pipe(ends, 0, 0);
  if (error != 0) return nullptr;
  // A child that does not read must not hold up the caller of Wake.
  DWORD mode = PIPE_NOWAIT;
  SetNamedPipeHandleState(uv_get_osfhandle(ends[1]), &mode, nullptr, nullptr);
  auto child = std::make_unique<Child>();
  child->wakes = ends[1];
  Launch& launch = *child->launch;
  launch.command = command;
  launch.environment = environment;
  launch.files = files;
  launch.input = ends[0];

  if (RunDetached([launch = child->launch] { launch->Run(); })) return child;
  File unused(ends[0], File::kOwned);
  error = UV_EAGAIN;
  return nullptr;
}

void BeforeTermination(void (*)()) {}

#else

namespace {

struct Child final : ChildProcess {
  std::optional<Ending> Poll() override {
    int status = 0;
    if (waitpid(pid, &status, WNOHANG) == 0) return std::nullopt;
    return WIFSIGNALED(status) ? Ending{0, WTERMSIG(status)} : Ending{WEXITSTATUS(status), 0};
  }
  void Wake() override { kill(pid, SIGURG); }

  pid_t pid = 0;
};

std::atomic<void (*)()> before_termination{nullptr};
struct sigaction handler_before;

// The signal stays pending until this returns.
void OnTermination(int signal) {
  int error = errno;
  before_termination.load()();
  sigaction(signal, &handler_before, nullptr);
  raise(signal);
  errno = error;
}

}  // namespace

// Not uv_spawn: it forks, which holds up a host with much memory, and it takes over SIGCHLD.
std::unique_ptr<ChildProcess> ChildProcess::Start(const std::vector<std::string>& command,
                                                  const std::vector<std::string>& environment,
                                                  const std::vector<int>& files, int& error) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  auto open_null = [&](int fd) {
    posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
  };
  int target = kFirstFile;
  for (int fd : files) {
    if (fd < 0) open_null(target);
    if (fd >= 0) posix_spawn_file_actions_adddup2(&actions, fd, target);
    target++;
  }
  for (int fd = 0; fd < kFirstFile; fd++) open_null(fd);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);

  auto child = std::make_unique<Child>();
  error = -posix_spawn(&child->pid, command[0].c_str(), &actions, &attributes,
                       NullTerminated(command).data(), NullTerminated(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error == 0 ? std::move(child) : nullptr;
}

void BeforeTermination(void (*callback)()) {
  if (before_termination.exchange(callback) != nullptr) return;
  struct sigaction action {};
  action.sa_handler = OnTermination;
  action.sa_flags = SA_RESTART;
  sigaction(SIGTERM, &action, &handler_before);
}

#endif

}  // namespace loopscope::platform
