#pragma once

#include <napi.h>

#include <memory>
#include <string>
#include <vector>

#include "v8/properties.h"

namespace loopscope {

// Reads from the heap which request or label the loop's thread is in, for when it is stuck and
// JavaScript cannot say. lib/monitor/requests/ has the cell, and the paths to the clues.
class StuckWork {
 public:
  // On the loop's thread, as is the destructor. `paths` has a line for each: the clue's name, and
  // the properties that lead to it, with spaces between. Null if the cell cannot be found.
  static std::unique_ptr<StuckWork> Create(napi_env env, napi_value cell, const std::string& paths);
  ~StuckWork() { napi_delete_reference(env_, cell_); }

  // These are good only if no collection ran meanwhile. `stores` are AsyncLocalStorage's, or 0.
  // Another number for each request and label, and 0 for none.
  int Id(v8::Tagged stores) const;
  std::string CluesJson(v8::Tagged stores) const;

 private:
  struct Path {
    std::string clue;
    std::vector<std::u16string> properties;
  };

  explicit StuckWork(napi_env env) : env_(env) {}
  v8::Tagged Find(v8::PropertyReader& reader, v8::Tagged stores) const;

  napi_env env_;
  napi_ref cell_ = nullptr;
  // Where V8 keeps the cell's address up to date.
  uintptr_t handle_ = 0;
  std::vector<Path> paths_;
};

}  // namespace loopscope
