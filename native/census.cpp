#include "census.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "values.h"

namespace loopscope {
namespace {

// A loop that turns by itself within this time is not woken.
constexpr double kGraceMs = 150;
constexpr size_t kLongestPath = 4096;

struct Contents {
  std::vector<std::string> watched, polled;
  int asyncs = 0;
};

template <typename Handle>
std::string PathOf(int (*get)(Handle*, char*, size_t*), uv_handle_t* handle) {
  char path[kLongestPath];
  size_t length = sizeof path;
  return get(reinterpret_cast<Handle*>(handle), path, &length) == 0 ? std::string(path, length)
                                                                    : "";
}

void Visit(uv_handle_t* handle, void* data) {
  auto& contents = *static_cast<Contents*>(data);
  if (!uv_has_ref(handle) || !uv_is_active(handle)) return;
  if (handle->type == UV_ASYNC) contents.asyncs++;
  if (handle->type == UV_FS_EVENT) contents.watched.push_back(PathOf(uv_fs_event_getpath, handle));
  if (handle->type == UV_FS_POLL) contents.polled.push_back(PathOf(uv_fs_poll_getpath, handle));
}

// Plain Node-API, since node-addon-api aborts when a call fails in a worker that is terminated.
napi_value ListOf(napi_env env, const std::vector<napi_value>& items) {
  napi_value list = nullptr;
  napi_create_array(env, &list);
  for (uint32_t index = 0; index < items.size(); index++)
    napi_set_element(env, list, index, items[index]);
  return list;
}

napi_value TextsOf(Napi::Env env, const std::vector<std::string>& texts) {
  std::vector<napi_value> items;
  for (const std::string& text : texts) items.push_back(Napi::String::New(env, text));
  return ListOf(env, items);
}

Napi::Value LoopContents(Call call) {
  Napi::Env env = call.Env();
  uv_loop_t* loop = nullptr;
  napi_get_uv_event_loop(env, &loop);
  Contents contents;
  uv_walk(loop, Visit, &contents);
  return {env, ListOf(env, {TextsOf(env, contents.watched), TextsOf(env, contents.polled),
                            Napi::Number::New(env, contents.asyncs),
                            Napi::Number::New(env, loop->active_reqs.count)})};
}

Napi::Value CodeIdOf(Call call) {
  bool is_known = call[0].IsFunction() && v8::MissingSymbol() == nullptr;
  return Napi::Number::New(call.Env(), is_known ? v8::CodeId(call.Env(), call[0]) : 0);
}

Napi::Value DescribeCode(Call call) {
  Napi::Env env = call.Env();
  v8::Code code = v8::DescribeCode(env, call[0]);
  return {env, ListOf(env, {code.name, code.script, Napi::Number::New(env, code.start.line),
                            Napi::Number::New(env, code.start.column)})};
}

}  // namespace

void Census::Plan(Napi::Function take, double at, bool wakes) {
  Cancel();
  take_ = Napi::Persistent(take);
  at_ = at;
  wakes_ = wakes;
}

void Census::Cancel() {
  if (std::exchange(has_alarm_, false)) {
    uv_timer_stop(&alarm_);
    internals::Forget(reinterpret_cast<uv_handle_t*>(&alarm_));
  }
  take_.Reset();
  at_ = std::numeric_limits<double>::infinity();
  wakes_ = false;
}

napi_value Census::TakeIfDue(double now) {
  if (now >= at_) {
    napi_value take = take_.Value();
    Cancel();
    return take;
  }
  if (!wakes_ || std::exchange(has_alarm_, true)) return nullptr;
  uv_timer_init(hooks_.loop(), &alarm_);
  uv_unref(reinterpret_cast<uv_handle_t*>(&alarm_));
  alarm_.data = &hooks_;
  // The timer counts from libuv's own time, which stood still during the stretch.
  double loop_time = static_cast<double>(uv_now(hooks_.loop())) - hooks_.clock().origin();
  auto ring = [](uv_timer_t* alarm) { static_cast<Hooks*>(alarm->data)->RequestUpkeep(); };
  uv_timer_start(&alarm_, ring, static_cast<uint64_t>(at_ + kGraceMs - std::min(loop_time, now)),
                 0);
  return nullptr;
}

void ExportCensus(Napi::Env env, Napi::Object exports) {
  exports.Set("loopContents", Napi::Function::New(env, LoopContents));
  exports.Set("codeIdOf", Napi::Function::New(env, CodeIdOf));
  exports.Set("describeCode", Napi::Function::New(env, DescribeCode));
}

}  // namespace loopscope
