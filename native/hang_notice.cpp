#include "hang_notice.h"

#include <uv.h>

#include <cstdio>
#include <string>

#include "platform.h"

namespace loopscope {
namespace {

// A pipe keeps a write of this size in one piece.
constexpr size_t kLongestLine = 4096;

// Formatted as integers, which no locale changes.
std::string Whole(double value) { return std::to_string(static_cast<long long>(value)); }

std::string Milliseconds(double value) {
  auto microseconds = static_cast<long long>(value * 1000);
  char text[32];
  std::snprintf(text, sizeof text, "%lld.%03lld", microseconds / 1000, microseconds % 1000);
  return text;
}

std::string Quoted(const std::string& text) {
  std::string quoted = "\"";
  for (unsigned char character : text) {
    if (character < 0x20 || character == 0x7f) {
      char escape[8];
      std::snprintf(escape, sizeof escape, "\\u%04x", character);
      quoted += escape;
      continue;
    }
    if (character == '"' || character == '\\') quoted += '\\';
    quoted += static_cast<char>(character);
  }
  return quoted + '"';
}

std::string Line(const Hang& hang) {
  uv_timeval64_t time{};
  uv_gettimeofday(&time);
  std::string phase = kPhaseNames[hang.phase];
  std::string line =
      R"({"level":"error","time":)" + std::to_string(time.tv_sec * 1000 + time.tv_usec / 1000) +
      R"(,"name":"loopscope","type":"hang","msg":"event loop stuck for )" + Whole(hang.duration) +
      " ms in " + phase + (hang.starvation ? ": microtask starvation" : "") + R"(","pid":)" +
      std::to_string(uv_os_getpid()) + R"(,"threadId":)" + Whole(hang.thread_id) + R"(,"phase":")" +
      phase + R"(","iteration":)" + Whole(hang.iteration) + R"(,"start":)" +
      Milliseconds(hang.start) + R"(,"duration":)" + Milliseconds(hang.duration) +
      R"(,"starvation":)" + (hang.starvation ? "true" : "false") + R"(,"stack":)";
  if (hang.stack == nullptr) return line + "null}\n";

  line += '[';
  for (const engine::Frame& frame : *hang.stack) {
    std::string entry = std::string(line.back() == '[' ? "" : ",") + R"({"function":)" +
                        Quoted(frame.function) + R"(,"file":)" + Quoted(frame.file) +
                        R"(,"line":)" + std::to_string(frame.line) + R"(,"column":)" +
                        std::to_string(frame.column) + '}';
    if (line.size() + entry.size() + 3 > kLongestLine) break;
    line += entry;
  }
  return line + "]}\n";
}

struct Write {
  int fd;
  std::string line;
  std::shared_ptr<std::atomic<bool>> writing;

  ~Write() { writing->store(false); }

  // Node ignores SIGPIPE, so a closed pipe is only an error, and there is nobody to tell.
  static void Run(void* argument) {
    std::unique_ptr<Write> self(static_cast<Write*>(argument));
    uv_fs_t request;
    uv_buf_t buffer = uv_buf_init(self->line.data(), static_cast<unsigned>(self->line.size()));
    uv_fs_write(nullptr, &request, self->fd, &buffer, 1, -1, nullptr);
    uv_fs_req_cleanup(&request);
  }
};

}  // namespace

void HangOutlet::Report(const Hang& hang) {
  reported_at_ = hang.start + hang.duration;
  if (writing_->exchange(true)) return;
  auto* write = new Write{fd_, Line(hang), writing_};
  if (!platform::RunDetached(Write::Run, write)) delete write;
}

}  // namespace loopscope
