// Part of the Linux prebuild only. Recent headers make ordinary C++ refer to symbols that the
// oldest libraries Node runs on (glibc 2.28, GCC 8's libstdc++) lack. Defining them here lets a
// prebuild from any distribution load on those.
#include <cstdlib>
#include <memory>
#include <string>

#if defined(__GLIBC__) && defined(__GLIBCXX__)

// glibc 2.32. No Node process is single-threaded.
char __libc_single_threaded = 0;

namespace std {

#if _GLIBCXX_RELEASE >= 9
// Only code built by an older compiler asks this of a shared_ptr, and none is given ours.
bool _Sp_make_shared_tag::_S_eq(const type_info&) noexcept { return false; }
#endif

#if _GLIBCXX_RELEASE >= 11
// The addon catches nothing, so throwing would end the same way.
void __throw_bad_array_new_length() { abort(); }
#endif

#if _GLIBCXX_RELEASE >= 13
// Releases go on adding members, which are otherwise expected to be in the library.
template class basic_string<char>;
#endif

}  // namespace std

#endif
