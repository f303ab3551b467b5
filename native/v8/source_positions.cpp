#include "v8/source_positions.h"

#include <atomic>
#include <cstring>

namespace loopscope {
namespace {

using v8::Layout;
using v8::Tagged;

constexpr size_t kCodeAlignment = 8;
constexpr size_t kLargestCodeBytes = 1 << 20;
constexpr size_t kLargestCodeHeaderBytes = 256;
constexpr size_t kDeepestInlining = 64;
constexpr int kFunctionEntry = -1;

// V8 packs both into one number, each plus one.
int ScriptOffsetOf(uint64_t position) {
  return position & 1 ? -1 : static_cast<int>(position >> 1 & 0x3fffffff) - 1;
}
int InliningOf(uint64_t position) { return static_cast<int>(position >> 31 & 0xffff) - 1; }

// Numbers of seven bits to a byte, the lowest first.
class Numbers {
 public:
  explicit Numbers(Tagged array) : bytes_(v8::Bytes(array)) {}

  bool done() const { return next_ == bytes_.size(); }
  uint64_t Next() {
    uint64_t number = 0;
    for (int shift = 0; !done() && shift < 64; shift += 7) {
      number |= static_cast<uint64_t>(bytes_[next_] & 0x7f) << shift;
      if (bytes_[next_++] < 0x80) break;
    }
    return number;
  }

 private:
  std::vector<uint8_t> bytes_;
  size_t next_ = 0;
};

// Baseline code's table has the length of its prologue, then that of each instruction's machine
// code.
int BytecodeOffsetAt(int pc_offset, Tagged table, Tagged bytecode) {
  Numbers lengths(table);
  uint64_t end = lengths.Next();
  if (end >= static_cast<uint64_t>(pc_offset)) return kFunctionEntry;
  std::vector<uint8_t> code = v8::Bytes(bytecode, Layout().bytecode_data);
  for (size_t offset = 0; !lengths.done() && offset < code.size();) {
    end += lengths.Next();
    if (end >= static_cast<uint64_t>(pc_offset)) return static_cast<int>(offset);
    int size = v8::InstructionSize(&code[offset], code.size() - offset);
    if (size <= 0) break;
    offset += size;
  }
  return kFunctionEntry;
}

// The map is read-only, and shared by all isolates.
bool IsStreamMap(Tagged word) {
  static std::atomic<Tagged> known{0};
  if (known != 0) return word == known;
  bool is_address = static_cast<uint64_t>(word) >> 48 == 0;
  if (!is_address || v8::TypeOfInstances(word) != Layout().instruction_stream_type) return false;
  // Machine code can look like an address, but only a map's own map is its own map.
  Tagged meta_map = v8::Field(word, 0);
  if (v8::Field(meta_map, 0) == meta_map) known = word;
  return true;
}

// Later versions of V8 keep it in a wrapper.
Tagged SharedInfoOf(Tagged deopt_data) {
  Tagged held = v8::Element(deopt_data, Layout().deopt_shared_info_index);
  return v8::TypeOf(held) == Layout().shared_info_type ? held : v8::Field(held, 8);
}

}  // namespace

std::vector<SourcePosition> PositionTables::Find(const RawFrame& frame, uintptr_t other_pc) const {
  for (uintptr_t pc : {frame.pc, other_pc}) {
    Code code = CodeAt(pc);
    int type = v8::TypeOf(code.data);
    if (type < 0) continue;
    if (type == Layout().bytecode_type && code.data == frame.bytecode) {
      return {InBytecode(frame, BytecodeOffsetAt(code.offset, code.positions, frame.bytecode))};
    }
    bool optimized = type == Layout().fixed_array_type || type == Layout().trusted_array_type ||
                     type == Layout().protected_array_type;
    if (optimized && SharedInfoOf(code.data) == frame.shared_info) {
      return InOptimized(code, frame.shared_info, other_pc != 0 && pc != other_pc);
    }
  }
  if (v8::IsSmallInteger(frame.bytecode_offset) &&
      v8::TypeOf(frame.bytecode) == Layout().bytecode_type) {
    // The interpreter counts from the array's tagged address.
    return {InBytecode(frame, v8::IntegerOf(frame.bytecode_offset) + 1 - Layout().bytecode_data)};
  }
  return {{frame.shared_info, -1}};
}

// Machine code follows the header of its InstructionStream, which begins with the map of that type.
PositionTables::Code PositionTables::CodeAt(uintptr_t pc) const {
  // Built-ins, such as the interpreter, have none, and the search would go through them all.
  if (isolate_.IsBuiltin(pc)) return {};
  constexpr size_t kPageBytes = 4096;
  Tagged words[kPageBytes / sizeof(Tagged)];
  uintptr_t page = 0;
  for (uintptr_t at = (pc - 1) & ~(kCodeAlignment - 1);
       isolate_.compiled_code.Has(at) && pc - at < kLargestCodeBytes; at -= kCodeAlignment) {
    if (page != (at & ~(kPageBytes - 1))) {
      page = at & ~(kPageBytes - 1);
      if (!platform::ReadMemory(page, words, kPageBytes)) break;
    }
    Tagged map = words[(at - page) / sizeof(Tagged)];
    if (!IsStreamMap(map)) continue;
    Tagged code = v8::Field(at + 1, Layout().stream_code);
    uintptr_t start = v8::Field(code, Layout().code_start);
    if (start - at > kLargestCodeHeaderBytes) continue;
    return {static_cast<int>(pc - start), v8::Field(code, Layout().code_data),
            v8::Field(code, Layout().code_positions)};
  }
  return {};
}

std::vector<SourcePosition> PositionTables::InOptimized(const Code& code, Tagged shared_info,
                                                        bool is_interrupted) const {
  // A frame whose code was thrown away returns to a stub after it, which has no position.
  int exits = v8::IntegerOf(v8::Element(code.data, Layout().deopt_exits_start_index));
  if (exits > 0 && code.offset > exits) return {{shared_info, -1}};

  struct Inlining {
    uint64_t call_position;
    int32_t literal_index;
  } inlining;
  std::vector<SourcePosition> positions;
  std::vector<uint8_t> inlinings;
  auto [before, position, after] = Lookup(code.positions, code.offset - 1);
  // Node 22 gives some instructions of an inlined loop a stray position in a caller, which was
  // inlined earlier. A call always has its own position.
  if (is_interrupted && InliningOf(before) == InliningOf(after) &&
      InliningOf(position) < InliningOf(before))
    position = before;
  while (InliningOf(position) >= 0) {
    if (inlinings.empty())
      inlinings = v8::Bytes(v8::Element(code.data, Layout().deopt_inlinings_index));
    size_t at = InliningOf(position) * sizeof inlining;
    if (at + sizeof inlining > inlinings.size() || positions.size() == kDeepestInlining) {
      return {{shared_info, -1}};
    }
    std::memcpy(&inlining, &inlinings[at], sizeof inlining);
    Tagged literals = v8::Element(code.data, Layout().deopt_literals_index);
    Tagged inlined =
        inlining.literal_index < 0 ? shared_info : v8::Element(literals, inlining.literal_index);
    positions.push_back({inlined, ScriptOffsetOf(position)});
    position = inlining.call_position;
  }
  positions.push_back({shared_info, ScriptOffsetOf(position)});
  return positions;
}

SourcePosition PositionTables::InBytecode(const RawFrame& frame, int offset) const {
  Tagged table = v8::Field(frame.bytecode, Layout().bytecode_positions);
  return {frame.shared_info, ScriptOffsetOf(Lookup(table, offset).found)};
}

// Finds the last entry at or before `code_offset`. Each entry is two differences.
PositionTables::Entries PositionTables::Lookup(Tagged table, int code_offset) const {
  int64_t offset = kFunctionEntry;
  Entries entries;
  for (Numbers numbers(table); !numbers.done();) {
    offset += static_cast<int64_t>(numbers.Next() >> flag_bits_ & 0x7fffffff);
    uint64_t zigzag = numbers.Next();
    uint64_t position = entries.found + ((zigzag >> 1) ^ (0 - (zigzag & 1)));
    if (offset > code_offset) return {entries.before, entries.found, position};
    entries = {entries.found, position};
  }
  return entries;
}

}  // namespace loopscope
