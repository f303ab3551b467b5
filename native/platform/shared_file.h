// Files that several processes use at once.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "platform/platform.h"

namespace loopscope::platform {

// An open file. Its lock is released by the kernel however the process ends, execve included, so
// other processes can tell from it whether this one is alive.
class SharedFile {
 public:
  enum Access { kRead, kReadAndWrite, kCreate };

  // Null if it cannot be opened.
  static std::shared_ptr<SharedFile> Open(const std::string& path, Access access);

  SharedFile(std::string path, int fd);

  const std::string& path() const { return path_; }
  // Negative once the host has closed it.
  int fd() const;
  // Whether another process could open it: its path still leads to it, for the present user.
  bool IsReachable() const;
  bool Rename(std::string path);

  // Null on failure, or if the file is shorter. The memory outlives the descriptor.
  std::shared_ptr<void> Map(size_t bytes) const;
  bool WriteAt(uint64_t offset, std::string_view bytes) const;
  std::string ReadAt(uint64_t offset, size_t bytes) const;
  void Truncate(uint64_t bytes) const;

  bool TryLock();
  void Unlock();
  bool IsLockedByOther();

 private:
  std::string path_;
  File file_;
};

// Whether both descriptors stand for one file.
bool IsSameFile(int fd, int other);
// Whether a write to a pipe or socket would have to wait.
bool IsFull(int fd);

bool IsLocked(const std::string& path);
void Remove(const std::string& path);
// Removes a folder with its entries, unless one is locked, or is a `.draft` that is about to be.
void RemoveIfUnused(const std::string& folder);

}  // namespace loopscope::platform
