// Finds what a frame is running, in the tables that V8 keeps with bytecode and machine code.
#pragma once

#include <vector>

#include "v8/stack_walker.h"

namespace loopscope {

struct SourcePosition {
  v8::Tagged shared_info;
  int offset;  // In the script's text; -1 if only the function is known.
};

class PositionTables {
 public:
  PositionTables(const IsolateMap& isolate, int flag_bits)
      : isolate_(isolate), flag_bits_(flag_bits) {}

  // Innermost first: optimized code stands for the functions that it has inlined too.
  std::vector<SourcePosition> Find(const RawFrame& frame, uintptr_t other_pc) const;

 private:
  struct Code {
    int offset = -1;
    v8::Tagged data = 0;  // Deoptimization data, or the bytecode of baseline code.
    v8::Tagged positions = 0;
  };

  // The positions of the entry that holds an offset, and of those beside it; 0 if there is none.
  struct Entries {
    uint64_t before = 0, found = 0, after = 0;
  };

  Code CodeAt(uintptr_t pc) const;
  std::vector<SourcePosition> InOptimized(const Code& code, v8::Tagged shared_info,
                                          bool is_interrupted) const;
  SourcePosition InBytecode(const RawFrame& frame, int offset) const;
  Entries Lookup(v8::Tagged table, int code_offset) const;

  IsolateMap isolate_;
  int flag_bits_;  // Under each code offset in a table: 1, and 2 from V8 14.
};

}  // namespace loopscope
