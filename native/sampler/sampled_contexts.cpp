#include "sampler/sampled_contexts.h"

#include <utility>

#include "platform/platform.h"

namespace loopscope {
namespace {

// A stall that outlasts these has its context from its first seconds.
constexpr size_t kMostKept = 2048;

// A handle is the address of a word that points to the object.
v8::Tagged WordOf(napi_value handle) { return *reinterpret_cast<v8::Tagged*>(handle); }
napi_value HandleOf(v8::Tagged& word) { return reinterpret_cast<napi_value>(&word); }

}  // namespace

SampledContexts::SampledContexts(napi_env env, uintptr_t field, Counters& counters)
    : env_(env),
      field_(field),
      counters_(counters),
      undefined_(WordOf(Napi::Env(env).Undefined())) {}

v8::Tagged SampledContexts::Current() const { return platform::Read<v8::Tagged>(field_); }

void SampledContexts::Note(Writer writer, double serial, v8::Tagged stores, uint32_t collections) {
  Noted* noted = noted_[writer].Back();
  if (noted == nullptr) return;
  *noted = {serial, stores, collections};
  noted_[writer].Push();
  if (stores != undefined_) counters_.has_sampled_store.Set(1);
}

void SampledContexts::Keep(uint32_t collections) {
  for (auto& ring : noted_) {
    for (; const Noted* noted = ring.Front(); ring.Pop()) {
      if (noted->collections != collections || kept_.size() == kMostKept) continue;
      v8::Tagged word = noted->stores;
      napi_ref reference = nullptr;
      if (word != undefined_ && v8::TypeOf(word) == v8::Layout().js_map_type)
        napi_create_reference(env_, HandleOf(word), 1, &reference);
      kept_.push_back({noted->serial, reference});
    }
  }
}

// Making the list can set off a collection, which keeps more.
Napi::Array SampledContexts::Take() {
  std::vector<Kept> taken = std::exchange(kept_, {});
  Napi::Array list = Napi::Array::New(env_);
  uint32_t index = 0;
  for (auto [serial, reference] : taken) {
    napi_value stores = Napi::Env(env_).Undefined();
    if (reference != nullptr) {
      napi_get_reference_value(env_, reference, &stores);
      napi_delete_reference(env_, reference);
    }
    napi_set_element(env_, list, index++, Napi::Number::New(env_, serial));
    napi_set_element(env_, list, index++, stores);
  }
  return list;
}

void SampledContexts::Clear() {
  for (const Kept& kept : std::exchange(kept_, {})) {
    if (kept.stores != nullptr) napi_delete_reference(env_, kept.stores);
  }
}

}  // namespace loopscope
