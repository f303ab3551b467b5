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
  static std::unique_ptr<RecordStream> ToQueue(std::shared_ptr<Counters> counters);

  virtual ~RecordStream() = default;
  // One line of JSON, without its line break. A failure loses it silently.
  virtual void Write(std::string record) = 0;
};

// The collector's end of the queue, which the whole process shares.
namespace record_queue {

struct Entry {
  double stream;
  std::string record;
  std::shared_ptr<Counters> counters;
};

// From now on, until its thread ends, `callback` is called whenever there is something to take.
void Listen(napi_env env, napi_value callback);
std::vector<Entry> Take();
// All that has been taken has been dealt with.
void Acknowledge();
// Waits at most `ms` for the collector to deal with all that has been written.
bool AwaitCollector(double ms);

}  // namespace record_queue
}  // namespace loopscope
