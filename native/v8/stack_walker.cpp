#include "v8/stack_walker.h"

#include <algorithm>

namespace loopscope {
namespace {

constexpr int kDeepestStack = 20000;
// Beyond these, recursion is left out, so that the code that started it still fits.
constexpr size_t kFramesKeptWhole = 64;
constexpr size_t kLongestRecursion = 24;
constexpr int kCallerFp = 0, kCallerPc = 8;
// In the frame where C++ called JavaScript: the frame in which JavaScript had called that C++.
// On x64, the registers that a callee must keep lie before it.
#if defined(__aarch64__)
constexpr int kOuterExitFrame = -24;
#elif defined(_WIN32)
constexpr int kOuterExitFrame = -24 - 7 * 8 - 10 * 16;
#else
constexpr int kOuterExitFrame = -24 - 5 * 8;
#endif
constexpr uintptr_t kLargestNativeFrameBytes = 256 << 10, kSearchedBytes = 8 << 10;
constexpr int kLinksOfProof = 3, kLongestChain = 64, kMostChainsTried = 32;

// A deep stack keeps both its ends.
void AddNative(RawNativeStack& stack, uintptr_t pc) {
  uintptr_t* end = stack.pcs + stack.count;
  if (pc == 0 || std::find(stack.pcs, end, pc) != end) return;
  if (stack.count == RawNativeStack::kMostFrames) {
    uintptr_t* middle = stack.pcs + stack.count-- / 2;
    std::copy(middle + 1, end, middle);
  }
  stack.pcs[stack.count++] = pc;
}

bool IsRecursion(const RawStack& stack, const RawFrame& frame, bool interpreted) {
  if (stack.count < kFramesKeptWhole) return false;
  const RawFrame* end = stack.frames + stack.count;
  return std::any_of(end - kLongestRecursion, end, [&](const RawFrame& inner) {
    return inner.pc == frame.pc &&
           (!interpreted ||
            (inner.bytecode == frame.bytecode && inner.bytecode_offset == frame.bytecode_offset));
  });
}

// A function can move in any collection, and what it shares with its like only in a major one.
// Each read is costly, and a chain of middleware has the same few functions over and over.
void ReadSharedInfos(RawStack& stack) {
  uintptr_t words[RawStack::kMostFrames];
  size_t word_of_frame[RawStack::kMostFrames];
  size_t count = 0;
  for (size_t index = 0; index < stack.count; index++) {
    uintptr_t field = stack.frames[index].function - 1 + v8::Layout().function_shared_info;
    word_of_frame[index] = std::find(words, words + count, field) - words;
    if (word_of_frame[index] == count) words[count++] = field;
  }
  platform::ReadWords(words, count);
  for (size_t index = 0; index < stack.count; index++)
    stack.frames[index].shared_info = words[word_of_frame[index]];
}

}  // namespace

// The stack is read a page at a time, upwards.
uintptr_t StackWalker::Slot(uintptr_t address) {
  uintptr_t page = address & ~(kPageBytes - 1);
  if (page != page_address_)
    page_address_ = platform::ReadMemory(page, page_, kPageBytes) ? page : 0;
  return page_address_ == 0 ? 0 : page_[(address - page) / sizeof(uintptr_t)];
}

void StackWalker::Walk(const platform::Registers* registers, RawStack& stack) {
  const v8::HeapLayout& layout = v8::Layout();
  page_address_ = stack.count = stack.return_address = 0;
  uintptr_t fp = platform::Read<uintptr_t>(isolate_.exit_frame_field), pc = 0, sp = 0;
  if (registers != nullptr && fp < registers->sp) {
    fp = registers->fp;
    sp = registers->sp;
    pc = IsV8Code(registers->pc) ? registers->pc + 1 : registers->return_address;
    stack.return_address = registers->return_address;
#ifdef LOOPSCOPE_WINDOWS
    // V8 calls some C functions, such as Math.sin, without leaving an exit frame.
    auto caller_fp = platform::Read<uintptr_t>(isolate_.address + layout.c_caller_fp);
    if (!IsV8Code(registers->pc) && caller_fp >= sp) {
      fp = caller_fp;
      pc = platform::Read<uintptr_t>(isolate_.address + layout.c_caller_pc);
    }
#endif
  }

  // What lies under the stack pointer is left over from calls that have returned.
  auto live = [&](int offset) { return fp + offset >= sp ? Slot(fp + offset) : 0; };
  for (int depth = 0; fp >= sp && fp != 0 && depth < kDeepestStack; depth++) {
    uintptr_t caller_fp = 0;
    if (IsV8Code(pc)) {
      v8::Tagged bytecode_offset = live(layout.frame_bytecode_offset);
      v8::Tagged bytecode = live(layout.frame_bytecode);
      uintptr_t outer_exit_frame = live(kOuterExitFrame);
      v8::Tagged function = live(layout.frame_function);
      // A frame that is no function's has its type, doubled, in place of the context.
      v8::Tagged context = live(layout.frame_context);
      auto type = static_cast<intptr_t>(context) >> 1;
      if (v8::IsObject(context) && v8::IsObject(function)) {
        RawFrame frame{pc, function, 0, bytecode, bytecode_offset};
        if (!IsRecursion(stack, frame, isolate_.IsBuiltin(pc))) stack.frames[stack.count++] = frame;
        if (stack.count == RawStack::kMostFrames) break;
      } else if (type == layout.entry_frame || type == layout.construct_entry_frame) {
        // C++ need not keep frame pointers.
        if (outer_exit_frame <= fp) break;
        caller_fp = outer_exit_frame;
      }
    }
    if (stack.count == 0) stack.return_address = 0;
    sp = fp + 2 * sizeof fp;
    pc = caller_fp == 0 ? Slot(fp + kCallerPc) : 0;
    fp = caller_fp == 0 ? Slot(fp + kCallerFp) : caller_fp;
  }

  ReadSharedInfos(stack);
}

// How many frame pointers lead up the stack from here, each beside an address not of the stack.
int StackWalker::CountLinks(uintptr_t fp, uintptr_t sp, int most) {
  int links = 0;
  for (; links < most && fp - sp <= kLargestNativeFrameBytes && fp % sizeof fp == 0; links++) {
    uintptr_t pc = Slot(fp + kCallerPc);
    if (pc < kPageBytes || pc - sp <= kLargestNativeFrameBytes) break;
    sp = fp + 2 * sizeof fp;
    fp = Slot(fp + kCallerFp);
  }
  return links;
}

// Assembly, such as OpenSSL's on x64, uses the frame pointer for other things. The chain is then
// looked for on the stack, where calls that have returned leave shorter ones. Zero if there is
// none.
uintptr_t StackWalker::FindChain(const platform::Registers& registers) {
  if (CountLinks(registers.fp, registers.sp, kLinksOfProof) == kLinksOfProof) return registers.fp;
  uintptr_t best = 0, next_of_best = 0, end = registers.sp + kSearchedBytes;
  int most = kLinksOfProof, tried = 0;
  for (uintptr_t at = registers.sp; at < end && tried < kMostChainsTried; at += sizeof at) {
    uintptr_t next = Slot(at);
    if (at == next_of_best) {
      next_of_best = next;
    } else if (CountLinks(at, at, 2) == 2) {
      tried++;
      int links = CountLinks(at, at, kLongestChain);
      if (links > most) most = links, best = at, next_of_best = next;
    }
  }
  return best;
}

void StackWalker::WalkNative(const platform::Registers& registers, bool to_the_end,
                             RawNativeStack& stack) {
  page_address_ = stack.count = 0;
  auto goes_on_after = [&](uintptr_t pc) {
    if (!IsV8Code(pc)) AddNative(stack, pc);
    return to_the_end || !IsV8Code(pc);
  };
  if (registers.pc != 0 && !goes_on_after(registers.pc + 1)) return;
  if (!IsV8Code(registers.return_address)) AddNative(stack, registers.return_address);
  uintptr_t fp = FindChain(registers), sp = registers.sp;
  for (int depth = 0; fp >= sp && depth < kDeepestStack; depth++) {
    if (!goes_on_after(Slot(fp + kCallerPc))) return;
    sp = fp + 2 * sizeof fp;
    fp = Slot(fp + kCallerFp);
  }
}

}  // namespace loopscope
