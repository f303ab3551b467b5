#include "v8/inline_maps.h"

#include <algorithm>
#include <deque>

#include "platform/platform.h"

namespace loopscope {
namespace {

constexpr size_t kMostBytes = 16 << 20;

struct Kept {
  std::string id;
  std::shared_ptr<const std::string> url;
};

// The length and the FNV-1a hash, which every process works out alike.
std::string IdOf(const std::string& url) {
  uint64_t hash = 0xcbf29ce484222325;
  for (unsigned char byte : url) hash = (hash ^ byte) * 0x100000001b3;
  return '"' + std::to_string(url.size()) + '-' + std::to_string(hash) + '"';
}

}  // namespace

InlineMap KeepInlineMap(const std::string& url) {
  // Never destroyed, because threads may still be using them at exit.
  static auto& mutex = *new platform::Mutex;
  static auto& kept = *new std::deque<Kept>;
  static size_t bytes = 0;

  std::string id = IdOf(url);
  platform::Lock lock(mutex);
  auto known = std::find_if(kept.begin(), kept.end(), [&](Kept& each) { return each.id == id; });
  if (known != kept.end()) return {id, known->url};
  for (bytes += url.size(); bytes > kMostBytes && !kept.empty(); kept.pop_front())
    bytes -= kept.front().url->size();
  kept.push_back({id, std::make_shared<const std::string>(url)});
  return {id, kept.back().url};
}

}  // namespace loopscope
