// Follows the user's source, with XLALAB_FUNCTION as their function's name. It is plain C++11,
// and its names are long so that they meet none of the user's macros.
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

template <class Value> constexpr Type Plain(bool is_pointer, bool is_const) {
  return {std::is_void<Value>::value                 ? 'v'
          : std::is_same<Value, bool>::value         ? 'b'
          : std::is_floating_point<Value>::value     ? 'f'
          : !std::is_integral<Value>::value          ? '?'
          : std::is_signed<Value>::value             ? 'i'
                                                 : 'u',
          sizeof(typename std::conditional<std::is_arithmetic<Value>::value, Value, char>::type), is_pointer, is_const};
}

template <class Value> constexpr Type Describe() {
  using Target = typename std::remove_pointer<Value>::type;
  return Plain<typename std::remove_cv<Target>::type>(std::is_pointer<Value>::value, std::is_const<Target>::value);
}

template <std::size_t... Places> struct Indices {};
template <std::size_t Remaining, std::size_t... Places>
struct Count : Count<Remaining - 1, Remaining - 1, Places...> {};
template <std::size_t... Places> struct Count<0, Places...> : Indices<Places...> {};

// Each argument has a word of its own.
template <class Value> __attribute__((always_inline)) inline Value Load(const std::uint64_t* word) {
  static_assert(std::is_scalar<Value>::value && sizeof(Value) <= 8, "xlalab passes only numbers and pointers");
  Value value;
  std::memcpy(&value, word, sizeof value);
  return value;
}

template <class... Parameters, std::size_t... Places>
__attribute__((always_inline)) inline void Call(
    void (*f)(Parameters...), const std::uint64_t* words, void*, Indices<Places...>) {
  f(Load<Parameters>(words + Places)...);
}

template <class Result, class... Parameters, std::size_t... Places>
__attribute__((always_inline)) inline void Call(
    Result (*f)(Parameters...), const std::uint64_t* words, void* out, Indices<Places...>) {
  static_assert(std::is_arithmetic<Result>::value && sizeof(Result) <= 8, "xlalab passes only numbers back");
  Result result = f(Load<Parameters>(words + Places)...);
  std::memcpy(out, &result, sizeof result);
}

inline double Since(const timespec& start, const timespec& end) {
  return double(end.tv_sec - start.tv_sec) + 1e-9 * double(end.tv_nsec - start.tv_nsec);
}

template <class Result, class... Parameters> int Signature(Result (*)(Parameters...), Type* out, int room) {
  const Type types[] = {Describe<Result>(), Describe<Parameters>()...};
  const int count = 1 + sizeof...(Parameters);
  std::memcpy(out, types, sizeof(Type) * std::size_t(count < room ? count : room));
  return count;
}

template <class Result, class... Parameters>
void Loop(Result (*f)(Parameters...), const std::uint64_t* packs, std::int64_t sets, std::int64_t calls,
          void* out, double* seconds) {
  asm volatile("" : "+r"(f));  // The compiler must not see which function it is, or it might skip calls.
  const std::uint64_t *words = packs, *end = packs + sets * std::int64_t(sizeof...(Parameters));
  timespec cpu[2], wall[2];
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, cpu);
  clock_gettime(CLOCK_MONOTONIC, wall);
  for (; calls > 0; --calls) {
    Call(f, words, out, Count<sizeof...(Parameters)>());
    words += sizeof...(Parameters);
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
