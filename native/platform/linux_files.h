// Reads the small text files of /proc and /sys. Numbers go through from_chars, and some calls
// through syscall(), because the usual functions would tie a prebuild to the glibc that built it.
#pragma once

#include "platform/platform.h"

#if defined(__linux__) && (defined(__x86_64__) || defined(__aarch64__)) && \
    !defined(LOOPSCOPE_PORTABLE)
#define LOOPSCOPE_LINUX

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <string>

namespace loopscope::platform {

inline int Open(const char* path) { return open(path, O_RDONLY | O_CLOEXEC); }

template <size_t kSize>
std::string_view ReadText(const File& file, char (&buffer)[kSize]) {
  ssize_t length = file.is_open() ? pread(file.fd(), buffer, kSize, 0) : 0;
  return {buffer, static_cast<size_t>(std::max<ssize_t>(length, 0))};
}

// Empty if it cannot be read.
inline std::string ReadFile(const std::string& path) {
  File file(Open(path.c_str()), File::kOwned);
  std::string text;
  char buffer[4096];
  for (ssize_t length; (length = read(file.fd(), buffer, sizeof buffer)) > 0;)
    text.append(buffer, length);
  return text;
}

// The number that follows the first `label` in `text`.
inline std::optional<uint64_t> FindNumber(std::string_view label, std::string_view text,
                                          int base = 10) {
  size_t at = text.find(label);
  if (at == text.npos) return std::nullopt;
  uint64_t number = 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data() + at + label.size(), end, number, base).ec != std::errc())
    return std::nullopt;
  return number;
}

// The same, or 0.
inline uint64_t NumberAfter(std::string_view label, std::string_view text, int base = 10) {
  return FindNumber(label, text, base).value_or(0);
}

}  // namespace loopscope::platform

#endif
