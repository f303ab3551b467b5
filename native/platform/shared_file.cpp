#include "platform/shared_file.h"

#include <algorithm>

#ifndef _WIN32
#include <poll.h>
#include <sys/file.h>
#endif

namespace loopscope::platform {
namespace {

// A synchronous request of libuv's, which needs no loop.
struct Request : uv_fs_t {
  Request() : uv_fs_t{} {}
  ~Request() { uv_fs_req_cleanup(this); }
};

bool IsFreshDraft(const std::string& path) {
  constexpr std::string_view kSuffix = ".draft";
  constexpr int64_t kFreshSeconds = 10;
  Request request;
  uv_timeval64_t now{};
  uv_gettimeofday(&now);
  return path.size() > kSuffix.size() && path.substr(path.size() - kSuffix.size()) == kSuffix &&
         (uv_fs_stat(nullptr, &request, path.c_str(), nullptr) != 0 ||
          now.tv_sec - request.statbuf.st_mtim.tv_sec < kFreshSeconds);
}

enum class LockKind { kShared, kExclusive, kNone };

bool SetLock(int fd, LockKind kind) {
#ifdef _WIN32
  // Windows forbids others to read or write what is locked, so this byte lies far past the end.
  OVERLAPPED place{};
  place.OffsetHigh = 1;
  HANDLE file = uv_get_osfhandle(fd);
  if (kind == LockKind::kNone) return UnlockFileEx(file, 0, 1, 0, &place);
  DWORD mode = kind == LockKind::kExclusive ? LOCKFILE_EXCLUSIVE_LOCK : 0;
  return LockFileEx(file, mode | LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0, &place);
#else
  constexpr int kOperations[] = {LOCK_SH, LOCK_EX, LOCK_UN};
  return flock(fd, kOperations[static_cast<int>(kind)] | LOCK_NB) == 0;
#endif
}

}  // namespace

std::shared_ptr<SharedFile> SharedFile::Open(const std::string& path, Access access) {
  constexpr int kFlags[] = {UV_FS_O_RDONLY, UV_FS_O_RDWR, UV_FS_O_RDWR | UV_FS_O_CREAT};
  Request request;
  int fd = uv_fs_open(nullptr, &request, path.c_str(), kFlags[access], 0600, nullptr);
  return fd < 0 ? nullptr : std::make_shared<SharedFile>(path, fd);
}

SharedFile::SharedFile(std::string path, int fd)
    : path_(std::move(path)), file_(fd, File::kOwned) {}

int SharedFile::fd() const { return file_.SameAs(file_) ? file_.fd() : -1; }

bool SharedFile::IsReachable() const {
  Request request;
  return fd() >= 0 && uv_fs_stat(nullptr, &request, path_.c_str(), nullptr) == 0 &&
         FileId::Of(request.statbuf) == file_.id();
}

bool SharedFile::Rename(std::string path) {
  Request request;
  if (uv_fs_rename(nullptr, &request, path_.c_str(), path.c_str(), nullptr) != 0) return false;
  path_ = std::move(path);
  return true;
}

// To touch a mapping past the end of its file is fatal.
std::shared_ptr<void> SharedFile::Map(size_t bytes) const {
  Request request;
  if (uv_fs_fstat(nullptr, &request, file_.fd(), nullptr) != 0 || request.statbuf.st_size < bytes)
    return nullptr;
  void* memory = MapFile(file_.fd(), bytes, true);
  if (memory == nullptr) return nullptr;
  return {memory, [bytes](void* mapped) { UnmapFile(mapped, bytes); }};
}

bool SharedFile::WriteAt(uint64_t offset, std::string_view bytes) const {
  Request request;
  uv_buf_t buffer =
      uv_buf_init(const_cast<char*>(bytes.data()), static_cast<unsigned>(bytes.size()));
  return uv_fs_write(nullptr, &request, fd(), &buffer, 1, static_cast<int64_t>(offset), nullptr) ==
         static_cast<int>(bytes.size());
}

std::string SharedFile::ReadAt(uint64_t offset, size_t bytes) const {
  Request request;
  std::string text(bytes, 0);
  uv_buf_t buffer = uv_buf_init(text.data(), static_cast<unsigned>(bytes));
  int read = uv_fs_read(nullptr, &request, fd(), &buffer, 1, static_cast<int64_t>(offset), nullptr);
  text.resize(std::max(read, 0));
  return text;
}

void SharedFile::Truncate(uint64_t bytes) const {
  Request request;
  uv_fs_ftruncate(nullptr, &request, fd(), static_cast<int64_t>(bytes), nullptr);
}

bool SharedFile::TryLock() { return SetLock(fd(), LockKind::kExclusive); }

void SharedFile::Unlock() { SetLock(fd(), LockKind::kNone); }

bool SharedFile::IsLockedByOther() {
  if (!SetLock(file_.fd(), LockKind::kShared)) return true;
  SetLock(file_.fd(), LockKind::kNone);
  return false;
}

bool IsSameFile(int fd, int other) {
  File first(fd, File::kBorrowed), second(other, File::kBorrowed);
  return first.is_open() && second.is_open() && first.id() == second.id();
}

bool IsFull([[maybe_unused]] int fd) {
#ifdef _WIN32
  return false;
#else
  pollfd wanted{fd, POLLOUT, 0};
  return poll(&wanted, 1, 0) == 0;
#endif
}

// A file that cannot be opened for want of descriptors may well be locked.
bool IsLocked(const std::string& path) {
  if (auto file = SharedFile::Open(path, SharedFile::kRead)) return file->IsLockedByOther();
  Request request;
  return uv_fs_stat(nullptr, &request, path.c_str(), nullptr) == 0;
}

void Remove(const std::string& path) {
#ifdef _WIN32
  // Windows refuses to unlink a mapped file, but can delete it when its last user closes it.
  Request opening;
  File file(
      uv_fs_open(nullptr, &opening, path.c_str(), UV_FS_O_RDWR | UV_FS_O_TEMPORARY, 0, nullptr),
      File::kOwned);
  if (file.is_open()) return;
#endif
  Request as_file, as_folder;
  if (uv_fs_unlink(nullptr, &as_file, path.c_str(), nullptr) != 0)
    uv_fs_rmdir(nullptr, &as_folder, path.c_str(), nullptr);
}

void RemoveIfUnused(const std::string& folder) {
  Request listing;
  if (uv_fs_scandir(nullptr, &listing, folder.c_str(), 0, nullptr) < 0) return;
  std::vector<std::string> paths;
  for (uv_dirent_t entry; uv_fs_scandir_next(&listing, &entry) == 0;) {
    const std::string& path = paths.emplace_back(folder + '/' + entry.name);
    if (IsFreshDraft(path) || IsLocked(path)) return;
  }
  for (const std::string& path : paths) Remove(path);
  Remove(folder);
}

}  // namespace loopscope::platform
