#include "sampler/stuck_work.h"

#include <algorithm>
#include <set>

#include "platform/platform.h"
#include "recording/json.h"

namespace loopscope {
namespace {

constexpr int kLongestClue = 2048;
constexpr size_t kSearchedWords = 8;

std::vector<std::string> Split(const std::string& text, char separator) {
  std::vector<std::string> parts(1);
  for (char each : text) {
    if (each == separator) parts.emplace_back();
    if (each != separator) parts.back() += each;
  }
  return parts;
}

}  // namespace

std::unique_ptr<StuckWork> StuckWork::Create(napi_env env, napi_value cell,
                                             const std::string& paths) {
  std::unique_ptr<StuckWork> work(new StuckWork(env));
  if (napi_create_reference(env, cell, 1, &work->cell_) != napi_ok) return nullptr;
  // One field of a reference is a handle: the address of a word that points to the object.
  auto object = platform::Read<v8::Tagged>(reinterpret_cast<uintptr_t>(cell));
  for (size_t word = 0; word < kSearchedWords && work->handle_ == 0; word++) {
    auto field = platform::Read<uintptr_t>(reinterpret_cast<uintptr_t>(work->cell_) +
                                           word * sizeof(uintptr_t));
    if (platform::Read<v8::Tagged>(field) == object) work->handle_ = field;
  }
  for (const std::string& line : Split(paths, '\n')) {
    std::vector<std::string> names = Split(line, ' ');
    Path& path = work->paths_.emplace_back(Path{names.front(), {}});
    for (auto name = names.begin() + 1; name != names.end(); name++)
      path.properties.emplace_back(name->begin(), name->end());
  }
  return work->handle_ != 0 ? std::move(work) : nullptr;
}

v8::Tagged StuckWork::Find(v8::PropertyReader& reader, v8::Tagged stores) const {
  auto cell = platform::Read<v8::Tagged>(handle_);
  // A client's response has no method.
  v8::Tagged unstored = reader.Get(cell, u"unstored");
  if (v8::StringLength(reader.Get(reader.Get(unstored, u"request"), u"method")) > 0)
    return unstored;
  for (v8::Tagged work : {reader.Get(cell, u"entered"), reader.Get(cell, u"resumed"),
                          v8::ValueInMap(stores, reader.Get(cell, u"storage"))}) {
    if (reader.Get(work, u"id") != 0) return work;
  }
  return 0;
}

int StuckWork::Id(v8::Tagged stores) const {
  v8::PropertyReader reader;
  return v8::IntegerOf(reader.Get(Find(reader, stores), u"id"));
}

std::string StuckWork::CluesJson(v8::Tagged stores) const {
  v8::PropertyReader reader;
  v8::Tagged work = Find(reader, stores);
  json::Object clues;
  std::set<std::string> found;
  for (const auto& [clue, properties] : paths_) {
    v8::Tagged value = work;
    for (const std::u16string& name : properties) value = reader.Get(value, name);
    std::u16string text;
    int length = std::min(v8::StringLength(value), kLongestClue);
    if (length <= 0 || !v8::AppendText(value, 0, length, text) || !found.insert(clue).second)
      continue;
    // A query string may hold secrets, and stays out of the recording.
    if (clue == "url" || clue == "expressUrl") text = text.substr(0, text.find(u'?'));
    clues.Set(clue.c_str(), json::Quote(text));
  }
  return json::Object().Set("clues", clues.End()).End();
}

}  // namespace loopscope
