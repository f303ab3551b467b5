// Carries a thread's records to the collector: through a file to another process, or through a
// queue to another thread of this one.
#pragma once

#include <node_api.h>

#include <memory>
#include <string>
#include <vector>

#include "layout.h"

namespace loopscope {

class RecordStream {
 public:
  static std::unique_ptr<RecordStream> ToFile(const std::string& path);
  // The collector gets `counters` with the first record.
  static std::unique_ptr<RecordStream> ToQueue(double queue, std::shared_ptr<Counters> counters);

  virtual ~RecordStream() = default;
  // One line of JSON, without its line break. A failure loses it silently.
  virtual void Write(std::string record) = 0;
};

// A collector's end of its queue. `queue` is any number that its threads agree on.
namespace record_queue {

struct Entry {
  double stream;
  std::string record;
  std::shared_ptr<Counters> counters;
};

// From now on, until its thread ends, `callback` is called whenever there is something to take.
void Listen(double queue, napi_env env, napi_value callback);
std::vector<Entry> Take(double queue);
// All that has been taken has been dealt with.
void Acknowledge(double queue);
// Waits at most `ms` for the collector to deal with all that has been written.
bool AwaitCollector(double queue, double ms);

}  // namespace record_queue
}  // namespace loopscope
