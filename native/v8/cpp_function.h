// Calls a C++ function of the running Node by its mangled name, with no header of its own.
#pragma once

#include <node_api.h>

#include <cstring>
#include <type_traits>

#include "platform/platform.h"

namespace loopscope::v8 {

// A v8::Local is one pointer, and the same one as its napi_value.
using Local = napi_value;

struct Symbol {
  const char* name;
  void* address;  // Null if this Node has none.
};

// Node for Windows has MSVC's names and conventions, whichever compiler builds the addon.
#ifdef _WIN32
inline constexpr bool kNodeUsesMsvcAbi = true;
#else
inline constexpr bool kNodeUsesMsvcAbi = false;
#endif

inline Symbol Find(const char* itanium_name, const char* msvc_name = nullptr) {
  const char* name = kNodeUsesMsvcAbi ? msvc_name : itanium_name;
  return {name, name == nullptr ? nullptr : platform::FindSymbol(name)};
}

template <typename Signature>
class Function;

// A member function takes its object as the first argument.
template <typename Result, typename... Args>
class Function<Result(Args...)> {
 public:
  Function(Symbol symbol) : symbol_(symbol) {}

  explicit operator bool() const { return symbol_.address != nullptr; }

  Result operator()(Args... args) const {
    if constexpr (kNodeUsesMsvcAbi && (std::is_class_v<Result> || std::is_same_v<Result, Local>)) {
      return CallWithResultPointer(args...);
    } else {
      return reinterpret_cast<Result (*)(Args...)>(symbol_.address)(args...);
    }
  }

 private:
  // MSVC returns even a small class through a pointer, which comes first, or after a member's
  // object. MinGW does neither, so the pointer is written out, and both compilers pass it alike.
  template <typename First, typename... Rest>
  Result CallWithResultPointer(First first, Rest... rest) const {
    Result result{};
    // The letter after the name's scopes is Q for a public member that is not static.
    if (std::strstr(symbol_.name, "@@")[2] == 'Q') {
      reinterpret_cast<void (*)(First, Result*, Rest...)>(symbol_.address)(first, &result, rest...);
    } else {
      reinterpret_cast<void (*)(Result*, First, Rest...)>(symbol_.address)(&result, first, rest...);
    }
    return result;
  }

  Symbol symbol_;
};

}  // namespace loopscope::v8
