// The limits that the process runs under: on CPU time, memory, tasks and address space.
#include "platform/linux_files.h"

#ifdef LOOPSCOPE_LINUX

#include <sys/resource.h>

#include <vector>

namespace loopscope::platform {
namespace {

// What is left to the host, besides the threads of libuv's pool.
constexpr uint64_t kTasksKeptFree = 16;
constexpr uint64_t kBytesKeptFree = 512 << 20;
// glibc reserves an arena of 64 MB for each thread that allocates.
constexpr uint64_t kBytesPerThread = 65 << 20;
constexpr uint64_t kLookForCpuLimitEveryNs = 1'000'000'000;
// Version 1 of cgroups gives a number above this for no limit.
constexpr uint64_t kLargestMemoryLimit = uint64_t{1} << 62;

// The folders of the process's cgroup for a controller, and then of its parents, whose limits apply
// too. Some may not exist: a container has its own cgroup at the root.
std::vector<std::string> CgroupFolders(const std::string& controller) {
  std::string text = ReadFile("/proc/self/cgroup"), root, group;
  // Each line is "id:controllers:path". Version 2 lists none, and has those that no other line has.
  for (size_t start = 0, end; (end = text.find('\n', start)) != text.npos; start = end + 1) {
    size_t list = text.find(':', start) + 1, path = text.find(':', list) + 1;
    if (path <= list || path > end) break;
    std::string controllers = ',' + text.substr(list, path - list - 1) + ',';
    bool is_listed = controllers.find(',' + controller + ',') != text.npos;
    if (!is_listed && controllers != ",,") continue;
    root = is_listed ? "/sys/fs/cgroup/" + controller : "/sys/fs/cgroup";
    group = text.substr(path, end - path);
    if (is_listed) break;
  }
  if (root.empty()) return {};
  if (group == "/") group.clear();
  std::vector<std::string> folders{root + group};
  for (size_t slash; (slash = group.rfind('/')) != group.npos;) {
    group.resize(slash);
    folders.push_back(root + group);
  }
  return folders;
}

// The cpu.stat of the nearest cgroup that has a CPU limit; empty if none has.
std::string FindCpuStat() {
  for (const std::string& folder : CgroupFolders("cpu")) {
    if (NumberAfter("nr_periods ", ReadFile(folder + "/cpu.stat")) > 0) return folder + "/cpu.stat";
  }
  return {};
}

class CpuStat {
 public:
  // Counts on from `earlier`, so that the total never jumps.
  CpuStat(std::string path, double earlier)
      : path_(std::move(path)), file_(Open(path_.c_str()), File::kOwned) {
    offset_ = earlier - ThrottledTime();
  }

  const std::string& path() const { return path_; }
  double ThrottledTime() const {
    char buffer[512];
    std::string_view text = ReadText(file_, buffer);
    return offset_ + static_cast<double>(NumberAfter("throttled_usec ", text)) / 1e3 +
           static_cast<double>(NumberAfter("throttled_time ", text)) / 1e6;
  }

 private:
  std::string path_;
  File file_;
  double offset_ = 0;
};

// Never destroyed, because threads may still be using it at exit.
struct CpuLimit {
  Mutex mutex;
  std::shared_ptr<CpuStat> stat;
  uint64_t next_look = 0;
};
CpuLimit& cpu_limit = *new CpuLimit;

// The threads of all the user's processes, as far as /proc shows them.
uint64_t TasksOf(uid_t user) {
  uint64_t tasks = 0;
  uv_fs_t listing, status;
  uv_fs_scandir(nullptr, &listing, "/proc", 0, nullptr);
  for (uv_dirent_t entry; uv_fs_scandir_next(&listing, &entry) == 0;) {
    if (!FindNumber("", entry.name)) continue;
    std::string folder = std::string("/proc/") + entry.name + "/task";
    // The folder has two links, and one more for each thread.
    if (uv_fs_stat(nullptr, &status, folder.c_str(), nullptr) == 0 && status.statbuf.st_uid == user)
      tasks += status.statbuf.st_nlink - 2;
    uv_fs_req_cleanup(&status);
  }
  uv_fs_req_cleanup(&listing);
  return tasks;
}

bool UserHasRoom(uint64_t tasks) {
  rlimit limit;
  if (getrlimit(RLIMIT_NPROC, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return true;
  std::optional<uint64_t> on_machine = FindNumber("/", ReadFile("/proc/loadavg"));
  if (on_machine && *on_machine + tasks <= limit.rlim_cur) return true;
  // The limit does not bind root, unless it is only the root of a user namespace.
  if (getuid() == 0 && ReadFile("/proc/self/uid_map").find("4294967295") != std::string::npos)
    return true;
  return TasksOf(getuid()) + tasks <= limit.rlim_cur;
}

bool CgroupHasRoom(uint64_t tasks) {
  for (const std::string& folder : CgroupFolders("pids")) {
    std::optional<uint64_t> most = FindNumber("", ReadFile(folder + "/pids.max"));
    if (most && NumberAfter("", ReadFile(folder + "/pids.current")) + tasks > *most) return false;
  }
  return true;
}

bool AddressSpaceHasRoom(uint64_t bytes) {
  rlimit limit;
  if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return true;
  return NumberAfter("", ReadFile("/proc/self/statm")) * getpagesize() + bytes <= limit.rlim_cur;
}

}  // namespace

// A limit can be set, or the process moved under one, at any time. No file is read under the mutex.
double ThrottledTime() {
  std::shared_ptr<CpuStat> stat;
  bool looks;
  {
    Lock lock(cpu_limit.mutex);
    stat = cpu_limit.stat;
    looks = uv_hrtime() >= cpu_limit.next_look;
    if (looks) cpu_limit.next_look = uv_hrtime() + kLookForCpuLimitEveryNs;
  }
  double time = stat ? stat->ThrottledTime() : 0;
  std::string path = looks ? FindCpuStat() : "";
  if (path.empty() || (stat && stat->path() == path)) return time;
  auto found = std::make_shared<CpuStat>(std::move(path), time);
  Lock lock(cpu_limit.mutex);
  cpu_limit.stat = std::move(found);
  return time;
}

// An exact clock has moved at every reading. A tick can fall between two, but not twice in a row.
bool CpuClockCountsTicks() {
  double first = ThreadCpuTime(), second = ThreadCpuTime();
  return first == second || second == ThreadCpuTime();
}

// Each figure has one name in version 2 of cgroups, and another in version 1.
ContainerMemory ReadContainerMemory() {
  std::string limited;
  uint64_t lowest = kLargestMemoryLimit;
  for (const std::string& folder : CgroupFolders("memory")) {
    std::optional<uint64_t> limit = FindNumber(
        "", ReadFile(folder + "/memory.max") + ReadFile(folder + "/memory.limit_in_bytes"));
    if (limit && *limit < lowest) lowest = *limit, limited = folder;
  }
  if (limited.empty()) return {};
  std::string stat = '\n' + ReadFile(limited + "/memory.stat");
  auto either = [&](const char* version_1, const char* version_2) {
    return FindNumber(version_1, stat).value_or(NumberAfter(version_2, stat));
  };
  uint64_t used = either("\ntotal_rss ", "\nanon ") + either("\ntotal_shmem ", "\nshmem ");
  if (used == 0) return {};
  return {static_cast<double>(used), static_cast<double>(lowest)};
}

bool HasRoomForTasks(int count) {
  uint64_t tasks = count + ThreadPoolSize() + kTasksKeptFree;
  return UserHasRoom(tasks) && CgroupHasRoom(tasks);
}

bool HasRoomForThreads(int count) {
  return AddressSpaceHasRoom(count * kBytesPerThread + kBytesKeptFree) && HasRoomForTasks(count);
}

}  // namespace loopscope::platform

#else

namespace loopscope::platform {

double ThrottledTime() { return 0; }
bool CpuClockCountsTicks() { return false; }
ContainerMemory ReadContainerMemory() { return {}; }
bool HasRoomForTasks(int) { return true; }
bool HasRoomForThreads(int) { return true; }

}  // namespace loopscope::platform

#endif
