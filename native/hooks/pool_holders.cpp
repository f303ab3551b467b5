#include "hooks/pool_holders.h"

#include <algorithm>

#include "hooks/loop_internals.h"
#include "platform/platform.h"

namespace loopscope {
namespace {

// Around the start of a stack, which is known only to within a frame or two.
constexpr size_t kBytesAbove = 512, kBytesBelow = 2048;
constexpr size_t kWords = (kBytesAbove + kBytesBelow) / sizeof(uintptr_t);
constexpr uintptr_t kSameStackBytes = 1 << 16;

bool IsNear(uintptr_t one, uintptr_t other) {
  return std::max(one, other) - std::min(one, other) < kSameStackBytes;
}

}  // namespace

void PoolHolders::AddStack(uintptr_t start) {
  auto is_same = [&](uintptr_t known) { return IsNear(known, start); };
  if (std::none_of(stacks_.begin(), stacks_.end(), is_same)) stacks_.push_back(start);
}

// Any word may be stale or no address at all, so only the state of what it points to counts.
PoolHolders::Counts PoolHolders::Count(const uv_loop_t* own_loop) const {
  std::vector<uintptr_t> addresses;
  for (uintptr_t start : stacks_) {
    for (uintptr_t word : platform::Read<std::array<uintptr_t, kWords>>(start - kBytesBelow)) {
      if (word % sizeof word == 0 && !IsNear(word, 0) && !IsNear(word, start))
        addresses.push_back(word);
    }
  }
  Counts counts{};
  for (PoolWork kind : internals::RunningWorkAmong(std::move(addresses), own_loop)) counts[kind]++;
  return counts;
}

}  // namespace loopscope
