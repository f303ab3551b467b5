#pragma once

#include <deque>

#include "recording/recorder.h"
#include "sampler/sampler.h"
#include "sampler/stall.h"

namespace loopscope {

struct StreamSettings {
  double threshold;
  // A stretch that lasts gets a record at this age, then at twice that and so on, but at least
  // every `hang_every`.
  double hang_after;
  double hang_every;
  bool profile;  // All samples are written, and not only those of stalls.
  const Counters* counters;
  const Row* ring;  // Null unless every event is recorded.
  size_t ring_rows;
};

// Keeps the samples of the stretch in progress, hands them to its stall, and writes the stream.
// The watchdog does this work. The loop's thread does only for a listener that asks, and at the
// end.
class SampleStore {
 public:
  explicit SampleStore(Sampler* sampler) : sampler_(sampler) {}

  // These only leave something in the inbox, and never wait for the work.
  void Add(std::shared_ptr<Stall> stall);
  void Add(Sample sample);
  void Label(double first_serial, double last_serial, std::string context);

  // The rest wait for each other.
  void SetStream(std::shared_ptr<Recorder> stream, const StreamSettings& settings);
  void CloseStream(const std::string& last_record);
  // Works through all that has come. Samples from before `keep_from` are then no longer needed.
  void Collect(double keep_from, double now);
  void SampleAsleep(const platform::ThreadState& thread, const SampleFacts& facts);
  void WriteUnfinished(const RawStall& facts);
  // A sample of what took most of the time: work or a wait in one system call, and in that the
  // hot path. Samples of work leave out its waits for a CPU, so only the thread's clocks can tell
  // that it `was_mostly_awake`.
  std::optional<Sample> TypicalWithStack(double since, bool was_mostly_awake);
  // The JSON of its samples. The stall has been added.
  std::string Describe(const Stall& stall, double maps_forgotten);

 private:
  struct Inbox {
    std::vector<std::shared_ptr<Stall>> stalls;
    std::vector<Sample> samples;
    std::vector<Labelled> labels;
    size_t lost_stalls = 0;
  };

  void EmptyInbox(double keep_from);
  std::vector<Sample> SamplesOf(const RawStall& stall) const;
  void WriteStall(const RawStall& facts, Recorder::Kind kind, const std::vector<Sample>& samples);
  void WriteProfile(double now);
  void WriteRecord(json::Object& record, Recorder::Kind kind, const std::vector<Sample>& samples);

  Sampler* sampler_;  // Null where samples come from interrupts.

  platform::Mutex inbox_mutex_;
  Inbox inbox_;

  platform::Mutex mutex_;
  std::vector<Sample> samples_;
  std::vector<Sample> profile_;
  double profile_written_ = 0;
  std::deque<Labelled> labels_;
  std::deque<std::shared_ptr<Stall>> unwritten_;
  std::shared_ptr<Recorder> stream_;
  StreamSettings settings_{};
};

}  // namespace loopscope
