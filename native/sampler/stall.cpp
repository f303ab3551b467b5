#include "sampler/stall.h"

#include <map>

namespace loopscope {
namespace {

// A record that outgrew the recording would be lost, stall and all.
constexpr size_t kMostMapBytesInRecord = 4 << 20;
// Less is the time between the readings of two clocks.
constexpr double kLeastOffCpuMs = 0.02;

// A list that holds each distinct item once.
template <typename Key>
class Table {
 public:
  template <typename Write>
  double IndexOf(const Key& key, Write write) {
    auto [entry, is_new] = indexes_.try_emplace(key, indexes_.size());
    if (is_new) items_.Add(write());
    return static_cast<double>(entry->second);
  }
  std::string End() const { return items_.End(); }

 private:
  std::map<Key, size_t> indexes_;
  json::List items_;
};

// `map_bytes` is what the record has room for. A map that does not fit comes with a later one.
std::string ScriptJson(Script& script, Reader reader, size_t& map_bytes) {
  json::Object value;
  value.Set("id", script.id).Set("url", script.url);
  if (!script.source_map_url.empty()) value.Set("sourceMapUrl", script.source_map_url);
  if (!script.inline_map || reader.maps_forgotten < 0) return value.End();

  if (script.sent_at[reader.kind] != reader.maps_forgotten) {
    auto url = script.inline_map->url.lock();
    if (url && url->size() > map_bytes) return value.End();
    if (url) {
      value.Set("sourceMapUrl", *url);
      map_bytes -= url->size();
      script.sent_at[reader.kind] = reader.maps_forgotten;
    } else {
      script.map_is_wanted = true;
    }
  }
  return value.Set("sourceMapId", script.inline_map->id).End();
}

std::string FrameJson(const Frame& frame, double script) {
  json::List value;
  value.Add(frame.function);
  value.Add(json::Number(script));
  for (int number : {frame.position.line, frame.position.column, frame.function_start.line,
                     frame.function_start.column}) {
    value.Add(json::Number(number));
  }
  return value.End();
}

std::string TimesJson(const CauseTimes& times) {
  return json::Object()
      .Set("cpu", times.cpu)
      .Set("gc", times.gc.wall)
      .Set("gcCpu", times.gc.cpu)
      .Set("runQueue", times.run_queue)
      .Set("throttled", times.throttled)
      .Set("suspended", times.suspended)
      .Set("runnable", times.runnable)
      .Set("asleep", times.asleep)
      .Set("sleeps", times.sleeps)
      .End();
}

std::string BlockJson(const Block& block) {
  return json::Object()
      .Set("start", block.start)
      .Set("duration", block.duration)
      .Set("phase", static_cast<double>(block.phase))
      .Set("callbacks", block.callbacks)
      .SetFlag("starvation", block.starvation)
      .Set("times", TimesJson(block.times))
      .End();
}

}  // namespace

void WriteRawStall(const RawStall& facts, json::Object& record) {
  json::List phases;
  for (double time : facts.phases) phases.Add(json::Number(time));
  record.Set("start", facts.start)
      .Set("duration", facts.duration)
      .Set("iteration", facts.iteration)
      .Set("phases", phases.End())
      .Set("earlierWait", facts.earlier_wait)
      .Set("watchedFrom", facts.watched_from)
      .Set("callbacks", facts.callbacks.count)
      .Set("longestCallback", facts.callbacks.longest)
      .Set("longestCallbackStart", facts.callbacks.longest_start)
      .Set("expected", facts.callbacks.expected)
      .SetFlag("starvation", facts.starvation)
      .SetFlag("unfinished", facts.unfinished);
  record.Set("times", facts.times ? TimesJson(*facts.times) : "null");
  if (facts.serving) record.SetFlag("serving", true);
  if (!facts.out_of_heap.empty()) record.Set("outOfHeap", facts.out_of_heap);
  json::List blocks;
  for (const Block& block : facts.blocks) blocks.Add(BlockJson(block));
  if (!facts.blocks.empty()) record.Set("blocks", blocks.End());
}

void WriteSamples(const std::vector<Sample>& samples, Reader reader, const ContextOf& context_of,
                  json::Object& record) {
  constexpr const char* kStates[] = {"running", "asleep", "gc", "any"};
  Table<const Script*> scripts;
  Table<std::string> frames, stacks, native_frames, native_stacks, contexts;
  std::map<const Frame*, std::string> frame_indexes;
  auto add = [](Table<std::string>& table, const std::string& text) {
    return table.IndexOf(text, [&] { return text; });
  };

  size_t map_bytes = kMostMapBytesInRecord;
  json::List list;
  for (const Sample& sample : samples) {
    json::List stack;
    for (const auto& frame : sample.stack) {
      std::string& index = frame_indexes[frame.get()];
      if (index.empty()) {
        double script = scripts.IndexOf(
            frame->script.get(), [&] { return ScriptJson(*frame->script, reader, map_bytes); });
        index = json::Number(add(frames, FrameJson(*frame, script)));
      }
      stack.Add(index);
    }
    json::Object value;
    value.Set("serial", sample.serial)
        .Set("time", json::Number(sample.time, 3))
        .Set("weight", json::Number(sample.weight, 3))
        .Set("state", json::Word(kStates[static_cast<int>(sample.state)]))
        .Set("stack", add(stacks, stack.End()));
    json::List native;
    for (const auto& frame : sample.native)
      native.Add(
          json::Number(add(native_frames, '[' + frame->function + ',' + frame->library + ']')));
    if (!sample.native.empty()) value.Set("native", add(native_stacks, native.End()));
    auto [queued, slept] = sample.off_cpu;
    if (queued >= kLeastOffCpuMs) value.Set("queued", json::Number(queued, 2));
    if (slept >= kLeastOffCpuMs) value.Set("slept", json::Number(slept, 2));
    if (sample.late) value.SetFlag("late", true);
    if (sample.expected) value.SetFlag("expected", true);
    if (sample.system_call != nullptr) value.Set("systemCall", json::Word(sample.system_call));
    if (const std::string* context = context_of(sample))
      value.Set("context", add(contexts, *context));
    list.Add(value.End());
  }
  record.Set("scripts", scripts.End())
      .Set("frames", frames.End())
      .Set("stacks", stacks.End())
      .Set("nativeFrames", native_frames.End())
      .Set("nativeStacks", native_stacks.End())
      .Set("contexts", contexts.End())
      .Set("samples", list.End());
}

}  // namespace loopscope
