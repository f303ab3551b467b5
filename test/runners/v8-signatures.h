// Compares two function types as the calling convention sees them. v8-signatures.js uses it.
#include <type_traits>

// The type of the overload with these parameters, with a member's object as the first.
template <typename... Args>
struct Overload {
  template <typename Result>
  static auto Of(Result (*)(Args...)) -> Result (*)(Args...);
  template <typename Result, typename Class>
  static auto Of(Result (Class::*)(Args...)) -> Result (*)(Class*, Args...);
  template <typename Result, typename Class>
  static auto Of(Result (Class::*)(Args...) const) -> Result (*)(Class*, Args...);
};

// Any other class travels in memory, behind a hidden pointer.
template <typename Type>
constexpr bool kFitsRegisters =
    std::is_trivially_copy_constructible_v<Type> && std::is_trivially_destructible_v<Type>;

template <typename Ours, typename Theirs>
struct PassedAlike {
  static constexpr bool Compare() {
    if constexpr (std::is_void_v<Ours> || std::is_void_v<Theirs>) {
      return std::is_same_v<Ours, Theirs>;
    } else {
      return sizeof(Ours) == sizeof(Theirs) && kFitsRegisters<Ours> && kFitsRegisters<Theirs> &&
             std::is_floating_point_v<Ours> == std::is_floating_point_v<Theirs>;
    }
  }
};

template <typename OurResult, typename... Ours, typename TheirResult, typename... Theirs>
struct PassedAlike<OurResult (*)(Ours...), TheirResult (*)(Theirs...)> {
  static constexpr bool Compare() {
    if constexpr (sizeof...(Ours) != sizeof...(Theirs)) {
      return false;
    } else {
      return (PassedAlike<OurResult, TheirResult>::Compare() && ... &&
              PassedAlike<Ours, Theirs>::Compare());
    }
  }
};

// A reference travels as a pointer.
template <typename Ours, typename Theirs>
struct PassedAlike<Ours*, Theirs&> : PassedAlike<Ours*, Theirs*> {};

// A result of more than two words is written to the caller's memory, where we leave room to spare.
template <typename Theirs>
struct PassedAlike<loopscope::v8::ReturnedInMemory, Theirs> {
  static constexpr bool Compare() {
    return sizeof(Theirs) > 4 * sizeof(void*) &&
           sizeof(Theirs) <= sizeof(loopscope::v8::ReturnedInMemory);
  }
};

// The comparison itself must be able to fail.
static_assert(!PassedAlike<int (*)(), long (*)()>::Compare());
static_assert(!PassedAlike<void (*)(void (*)(double)), void (*)(void (*)(long))>::Compare());
