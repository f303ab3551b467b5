// V8 answers an interrupt only at certain points of the code. The source text at the position of
// the innermost frame tells which kind it was.
#pragma once

#include <cctype>
#include <string>

#include "v8/v8_api.h"

namespace loopscope {

enum class CheckPoint {
  kEntry,   // The function has done nothing yet. The position is that of its parameters.
  kLoop,    // A turn of a loop has ended. The position is that of the loop's keyword.
  kBuiltIn  // In a call that checks by itself, such as a regular expression or Atomics.wait.
};

inline CheckPoint CheckPointAt(napi_env env, v8::SourcePlace place) {
  constexpr size_t kLongestWord = 128;
  size_t length = 0;
  if (place.source != nullptr) napi_get_value_string_utf16(env, place.source, nullptr, 0, &length);
  if (place.offset <= 0 || length == 0) return CheckPoint::kEntry;

  // Node-API copies a string only from its start, and a bundle can be long.
  auto unit_at = [&](size_t offset) {
    char16_t unit[2] = {};
    napi_value element;
    if (offset < length &&
        napi_get_element(env, place.source, static_cast<uint32_t>(offset), &element) == napi_ok)
      napi_get_value_string_utf16(env, element, unit, 2, nullptr);
    return unit[0];
  };
  auto is_of_word = [](char16_t unit) {
    return unit > 127 || unit == '_' || unit == '$' || std::isalnum(unit);
  };
  std::u16string word;
  size_t offset = place.offset;
  char16_t next = unit_at(offset);
  for (; is_of_word(next) && word.size() < kLongestWord; next = unit_at(++offset)) word += next;
  if (word == u"for" || word == u"while" || word == u"do") return CheckPoint::kLoop;
  if (word.empty() || word == u"async" || word == u"class") return CheckPoint::kEntry;
  while (next == ' ') next = unit_at(++offset);
  // The one parameter of an arrow function.
  return next == '=' ? CheckPoint::kEntry : CheckPoint::kBuiltIn;
}

}  // namespace loopscope
