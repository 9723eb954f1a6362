// BM_DefaultConstructed: the whole life of one object on the stack.
#include "driver.h"
#include "xla/service/maybe_owning_device_memory.h"

struct Memory {
  explicit Memory(const char* const*) {}

  __attribute__((always_inline)) void Once() {
    xla::MaybeOwningDeviceMemory memory;
    Barrier(memory);
  }

  // The change shows in the default: a null owner before it, and borrowed memory after.
  bool IsRight() { return xla::MaybeOwningDeviceMemory().HasOwnership() == !NEW; }
};

DRIVER(Memory)
