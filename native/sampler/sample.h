// A stack sample once its addresses have been turned into names. Texts are JSON strings, quotes
// included, since they are only ever written out.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace loopscope {

// Who a record is written for. A long source map is sent once for each value of `maps_forgotten`.
struct Reader {
  enum Kind : int { kListener, kStream, kKindCount } kind;
  double maps_forgotten;
};

// A source map URL that is too long to repeat in every record.
struct InlineMap {
  std::string id;  // Equal for equal texts, in any process.
  std::weak_ptr<const std::string> url;
};

struct Script {
  int id = 0;  // 0 where only the name is known.
  std::string url;
  std::string source_map_url;  // Empty if it is long, or not known.
  std::optional<InlineMap> inline_map;
  // A reader needed the inline map after it had been let go, so the script must be read again.
  std::atomic<bool> map_is_wanted{false};
  int line_offset = 0;
  int column_offset = 0;
  double sent_at[Reader::kKindCount] = {-1, -1};
};

// Both count from 1; 0 is unknown.
struct Position {
  int line = 0;
  int column = 0;
};

struct Frame {
  std::shared_ptr<Script> script;
  std::string function;
  Position position;
  Position function_start;
};

using Stack = std::vector<std::shared_ptr<const Frame>>;  // Innermost first.

struct NativeFrame {
  std::string function;
  std::string library;
};

using NativeStack = std::vector<std::shared_ptr<const NativeFrame>>;  // Innermost first.

// An interrupt cannot tell which of the first three came before it.
enum class SampleState { kRunning, kAsleep, kCollecting, kAny };

// Milliseconds of busy time since the running sample before.
struct OffCpu {
  double queued = 0;  // Ready to run, but without a CPU.
  double slept = 0;   // The rest, so also what a hypervisor took.
};

struct SampleFacts {
  double serial = 0;
  double time = 0;
  double weight = 0;  // The milliseconds in `state` that it stands for.
  SampleState state = SampleState::kRunning;
  bool expected = false;
  bool late = false;
  const char* system_call = nullptr;
  OffCpu off_cpu = {};
};

struct Sample : SampleFacts {
  Stack stack;
  NativeStack native = {};  // What ran above the innermost JavaScript.
};

}  // namespace loopscope
