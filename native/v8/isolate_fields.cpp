#include "v8/isolate_fields.h"

#include <algorithm>
#include <array>
#include <vector>

#include "v8/symbolizer.h"

namespace loopscope {
namespace {

constexpr size_t kSearchedBytes = 48 << 10;
constexpr size_t kNativeFramesBytes = 1 << 20;
constexpr uintptr_t kLargestFrameType = 128;
constexpr int kFramesCompared = 2;

std::vector<uintptr_t> WordsOf(v8::Isolate* isolate) {
  std::vector<uintptr_t> words(kSearchedBytes / sizeof(uintptr_t));
  if (!platform::ReadMemory(reinterpret_cast<uintptr_t>(isolate), words.data(), kSearchedBytes))
    words.clear();
  return words;
}

uintptr_t AddressOf(v8::Isolate* isolate, size_t word) {
  return reinterpret_cast<uintptr_t>(isolate) + word * sizeof(uintptr_t);
}

// On x64, V8 may run a copy of its built-ins at the end of the code range. Empty if there is none.
v8::Range CopyOfBuiltins(v8::Range code, v8::Range original) {
  constexpr size_t kPageBytes = 4096, kLargestGapBytes = 256 << 10;
  using Opening = std::array<uint64_t, 16>;
  auto opening = platform::Read<Opening>(original.start);
  uintptr_t latest = (code.start + code.length - original.length) & ~(kPageBytes - 1);
  for (uintptr_t at = latest; latest - at <= kLargestGapBytes; at -= kPageBytes) {
    if (code.Has(at) && platform::Read<Opening>(at) == opening) return {at, original.length};
  }
  return {};
}

// V8 may know a function by a name that it was given later, so names are not compared.
bool BeginsWith(const Stack& stack, const Stack& expected) {
  auto same = [](const auto& one, const auto& other) {
    return one->script->url == other->script->url && one->position.line == other->position.line &&
           one->position.column == other->position.column;
  };
  return !expected.empty() && stack.size() >= expected.size() &&
         std::equal(expected.begin(), expected.end(), stack.begin(), same);
}

}  // namespace

std::optional<ReadableIsolate> ProveStacks(v8::Isolate* isolate, napi_env env) {
  if (!v8::Layout().complete) return std::nullopt;
  Stack expected = v8::CaptureStack(isolate, env, kFramesCompared);
  std::vector<uintptr_t> words = WordsOf(isolate);
  auto raw = std::make_unique<RawStack>();
  IsolateMap map{
      v8::CompiledCodeRange(isolate), v8::BuiltinCodeRange(isolate), {}, 0, AddressOf(isolate, 0)};
  map.copied_builtins = CopyOfBuiltins(map.compiled_code, map.builtin_code);
  v8::Range callers{platform::StackPointer(), kNativeFramesBytes};

  // The field points to a frame among our callers. One before it can be left so by an exception.
  for (size_t word = words.size(); word-- > 0;) {
    bool is_typed_frame =
        callers.Has(words[word]) &&
        platform::Read<uintptr_t>(words[word] + v8::Layout().frame_context) - 1 < kLargestFrameType;
    if (!is_typed_frame) continue;
    map.exit_frame_field = AddressOf(isolate, word);
    std::make_unique<StackWalker>(map)->Walk(nullptr, *raw);
    raw->count = std::min<size_t>(raw->count, kFramesCompared);
    for (int flag_bits : {1, 2}) {
      PositionTables tables(map, flag_bits);
      if (BeginsWith(Symbolizer(tables).Symbolize(*raw), expected))
        return ReadableIsolate{map, tables};
    }
  }
  return std::nullopt;
}

uintptr_t FindContextField(v8::Isolate* isolate) {
  napi_value handle = v8::ContinuationData(isolate);
  if (handle == nullptr || !v8::Layout().complete) return 0;
  auto stores = platform::Read<v8::Tagged>(reinterpret_cast<uintptr_t>(handle));
  if (v8::TypeOf(stores) != v8::Layout().js_map_type) return 0;
  std::vector<uintptr_t> words = WordsOf(isolate);
  auto found = std::find(words.begin(), words.end(), stores);
  return found == words.end() ? 0 : AddressOf(isolate, found - words.begin());
}

}  // namespace loopscope
