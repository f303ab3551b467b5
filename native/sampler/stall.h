// The raw facts of one stretch. lib/model/record.ts describes their JSON.
#pragma once

#include <atomic>
#include <functional>
#include <optional>

#include "recording/json.h"
#include "sampler/causes.h"
#include "sampler/sample.h"

namespace loopscope {

// One callback, or several in a row that one handle made.
struct Block {
  double start = 0;
  double duration = 0;
  Phase phase = kMain;
  double callbacks = 1;
  bool starvation = false;
  CauseTimes times = {};
};

struct RawStall {
  double start = 0;
  double duration = 0;
  double iteration = 0;
  double phases[kPhaseCount] = {};
  double earlier_wait = 0;  // All the time that the loop had waited before it.
  double rows_written = 0;
  // The rest is known only while a watchdog runs.
  double watched_from = 0;
  std::optional<CauseTimes> times;
  CallbackTimes callbacks;
  std::vector<Block> blocks;
  bool serving = false;  // The thread has been seen with a connection that it accepted.
  bool starvation = false;
  bool unfinished = false;
  std::string out_of_heap;  // JSON, if that is what ends the thread.

  double end() const { return start + duration; }
};

struct Stall : RawStall {
  explicit Stall(const RawStall& facts) : RawStall(facts) {}

  bool for_stream = false;
  // Keeps it from the stream until JavaScript has labelled its samples.
  std::atomic<bool> held{false};
  // Set by SampleStore, under its lock.
  std::optional<std::vector<Sample>> samples;
};

void WriteRawStall(const RawStall& facts, json::Object& record);

// `context_of` gives the JSON of a sample's context, or null.
using ContextOf = std::function<const std::string*(const Sample&)>;
void WriteSamples(const std::vector<Sample>& samples, Reader reader, const ContextOf& context_of,
                  json::Object& record);

}  // namespace loopscope
