// What xlalab calls in a driver. NEW is 1 for the releases that hold the change, and MINOR is the
// release's minor version.
//
// A driver's State is made from the case's parameters, as words. Once() is one operation of the published
// benchmark, and IsRight() checks its answer, untimed.
#pragma once
#include <cstdint>
#include <cstdlib>

// The value must be in memory here, and may have changed afterwards.
template <class T> __attribute__((always_inline)) inline void Barrier(T& value) {
  asm volatile("" : "+m"(value) : : "memory");
}

#define EXPORT extern "C" __attribute__((visibility("default")))

// The loop is compiled with the operation, so that a tiny one pays for no call.
#define DRIVER(State)                                                           \
  EXPORT void* make(const char* const* words) { return new State(words); }      \
  EXPORT int is_right(State* state) { return state->IsRight(); }                \
  EXPORT void drop(State* state) { delete state; }                              \
  EXPORT void repeat(State* state, int64_t count) {                             \
    for (; count > 0; --count) state->Once();                                   \
  }
