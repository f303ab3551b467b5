#include "recording/hang_notice.h"

namespace loopscope {
namespace {

// A pipe keeps a write of this size in one piece.
constexpr size_t kLongestLine = 4096;
constexpr size_t kClosingBytes = 16;

}  // namespace

std::string HangNotice(const StallFacts& hang, Phase phase, double thread_id,
                       const Sample* sample) {
  uv_timeval64_t time{};
  uv_gettimeofday(&time);
  std::string message = "event loop stuck for " + json::Number(hang.duration, 0) + " ms in " +
                        kPhaseNames[phase] + (hang.starvation ? ": microtask starvation" : "");
  json::Object notice;
  notice.Set("level", json::Word("error"))
      .Set("time", static_cast<double>(time.tv_sec * 1000 + time.tv_usec / 1000))
      .Set("name", json::Word("loopscope"))
      .Set("type", json::Word("hang"))
      .Set("msg", json::Word(message.c_str()))
      .Set("pid", uv_os_getpid())
      .Set("threadId", thread_id)
      .Set("phase", json::Word(kPhaseNames[phase]))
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
