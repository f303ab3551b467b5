#include "sampler/native_names.h"

#include <algorithm>
#include <charconv>

#include "platform/symbols.h"

namespace loopscope {
namespace {

constexpr size_t kMostKnown = 2048;

// "_ZN4node6crypto7TLSWrap8ClearOutEv" gives "node::crypto::TLSWrap::ClearOut". The name ends at
// the first template's arguments.
std::string PlainName(std::string_view symbol) {
  if (symbol.substr(0, 2) != "_Z") return std::string(symbol.substr(0, symbol.find('.')));
  // A thunk has an offset before the name.
  size_t at = symbol.find_first_of("123456789", symbol[2] == 'T' ? symbol.find('_', 2) : 2);
  bool is_nested = symbol.substr(0, at).find('N') != symbol.npos;
  std::string name;
  while (at < symbol.size() && (is_nested || name.empty())) {
    size_t length = 0;
    const char* digits = symbol.data() + at + (symbol[at] == 'L');
    at = std::from_chars(digits, symbol.data() + symbol.size(), length).ptr - symbol.data();
    if (length == 0 || length > symbol.size() - at) break;
    std::string_view part = symbol.substr(at, length);
    if (part != "_GLOBAL__N_1") (name += name.empty() ? "" : "::") += part;
    at += length;
  }
  return name;
}

// As JSON. Records are ASCII, so any other byte becomes a question mark.
std::string Quoted(const std::string& text) {
  std::string quoted = "\"";
  for (char byte : text) {
    if (byte == '"' || byte == '\\') quoted += '\\';
    quoted += byte >= 0x20 && byte < 0x7f ? byte : '?';
  }
  return quoted + '"';
}

}  // namespace

NativeStack NativeNames::Name(const RawNativeStack& raw) {
  if (by_end_.size() > kMostKnown) by_end_.clear();
  NativeStack stack;
  for (size_t index = 0; index < raw.count; index++) {
    const auto& frame = Know(raw.pcs[index] - 1).frame;
    if (!frame || std::find(stack.begin(), stack.end(), frame) != stack.end()) continue;
    stack.push_back(frame);
    if (frame->function == "\"uv_run\"") break;
  }
  return stack;
}

const NativeNames::Known& NativeNames::Know(uintptr_t address) {
  auto next = by_end_.upper_bound(address);
  if (next != by_end_.end() && next->second.start <= address) return next->second;
  auto [start, end, symbol, library] = platform::FunctionAt(address);
  Known& known = by_end_[end] = {start, nullptr};
  if (!symbol.empty() || !library.empty())
    known.frame =
        std::make_shared<NativeFrame>(NativeFrame{Quoted(PlainName(symbol)), Quoted(library)});
  return known;
}

}  // namespace loopscope
