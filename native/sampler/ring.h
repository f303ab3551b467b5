#pragma once

#include <atomic>
#include <cstddef>
#include <memory>

namespace loopscope {

// A queue with one writer, which may be a signal handler, and one reader at a time.
template <typename Item, size_t kCapacity>
class Ring {
 public:
  // The place for the next item, or null if the ring is full. Push publishes it.
  Item* Back() { return pushed_ - popped_ < kCapacity ? &items_[pushed_ % kCapacity] : nullptr; }
  void Push() { pushed_++; }

  const Item* Front() const { return popped_ < pushed_ ? &items_[popped_ % kCapacity] : nullptr; }
  void Pop() { popped_++; }

 private:
  // Not zeroed, so that its pages take no memory until they are used.
  std::unique_ptr<Item[]> items_{new Item[kCapacity]};
  std::atomic<size_t> pushed_{0};
  std::atomic<size_t> popped_{0};
};

}  // namespace loopscope
