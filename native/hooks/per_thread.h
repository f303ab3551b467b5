#pragma once

namespace loopscope {

// Finds the objects of one type on the calling thread, for callbacks that carry no data. There is
// one for each time the addon was loaded on the thread, which is nearly always once.
template <typename Self>
class PerThread {
 public:
  PerThread(const PerThread&) = delete;
  PerThread& operator=(const PerThread&) = delete;

 protected:
  PerThread() : next_(first_) { first_ = this; }
  ~PerThread() {
    PerThread** link = &first_;
    while (*link != this) link = &(*link)->next_;
    *link = next_;
  }

  template <typename Visit>
  static void ForEachOnThread(Visit visit) {
    for (PerThread* each = first_; each != nullptr; each = each->next_) {
      visit(static_cast<Self&>(*each));
    }
  }

 private:
  static inline thread_local PerThread* first_ = nullptr;
  PerThread* next_;
};

}  // namespace loopscope
