// Follows the user's source, with XLALAB_FUNCTION as their function's name. It is plain C++11.
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <exception>
#include <type_traits>

namespace xlalab_harness {

// What Python needs to know of a type. `kind` is one of numpy's letters, `v` for void or `?` for any other.
struct Type {
  char kind, size, is_pointer, is_const;
};

template <class T> constexpr Type Plain(bool is_pointer, bool is_const) {
  return {std::is_void<T>::value                 ? 'v'
          : std::is_same<T, bool>::value         ? 'b'
          : std::is_floating_point<T>::value     ? 'f'
          : !std::is_integral<T>::value          ? '?'
          : std::is_signed<T>::value             ? 'i'
                                                 : 'u',
          sizeof(typename std::conditional<std::is_arithmetic<T>::value, T, char>::type), is_pointer, is_const};
}

template <class T> constexpr Type Describe() {
  using Target = typename std::remove_pointer<T>::type;
  return Plain<typename std::remove_cv<Target>::type>(std::is_pointer<T>::value, std::is_const<Target>::value);
}

template <std::size_t... I> struct Indices {};
template <std::size_t N, std::size_t... I> struct Count : Count<N - 1, N - 1, I...> {};
template <std::size_t... I> struct Count<0, I...> : Indices<I...> {};

// Each argument has a word of its own.
template <class T> __attribute__((always_inline)) inline T Load(const std::uint64_t* word) {
  static_assert(std::is_scalar<T>::value && sizeof(T) <= 8, "xlalab passes only numbers and pointers");
  T value;
  std::memcpy(&value, word, sizeof value);
  return value;
}

template <class... A, std::size_t... I>
__attribute__((always_inline)) inline void Call(void (*f)(A...), const std::uint64_t* words, void*, Indices<I...>) {
  f(Load<A>(words + I)...);
}

template <class R, class... A, std::size_t... I>
__attribute__((always_inline)) inline void Call(R (*f)(A...), const std::uint64_t* words, void* out, Indices<I...>) {
  static_assert(std::is_arithmetic<R>::value && sizeof(R) <= 8, "xlalab passes only numbers back");
  R result = f(Load<A>(words + I)...);
  std::memcpy(out, &result, sizeof result);
}

inline double Since(const timespec& start, const timespec& end) {
  return double(end.tv_sec - start.tv_sec) + 1e-9 * double(end.tv_nsec - start.tv_nsec);
}

template <class R, class... A> int Signature(R (*)(A...), Type* out, int room) {
  const Type types[] = {Describe<R>(), Describe<A>()...};
  const int count = 1 + sizeof...(A);
  std::memcpy(out, types, sizeof(Type) * std::size_t(count < room ? count : room));
  return count;
}

template <class R, class... A>
void Loop(R (*f)(A...), const std::uint64_t* packs, std::int64_t sets, std::int64_t calls, void* out, double* seconds) {
  asm volatile("" : "+r"(f));  // The compiler must not see which function it is, or it might skip calls.
  const std::uint64_t *words = packs, *end = packs + sets * std::int64_t(sizeof...(A));
  timespec cpu[2], wall[2];
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, cpu);
  clock_gettime(CLOCK_MONOTONIC, wall);
  for (; calls > 0; --calls) {
    Call(f, words, out, Count<sizeof...(A)>());
    words += sizeof...(A);
    if (words == end) words = packs;
  }
  clock_gettime(CLOCK_MONOTONIC, wall + 1);
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, cpu + 1);
  seconds[0] = Since(wall[0], wall[1]);
  seconds[1] = Since(cpu[0], cpu[1]);
}

}  // namespace xlalab_harness

#pragma GCC visibility push(default)
extern "C" {

int xlalab_signature(xlalab_harness::Type* out, int room) {
  return xlalab_harness::Signature(&XLALAB_FUNCTION, out, room);
}

// Gives null, or what was thrown.
const char* xlalab_loop(const std::uint64_t* packs, std::int64_t sets, std::int64_t calls, void* out, double* seconds) {
#ifdef __cpp_exceptions
  static char thrown[300];
  try {
    xlalab_harness::Loop(&XLALAB_FUNCTION, packs, sets, calls, out, seconds);
  } catch (const std::exception& error) {
    std::snprintf(thrown, sizeof thrown, "%s", error.what());
    return thrown;
  } catch (...) {
    return "something that is no std::exception";
  }
#else
  xlalab_harness::Loop(&XLALAB_FUNCTION, packs, sets, calls, out, seconds);
#endif
  return nullptr;
}
}
#pragma GCC visibility pop
