#include "v8/v8_heap.h"

#include <algorithm>
#include <optional>
#include <string_view>

#include "platform/platform.h"
#include "v8/known_constants.h"
#include "v8/v8_api.h"

namespace loopscope::v8 {
namespace {

constexpr int kArrayLength = 8, kArrayData = 16;
constexpr size_t kLargestArrayBytes = 32 << 20;

// The bits of a string's instance type, and the fields of each representation.
constexpr int kRepresentation = 7, kOneByte = 8, kUncached = 16;
constexpr int kSequential = 0, kCons = 1, kExternal = 2, kSliced = 3, kThin = 5;
constexpr int kStringLength = 12, kStringFirst = 16, kStringSecond = 24;
constexpr int kDeepestRope = 64;

bool AppendCharacters(uintptr_t address, bool one_byte, int from, int to, std::u16string& text) {
  size_t count = to - from;
  if (!one_byte) {
    text.resize(text.size() + count);
    return platform::ReadMemory(address + 2 * static_cast<size_t>(from),
                                text.data() + text.size() - count, 2 * count);
  }
  std::vector<uint8_t> latin1(count);
  if (!platform::ReadMemory(address + from, latin1.data(), count)) return false;
  text.append(latin1.begin(), latin1.end());
  return true;
}

bool Append(Tagged string, int from, int to, std::u16string& text, int depth) {
  if (from >= to) return true;
  if (depth == kDeepestRope || from < 0 || to > StringLength(string)) return false;
  int type = TypeOf(string);
  Tagged first = Field(string, kStringFirst);
  switch (type & kRepresentation) {
    case kSequential:
      return AppendCharacters(string - 1 + kStringFirst, type & kOneByte, from, to, text);
    case kExternal:
      return !(type & kUncached) &&
             AppendCharacters(Field(string, kStringSecond), type & kOneByte, from, to, text);
    case kThin:
      return Append(first, from, to, text, depth + 1);
    case kSliced: {
      int offset = IntegerOf(Field(string, kStringSecond));
      return Append(first, from + offset, to + offset, text, depth + 1);
    }
    case kCons: {
      int split = StringLength(first);
      return split >= 0 && Append(first, from, std::min(to, split), text, depth + 1) &&
             Append(Field(string, kStringSecond), std::max(from - split, 0), to - split, text,
                    depth + 1);
    }
  }
  return false;
}

// V8's table of instruction sizes has a row for each of three operand widths. Node 24 and later do
// not export it, so it is found among V8's constants by the prefixes and breakpoints that open it.
std::string FindInstructionSizes() {
  constexpr std::string_view kFirstRow = "\1\1\1\1\1\2\3\4\5\5\6", kSecondRow = "\1\1\1\1\1\3\5\7";
  constexpr size_t kStepBytes = 64 << 10, kLongestTableBytes = 3 * 256, kMostSteps = 512;
  std::string window(kStepBytes + kLongestTableBytes, 0);
  auto version = reinterpret_cast<uintptr_t>(Version());
  for (size_t step = 0; step < kMostSteps; step++) {
    size_t distance = (step + 1) / 2 * kStepBytes;
    if (!platform::ReadMemory(step % 2 ? version - distance : version + distance, window.data(),
                              window.size()))
      continue;
    size_t first = window.find(kFirstRow);
    if (first >= kStepBytes) continue;
    size_t row = window.find(kSecondRow, first) - first;
    if (row <= 256) return window.substr(first, 3 * row);
  }
  return {};
}

// Node for Windows exports none, but has those of the same V8 on Linux.
std::optional<int> FindConstant(std::string_view name) {
#ifdef LOOPSCOPE_WINDOWS
  for (size_t column = 0; column < std::size(kKnownVersions); column++) {
    if (std::string_view(Version()).rfind(kKnownVersions[column], 0) != 0) continue;
    for (const KnownConstant& constant : kKnownConstants) {
      if (name == constant.name && constant.values[column] != kNone) return constant.values[column];
    }
  }
  return std::nullopt;
#else
  void* constant = platform::FindSymbol(("v8dbg_" + std::string(name)).c_str());
  return constant ? std::optional(*static_cast<int*>(constant)) : std::nullopt;
#endif
}

}  // namespace

int HeapLayout::Find(std::initializer_list<const char*> names, int otherwise) {
  for (const char* name : names) {
    if (std::optional<int> constant = FindConstant(name)) return *constant;
  }
  complete &= otherwise != kRequired;
  return otherwise;
}

const HeapLayout& Layout() {
  static const HeapLayout layout;
  return layout;
}

Tagged Field(Tagged object, int offset) {
  return IsObject(object) ? platform::Read<Tagged>(object - 1 + offset) : 0;
}

Tagged Element(Tagged array, int index) {
  if (static_cast<uint32_t>(index) >= Length(array)) return 0;
  return Field(array, kArrayData + 8 * index) & ~Tagged{2};
}

// A small integer, or in some arrays a plain one.
uint32_t Length(Tagged array) {
  Tagged length = Field(array, kArrayLength);
  return IsSmallInteger(length) ? IntegerOf(length) : static_cast<uint32_t>(length);
}

int TypeOfInstances(Tagged map) {
  uint16_t type;
  bool read = IsObject(map) && platform::ReadMemory(map - 1 + Layout().map_instance_type, &type, 2);
  return read ? type : -1;
}

int TypeOf(Tagged object) { return TypeOfInstances(Field(object, 0)); }

std::vector<uint8_t> Bytes(Tagged array, int data_offset) {
  size_t length = Length(array);
  std::vector<uint8_t> bytes(length <= kLargestArrayBytes ? length : 0);
  if (!platform::ReadMemory(array - 1 + data_offset, bytes.data(), bytes.size())) bytes.clear();
  return bytes;
}

int StringLength(Tagged string) {
  int type = TypeOf(string);
  if (type < 0 || type >= Layout().first_nonstring_type) return -1;
  return platform::Read<int32_t>(string - 1 + kStringLength);
}

bool AppendText(Tagged string, int from, int to, std::u16string& text) {
  return Append(string, from, to, text, 0);
}

int InstructionSize(const uint8_t* code, size_t available) {
  static const std::string& sizes = *new std::string(FindInstructionSizes());
  size_t row = sizes.size() / 3;
  // Instructions 0 and 2 double the width of the next one's operands; 1 and 3 make it four times.
  int prefix = available > 1 && code[0] < 4;
  size_t width = prefix ? 1 + code[0] % 2 : 0;
  return available > 0 && code[prefix] < row ? prefix + sizes[width * row + code[prefix]] : 0;
}

}  // namespace loopscope::v8
