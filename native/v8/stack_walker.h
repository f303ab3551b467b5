#pragma once

#include "platform/platform.h"
#include "v8/v8_api.h"
#include "v8/v8_heap.h"

namespace loopscope {

// The addresses in one JavaScript frame. They hold until the next major garbage collection.
struct RawFrame {
  uintptr_t pc;         // Just past the instruction that runs.
  v8::Tagged function;  // Can move in any collection.
  v8::Tagged shared_info;
  // These two mean something only in an interpreted or baseline frame.
  v8::Tagged bytecode;
  v8::Tagged bytecode_offset;
};

struct RawStack {
  static constexpr size_t kMostFrames = 160;

  size_t count;
  // Where the innermost frame is, if `pc` is in a function that has made no frame of its own.
  uintptr_t return_address;
  RawFrame frames[kMostFrames];  // Innermost first.
};

// Each address lies just past the instruction that runs.
struct RawNativeStack {
  static constexpr size_t kMostFrames = 48;

  size_t count;
  uintptr_t pcs[kMostFrames];  // Innermost first.
};

// Where an isolate keeps its code, and the frame in which it last left JavaScript for C++.
struct IsolateMap {
  v8::Range compiled_code;
  v8::Range builtin_code;
  v8::Range copied_builtins;  // Within `compiled_code`.
  uintptr_t exit_frame_field;
  uintptr_t address;

  bool IsBuiltin(uintptr_t pc) const { return builtin_code.Has(pc) || copied_builtins.Has(pc); }
};

// Follows the frame pointers of an isolate's thread. It takes no lock, allocates nothing and calls
// nothing of V8's, so it works in a signal handler, and from another thread.
class StackWalker {
 public:
  explicit StackWalker(const IsolateMap& isolate) : isolate_(isolate) {}

  // Without registers, a thread has a stack only while it is in C++.
  void Walk(const platform::Registers* registers, RawStack& stack);
  // The native frames up to V8's code, or with `to_the_end` past it.
  void WalkNative(const platform::Registers& registers, bool to_the_end, RawNativeStack& stack);

 private:
  static constexpr size_t kPageBytes = 4096;

  bool IsV8Code(uintptr_t pc) const {
    return isolate_.compiled_code.Has(pc) || isolate_.builtin_code.Has(pc);
  }
  uintptr_t Slot(uintptr_t address);
  int CountLinks(uintptr_t fp, uintptr_t sp, int most);
  uintptr_t FindChain(const platform::Registers& registers);

  IsolateMap isolate_;
  uintptr_t page_address_ = 0;
  uintptr_t page_[kPageBytes / sizeof(uintptr_t)];
};

}  // namespace loopscope
