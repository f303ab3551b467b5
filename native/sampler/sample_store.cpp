#include "sampler/sample_store.h"

#include <algorithm>
#include <limits>
#include <map>
#include <tuple>

#include "recording/notices.h"

namespace loopscope {
namespace {

using platform::Lock;

constexpr size_t kMostSamples = 600;
constexpr size_t kMostLabels = 4096;
// A watchdog that falls this far behind loses the rest.
constexpr size_t kMostInInbox = 4096;
constexpr double kProfileEveryMs = 500;
// On each side of a stall's end. A fast loop overwrites them before a collector could read them.
constexpr double kSurroundingRows = 32;

template <typename Item>
void Post(std::vector<Item>& items, Item item) {
  if (items.size() < kMostInInbox) items.push_back(std::move(item));
}

// Gives the weight of every other sample to the one before it of the same state.
void Thin(std::vector<Sample>& samples) {
  std::vector<Sample> kept;
  std::optional<size_t> unpaired[static_cast<int>(SampleState::kAny) + 1];
  for (Sample& sample : samples) {
    std::optional<size_t>& partner = unpaired[static_cast<int>(sample.state)];
    if (partner) {
      Sample& both = kept[*std::exchange(partner, std::nullopt)];
      both.weight += sample.weight;
      both.off_cpu.queued += sample.off_cpu.queued;
      both.off_cpu.slept += sample.off_cpu.slept;
    } else {
      partner = kept.size();
      kept.push_back(std::move(sample));
    }
  }
  samples = std::move(kept);
}

// Groups the samples by `key_of`, and keeps the group that stands for the most time.
template <typename KeyOf>
void KeepHeaviest(std::vector<const Sample*>& samples, KeyOf key_of) {
  std::map<std::invoke_result_t<KeyOf, const Sample&>, double> weights;
  for (const Sample* sample : samples) weights[key_of(*sample)] += sample->weight;
  auto heaviest = std::max_element(weights.begin(), weights.end(), [](auto& one, auto& other) {
    return one.second < other.second;
  });
  auto is_other = [&](const Sample* sample) { return key_of(*sample) != heaviest->first; };
  samples.erase(std::remove_if(samples.begin(), samples.end(), is_other), samples.end());
}

// The outermost frame has a depth of 1.
std::tuple<std::string_view, std::string_view, int> LineAt(const Stack& stack, size_t depth) {
  if (depth > stack.size()) return {};
  const Frame& frame = *stack[stack.size() - depth];
  return {frame.script->url, frame.function, frame.position.line};
}

// The loop writes on meanwhile. They are left out if it has come round to them again.
std::string RowsAround(double serial, const StreamSettings& settings) {
  const Published& written = settings.counters->rows_written;
  double first = std::max(0.0, serial - kSurroundingRows);
  double end = std::min(written.Get(), serial + kSurroundingRows);
  json::List cells;
  for (double next = first; next < end; next++) {
    const Row& row = settings.ring[static_cast<size_t>(next) % settings.ring_rows];
    for (const double* cell : {&row.kind, &row.iteration, &row.start, &row.duration, &row.detail})
      cells.Add(json::Number(platform::Peek(*cell)));
  }
  bool intact = written.Get() - first < static_cast<double>(settings.ring_rows);
  return json::Object().Set("first", first).Set("cells", intact ? cells.End() : "[]").End();
}

}  // namespace

void SampleStore::Add(std::shared_ptr<Stall> stall) {
  Lock lock(inbox_mutex_);
  inbox_.lost_stalls += stall->for_stream && inbox_.stalls.size() == kMostInInbox;
  Post(inbox_.stalls, std::move(stall));
}

void SampleStore::Add(Sample sample) {
  Lock lock(inbox_mutex_);
  Post(inbox_.samples, std::move(sample));
}

void SampleStore::Label(double first_serial, double last_serial, std::string context) {
  Lock lock(inbox_mutex_);
  Post(inbox_.labels, {first_serial, last_serial, std::move(context)});
}

void SampleStore::SetStream(std::shared_ptr<Recorder> stream, const StreamSettings& settings) {
  Lock lock(mutex_);
  stream_ = std::move(stream);
  settings_ = settings;
}

void SampleStore::CloseStream(const std::string& last_record) {
  Lock lock(mutex_);
  EmptyInbox(0);
  if (settings_.profile) profile_.insert(profile_.end(), samples_.begin(), samples_.end());
  WriteProfile(0);
  stream_->Write(last_record, Recorder::kOther);
  stream_ = nullptr;
  unwritten_.clear();
  settings_ = {};
}

void SampleStore::Collect(double keep_from, double now) {
  Lock lock(mutex_);
  EmptyInbox(keep_from);
  // Before more are retired, so that the labels of those written have had time to come.
  if (now - profile_written_ >= kProfileEveryMs) WriteProfile(now);
  auto kept = std::stable_partition(samples_.begin(), samples_.end(),
                                    [&](const Sample& sample) { return sample.time < keep_from; });
  if (settings_.profile) std::move(samples_.begin(), kept, std::back_inserter(profile_));
  samples_.erase(samples_.begin(), kept);
  if (samples_.size() > kMostSamples) Thin(samples_);
}

void SampleStore::EmptyInbox(double keep_from) {
  // A stall is let go after its labels are posted, so this must be known before they are taken.
  size_t released = 0;
  while (released < unwritten_.size() && !unwritten_[released]->held) released++;
  Inbox inbox;
  std::vector<bool> held;
  {
    Lock lock(inbox_mutex_);
    for (const auto& stall : inbox_.stalls) held.push_back(stall->held);
    inbox = std::exchange(inbox_, {});
  }
  std::move(inbox.labels.begin(), inbox.labels.end(), std::back_inserter(labels_));
  while (labels_.size() > kMostLabels) labels_.pop_front();

  std::move(inbox.samples.begin(), inbox.samples.end(), std::back_inserter(samples_));
  auto wanted = [&](double time) {
    return settings_.profile || time >= keep_from ||
           std::any_of(inbox.stalls.begin(), inbox.stalls.end(), [&](const auto& stall) {
             return time >= stall->start && time <= stall->end();
           });
  };
  if (sampler_ != nullptr) sampler_->Drain(wanted, samples_);
  std::stable_sort(samples_.begin(), samples_.end(),
                   [](const Sample& one, const Sample& other) { return one.time < other.time; });

  for (size_t index = 0; index < inbox.stalls.size(); index++) {
    Stall& stall = *inbox.stalls[index];
    stall.samples = SamplesOf(stall);
    if (!stall.for_stream || !stream_) continue;
    released += released == unwritten_.size() && !held[index];
    unwritten_.push_back(inbox.stalls[index]);
  }
  if (!stream_) return;
  for (; inbox.lost_stalls > 0; inbox.lost_stalls--) stream_->CountLost(Recorder::kStall);
  for (; released > 0; released--, unwritten_.pop_front()) {
    WriteStall(*unwritten_.front(), Recorder::kStall, *unwritten_.front()->samples);
  }
}

void SampleStore::SampleAsleep(const platform::ThreadState& thread, const SampleFacts& facts) {
  Lock lock(mutex_);
  std::optional<Sample> sample = sampler_->SampleAsleep(thread, facts);
  if (sample) samples_.push_back(std::move(*sample));
}

std::vector<Sample> SampleStore::SamplesOf(const RawStall& stall) const {
  std::vector<Sample> samples;
  std::copy_if(samples_.begin(), samples_.end(), std::back_inserter(samples),
               [&](const Sample& sample) {
                 return sample.time >= stall.start && sample.time <= stall.end();
               });
  return samples;
}

std::optional<Sample> SampleStore::TypicalWithStack(double since, bool was_mostly_awake) {
  Lock lock(mutex_);
  std::vector<const Sample*> samples;
  for (const Sample& sample : samples_) {
    if (sample.time >= since && !sample.stack.empty()) samples.push_back(&sample);
  }
  auto is_work = [](const Sample* sample) { return sample->state != SampleState::kAsleep; };
  if (was_mostly_awake && std::any_of(samples.begin(), samples.end(), is_work))
    samples.erase(std::stable_partition(samples.begin(), samples.end(), is_work), samples.end());
  KeepHeaviest(samples, [](const Sample& sample) { return sample.system_call; });
  for (size_t depth = 1; samples.size() > 1; depth++) {
    KeepHeaviest(samples, [&](const Sample& sample) { return LineAt(sample.stack, depth); });
    if (samples.back()->stack.size() < depth) break;
  }
  return samples.empty() ? std::nullopt : std::optional(*samples.back());
}

std::string SampleStore::Describe(const Stall& stall, double maps_forgotten) {
  Lock lock(mutex_);
  if (!stall.samples) EmptyInbox(stall.start);
  json::Object record;
  WriteSamples(
      stall.samples.value_or(std::vector<Sample>()), {Reader::kListener, maps_forgotten},
      [](const Sample&) { return nullptr; }, record);
  return record.End();
}

void SampleStore::WriteUnfinished(const RawStall& facts) {
  Lock lock(mutex_);
  bool is_watchdog = facts.out_of_heap.empty();
  std::optional<Labelled> work = sampler_ && is_watchdog ? sampler_->DescribeWork() : std::nullopt;
  if (work) labels_.push_back(std::move(*work));
  if (stream_) WriteStall(facts, Recorder::kHang, SamplesOf(facts));
}

void SampleStore::WriteStall(const RawStall& facts, Recorder::Kind kind,
                             const std::vector<Sample>& samples) {
  json::Object record;
  WriteRawStall(facts, record.Set("type", json::Word(kind == Recorder::kHang ? "hang" : "stall")));
  if (kind == Recorder::kHang) record.Set("message", json::Word(HangMessage(facts).c_str()));
  if (settings_.ring != nullptr && !facts.unfinished)
    record.Set("rows", RowsAround(facts.rows_written, settings_));
  WriteRecord(record, kind, samples);
}

void SampleStore::WriteProfile(double now) {
  profile_written_ = now;
  json::Object record;
  if (stream_ && !profile_.empty())
    WriteRecord(record.Set("type", json::Word("profile")), Recorder::kOther, profile_);
  profile_.clear();
}

void SampleStore::WriteRecord(json::Object& record, Recorder::Kind kind,
                              const std::vector<Sample>& samples) {
  // Most labels are far older than these samples, and one without a label would search them all.
  double first_serial = std::numeric_limits<double>::infinity();
  for (const Sample& sample : samples) first_serial = std::min(first_serial, sample.serial);
  std::vector<const Labelled*> recent;
  for (const Labelled& label : labels_) {
    if (label.last_serial >= first_serial) recent.push_back(&label);
  }
  auto context_of = [&](const Sample& sample) -> const std::string* {
    auto found = std::find_if(recent.rbegin(), recent.rend(), [&](const Labelled* label) {
      return sample.serial >= label->first_serial && sample.serial <= label->last_serial;
    });
    return found == recent.rend() ? nullptr : &(*found)->context;
  };
  WriteSamples(samples, {Reader::kStream, settings_.counters->maps_forgotten.Get()}, context_of,
               record);
  stream_->Write(record.End(), kind);
}

}  // namespace loopscope
