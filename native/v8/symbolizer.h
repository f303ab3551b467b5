#pragma once

#include <atomic>
#include <map>
#include <tuple>

#include "sampler/sample.h"
#include "v8/source_positions.h"

namespace loopscope {

// Turns raw frames into functions, files and lines, while the isolate's thread runs on. The caller
// must discard the result, and have it forgotten, if a collection moved objects meanwhile.
class Symbolizer {
 public:
  explicit Symbolizer(PositionTables tables) : tables_(tables) { symbolizers_++; }
  ~Symbolizer() { symbolizers_--; }
  Symbolizer(const Symbolizer&) = delete;

  Stack Symbolize(const RawStack& raw);

  // After a major collection, when other objects may lie at the same addresses.
  void ForgetAddresses() { frames_.clear(); }
  // These drop what the latest Symbolize learnt. A minor collection can spoil only its names.
  void ForgetLatestNames();
  void ForgetLatestLines();

 private:
  // The text is searched for line breaks only as far as it has been needed.
  struct KnownScript {
    std::shared_ptr<Script> script;
    std::vector<int> line_starts{0};
    int searched = 0;
    std::map<int, std::u16string> given_names;  // By where the function starts.
  };
  using FrameKey = std::tuple<v8::Tagged, uintptr_t, uintptr_t, v8::Tagged>;

  std::shared_ptr<const Frame> FrameAt(const SourcePosition& position, v8::Tagged closure,
                                       bool& is_whole);
  KnownScript& Know(v8::Tagged script);
  Position Locate(KnownScript& known, v8::Tagged script, int offset);

  static inline std::atomic<size_t> symbolizers_{0};

  PositionTables tables_;
  std::map<FrameKey, Stack> frames_;
  std::map<int, KnownScript> scripts_;
  size_t script_bytes_ = 0;
  std::vector<FrameKey> latest_frames_;
  std::vector<int> latest_scripts_;
  std::vector<std::pair<int, int>> latest_names_;
};

}  // namespace loopscope
