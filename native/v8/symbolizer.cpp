#include "v8/symbolizer.h"

#include <algorithm>

#include "recording/json.h"
#include "v8/inline_maps.h"

namespace loopscope {
namespace {

using v8::Layout;
using v8::Tagged;

constexpr size_t kMostFrames = 8192;
// The threads share the first. With less than the second, a large bundle's lines would not fit.
constexpr size_t kMostScriptBytes = 16 << 20, kLeastShareBytes = 2 << 20;
constexpr size_t kEntryBytes = 256;
constexpr int kLongestName = 1024;
constexpr size_t kLongestRepeatedUrl = 256;
constexpr int kLongestSourceMapUrl = 1 << 20;
constexpr int kSearchStep = 64 << 10;

// Anything but a string counts as an empty one.
std::u16string TextOf(Tagged string, int longest = kLongestName) {
  std::u16string text;
  if (!v8::AppendText(string, 0, std::min(v8::StringLength(string), longest), text)) text.clear();
  return text;
}

struct FunctionFacts {
  std::u16string name;
  int start = 0;
  int end = 0;
  bool is_named = !name.empty();  // Or else the name is only inferred.
};

// A ScopeInfo lists the variables that closures share, then the function's name, a number, and the
// name that V8 inferred. The function's extent comes before all these, or in older V8 after them.
FunctionFacts ReadFunction(Tagged scope_info) {
  constexpr int kMostNamesInPlace = 74;
  auto slot = [&](int index) { return v8::Field(scope_info, 8 + 8 * index); };
  int locals = std::clamp(v8::IntegerOf(slot(Layout().scope_local_count_index)), 0, 1 << 24);
  int name = Layout().scope_first_local_index + locals + (locals > kMostNamesInPlace ? 1 : locals);
  Tagged inferred = slot(name + 2);
  int extent = Layout().scope_local_count_index + 1;
  if (extent == Layout().scope_first_local_index) extent = name + (v8::IsObject(inferred) ? 3 : 2);

  FunctionFacts facts{TextOf(slot(name)), v8::IntegerOf(slot(extent)),
                      v8::IntegerOf(slot(extent + 1))};
  if (facts.name.empty()) facts.name = TextOf(inferred);
  return facts;
}

// A computed key leaves a function's name in its last field. Object.defineProperty, with which
// esbuild keeps names, leaves it in a dictionary of keys, values and details.
std::u16string GivenName(Tagged function) {
  constexpr uint32_t kLargestDictionary = 128;
  Tagged properties = v8::Field(function, Layout().object_properties);
  uintptr_t map = v8::Field(function, 0) - 1;
  if (platform::Read<uint32_t>(map + Layout().map_flags) >> Layout().map_is_dictionary_bit & 1) {
    for (uint32_t index = 0, end = std::min(v8::Length(properties), kLargestDictionary);
         index < end; index++) {
      if (TextOf(v8::Element(properties, index), 5) == u"name")
        return TextOf(v8::Element(properties, index + 1));
    }
  }
  auto words = platform::Read<uint8_t>(map + Layout().map_instance_words);
  return TextOf(v8::Field(function, 8 * (words - 1)));
}

// Node 20 puts the script one step further away while a debugger or coverage knows the function.
Tagged ScriptOf(Tagged shared_info) {
  constexpr int kDebugInfoScript = 24;
  Tagged script = v8::Field(shared_info, Layout().shared_script);
  if (v8::TypeOf(script) == Layout().debug_info_type) script = v8::Field(script, kDebugInfoScript);
  return v8::TypeOf(script) == Layout().script_type ? script : 0;
}

}  // namespace

Stack Symbolizer::Symbolize(const RawStack& raw) {
  latest_frames_.clear();
  latest_scripts_.clear();
  latest_names_.clear();
  if (script_bytes_ > std::max(kMostScriptBytes / symbolizers_, kLeastShareBytes)) {
    scripts_.clear();
    frames_.clear();
    script_bytes_ = 0;
  }
  if (frames_.size() > kMostFrames) frames_.clear();

  Stack stack;
  for (size_t index = 0; index < raw.count; index++) {
    const RawFrame& frame = raw.frames[index];
    uintptr_t other_pc = index == 0 ? raw.return_address : 0;
    Tagged offset = v8::IsSmallInteger(frame.bytecode_offset) ? frame.bytecode_offset : 1;
    auto [known, is_new] = frames_.try_emplace({frame.shared_info, frame.pc, other_pc, offset});
    if (std::any_of(known->second.begin(), known->second.end(),
                    [](const auto& each) { return each->script->map_is_wanted.load(); })) {
      known->second.clear();
      is_new = true;
    }
    bool is_whole = true;
    if (is_new && v8::TypeOf(frame.shared_info) == Layout().shared_info_type) {
      for (const SourcePosition& position : tables_.Find(frame, other_pc)) {
        if (auto found = FrameAt(position, frame.function, is_whole))
          known->second.push_back(std::move(found));
      }
    }
    stack.insert(stack.end(), known->second.begin(), known->second.end());
    if (is_new) latest_frames_.push_back(known->first);
    if (!is_whole) frames_.erase(known);
  }
  return stack;
}

void Symbolizer::ForgetLatestNames() {
  for (const FrameKey& key : latest_frames_) frames_.erase(key);
  for (int id : latest_scripts_) scripts_[id].script = nullptr;
  for (auto [id, start] : latest_names_) scripts_[id].given_names.erase(start);
}

void Symbolizer::ForgetLatestLines() {
  for (int id : latest_scripts_) scripts_.erase(id);
}

// Null for a built-in function, which has no script. `closure` is the frame's function, unless that
// has moved; a nameless one is then not whole.
std::shared_ptr<const Frame> Symbolizer::FrameAt(const SourcePosition& position, Tagged closure,
                                                 bool& is_whole) {
  Tagged script = ScriptOf(position.shared_info);
  Tagged scope_info = v8::Field(position.shared_info, Layout().shared_scope_info);
  if (script == 0 || v8::TypeOf(scope_info) != Layout().scope_info_type) return nullptr;
  FunctionFacts function = ReadFunction(scope_info);
  KnownScript& known = Know(script);
  if (!function.is_named) {
    bool is_closure = v8::Field(closure, Layout().function_shared_info) == position.shared_info &&
                      v8::TypeOf(closure) >= 0;
    if (is_closure && known.given_names.count(function.start) == 0) {
      known.given_names[function.start] = GivenName(closure);
      latest_names_.emplace_back(known.script->id, function.start);
      script_bytes_ += kEntryBytes;
    }
    auto given = known.given_names.find(function.start);
    if (given == known.given_names.end())
      is_whole &= v8::TypeOf(closure) >= 0;
    else if (!given->second.empty())
      function.name = given->second;
  }
  bool placed = position.offset >= function.start && position.offset <= function.end;
  return std::make_shared<Frame>(Frame{known.script, json::Quote(function.name),
                                       placed ? Locate(known, script, position.offset) : Position{},
                                       Locate(known, script, function.start)});
}

Symbolizer::KnownScript& Symbolizer::Know(Tagged script) {
  auto field = [&](int offset) { return v8::Field(script, offset); };
  int id = v8::IntegerOf(field(Layout().script_id));
  KnownScript& known = scripts_[id];
  if (known.script && !known.script->map_is_wanted) return known;

  latest_scripts_.push_back(id);
  known.script = std::make_shared<Script>();
  known.script->id = id;
  std::u16string url = TextOf(field(Layout().script_source_url));
  // As in a stack trace, a script that names itself counts its lines from its own start.
  if (url.empty()) {
    url = TextOf(field(Layout().script_name));
    known.script->line_offset = v8::IntegerOf(field(Layout().script_line_offset));
    known.script->column_offset = v8::IntegerOf(field(Layout().script_column_offset));
  }
  known.script->url = json::Quote(url);
  Tagged map_url = field(Layout().script_source_map_url);
  if (v8::StringLength(map_url) <= kLongestSourceMapUrl) {
    std::string quoted = json::Quote(TextOf(map_url, kLongestSourceMapUrl));
    if (quoted.size() > kLongestRepeatedUrl) {
      known.script->inline_map = KeepInlineMap(quoted);
    } else {
      known.script->source_map_url = std::move(quoted);
    }
  }
  script_bytes_ += kEntryBytes + known.script->url.size() + known.script->source_map_url.size();
  return known;
}

Position Symbolizer::Locate(KnownScript& known, Tagged script, int offset) {
  std::vector<int>& starts = known.line_starts;
  std::u16string text;
  while (known.searched < offset) {
    Tagged source = v8::Field(script, Layout().script_source);
    int length = v8::StringLength(source);
    int end = std::min(length, known.searched + kSearchStep);
    text.clear();
    // One more character tells whether a last \r is followed by \n.
    if (offset > length || !v8::AppendText(source, known.searched, std::min(length, end + 1), text))
      return {};
    // The text of a short script can move in any collection.
    if (v8::Field(script, Layout().script_source) != source) return {};
    size_t lines_before = starts.size();
    for (int index = 0; index < end - known.searched; index++) {
      char16_t unit = text[index];
      bool breaks =
          unit == '\n' || (unit | 1) == 0x2029 || (unit == '\r' && text[index + 1] != '\n');
      if (breaks) starts.push_back(known.searched + index + 1);
    }
    script_bytes_ += (starts.size() - lines_before) * sizeof(int);
    known.searched = end;
  }
  auto line = static_cast<int>(std::upper_bound(starts.begin(), starts.end(), std::max(offset, 0)) -
                               starts.begin());
  int column = offset - starts[line - 1] + 1 + (line == 1 ? known.script->column_offset : 0);
  return {std::max(line + known.script->line_offset, 1), std::max(column, 1)};
}

}  // namespace loopscope
