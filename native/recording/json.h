// Writes JSON on any thread. Its text is ASCII, and no locale changes its numbers.
#pragma once

#include <cmath>
#include <cstdio>
#include <string>
#include <string_view>

namespace loopscope::json {

inline std::string Quote(std::u16string_view text) {
  std::string quoted = "\"";
  for (char16_t unit : text) {
    if (unit < 0x20 || unit >= 0x7f || unit == '"' || unit == '\\') {
      char escape[8];
      std::snprintf(escape, sizeof escape, "\\u%04x", unit);
      quoted += escape;
    } else {
      quoted += static_cast<char>(unit);
    }
  }
  return quoted + '"';
}

// For our own words, which need no escapes.
inline std::string Word(const char* word) {
  return word == nullptr ? "null" : '"' + std::string(word) + '"';
}

inline std::string Number(double value, int decimals = 9) {
  if (!std::isfinite(value)) return "null";
  double size = std::fabs(value);
  auto whole = static_cast<long long>(size);
  if (value == static_cast<double>(whole)) return std::to_string(whole);
  double scale = 1;
  for (int digit = 0; digit < decimals; digit++) scale *= 10;
  auto fraction = static_cast<long long>((size - static_cast<double>(whole)) * scale);
  char text[48];
  std::snprintf(text, sizeof text, fraction == 0 ? "%s%lld" : "%s%lld.%0*lld", value < 0 ? "-" : "",
                whole, decimals, fraction);
  return text;
}

class List {
 public:
  // `item` is JSON already.
  void Add(std::string_view item) { (text_ += text_.size() > 1 ? "," : "") += item; }
  size_t length() const { return text_.size(); }
  std::string End() const { return text_ + ']'; }

 private:
  std::string text_ = "[";
};

class Object {
 public:
  // `value` is JSON already.
  Object& Set(const char* key, std::string_view value) {
    text_.append(text_.size() > 1 ? ",\"" : "\"").append(key).append("\":").append(value);
    return *this;
  }
  Object& Set(const char* key, double value) { return Set(key, Number(value)); }
  Object& SetFlag(const char* key, bool value) { return Set(key, value ? "true" : "false"); }
  size_t length() const { return text_.size(); }
  std::string End() const { return text_ + '}'; }

 private:
  std::string text_ = "{";
};

}  // namespace loopscope::json
