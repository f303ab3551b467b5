#include "recording/notices.h"

namespace loopscope {
namespace {

// A pipe keeps a write of this size in one piece.
constexpr size_t kLongestLine = 4096;
constexpr size_t kClosingBytes = 16;

json::Object Notice(const char* level, const char* type, const std::string& message,
                    double thread_id) {
  uv_timeval64_t time{};
  uv_gettimeofday(&time);
  return json::Object()
      .Set("level", json::Word(level))
      .Set("time", static_cast<double>(time.tv_sec * 1000 + time.tv_usec / 1000))
      .Set("name", json::Word("loopscope"))
      .Set("type", json::Word(type))
      .Set("msg", json::Word(message.c_str()))
      .Set("pid", uv_os_getpid())
      .Set("threadId", thread_id);
}

// All the time of a hang is in the present phase.
const char* PhaseOf(const RawStall& hang) {
  return kPhaseNames[std::max_element(hang.phases, hang.phases + kPhaseCount) - hang.phases];
}

}  // namespace

std::string WarningNotice(const std::string& message) {
  return Notice("warn", "warning", message, 0).End() + '\n';
}

std::string HangMessage(const RawStall& hang) {
  return "event loop stuck for " + json::Number(hang.duration, 0) + " ms in " + PhaseOf(hang) +
         (hang.starvation ? ": microtask starvation" : "");
}

std::string HangNotice(const RawStall& hang, double thread_id, const Sample* sample) {
  json::Object notice = Notice("error", "hang", HangMessage(hang), thread_id);
  notice.Set("phase", json::Word(PhaseOf(hang)))
      .Set("iteration", hang.iteration)
      .Set("start", json::Number(hang.start, 3))
      .Set("duration", json::Number(hang.duration, 3))
      .SetFlag("starvation", hang.starvation)
      .Set("waitsIn", json::Word(sample ? sample->system_call : nullptr));
  if (sample == nullptr) return notice.Set("stack", "null").End() + '\n';

  json::List stack;
  for (const auto& frame : sample->stack) {
    Position at = frame->position.line > 0 ? frame->position : frame->function_start;
    json::Object entry;
    entry.Set("function", frame->function)
        .Set("file", frame->script->url)
        .Set("line", at.line)
        .Set("column", at.column);
    if (notice.length() + stack.length() + entry.length() + kClosingBytes > kLongestLine) break;
    stack.Add(entry.End());
  }
  return notice.Set("stack", stack.End()).End() + '\n';
}

}  // namespace loopscope
