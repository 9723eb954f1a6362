// The peers of benchmarks/components/ffi.py: the same handlers, written against jaxlib's own header.

#include <cstdint>

#include "xla/ffi/api/ffi.h"

namespace ffi = xla::ffi;

struct TupleOfI32 {
  int32_t i32_0, i32_1, i32_2, i32_3;
};

XLA_FFI_REGISTER_STRUCT_ATTR_DECODING(TupleOfI32, StructMember<int32_t>("i32_0"),
                                      StructMember<int32_t>("i32_1"), StructMember<int32_t>("i32_2"),
                                      StructMember<int32_t>("i32_3"));

namespace {

// The same barrier as xlalab.native.barrier.
template <typename T>
void Keep(T value) {
  asm volatile("" : : "r"(&value) : "memory");
}

constexpr auto kKeepAll = [](auto... operands) {
  (Keep(operands), ...);
  return ffi::Error::Success();
};

template <int n, typename Binding>
auto WithBuffers(Binding binding) {
  if constexpr (n == 0) {
    return binding.To(kKeepAll);
  } else {
    return WithBuffers<n - 1>(std::move(binding).template Arg<ffi::BufferR4<ffi::F32>>());
  }
}

using Vector = ffi::BufferR1<ffi::F32>;

// Built at load, so that a call pays for no guard of a local static.
const auto kEight = WithBuffers<8>(ffi::Ffi::Bind());
const auto kEighty = WithBuffers<80>(ffi::Ffi::Bind());
const auto kStruct = ffi::Ffi::Bind().Attrs<TupleOfI32>().To(kKeepAll);
const auto kAxpy = ffi::Ffi::Bind().Arg<Vector>().Arg<Vector>().Ret<Vector>().To(
    [](Vector x, Vector y, ffi::Result<Vector> out) {
      const float *xs = x.typed_data(), *ys = y.typed_data();
      float* outs = out->typed_data();
      for (size_t i = 0, n = out->element_count(); i < n; ++i) outs[i] = 0.5f * xs[i] + ys[i];
      return ffi::Error::Success();
    });

// The qualified name makes the call direct: the caller has already paid for one indirect call.
template <typename Handler>
XLA_FFI_Error* Call(const std::unique_ptr<Handler>& handler, XLA_FFI_CallFrame* frame) {
  return handler->Handler::Call(frame);
}

}  // namespace

extern "C" {
XLA_FFI_Error* buffer_8(XLA_FFI_CallFrame* frame) { return Call(kEight, frame); }
XLA_FFI_Error* buffer_80(XLA_FFI_CallFrame* frame) { return Call(kEighty, frame); }
XLA_FFI_Error* struct_4(XLA_FFI_CallFrame* frame) { return Call(kStruct, frame); }
XLA_FFI_Error* axpy(XLA_FFI_CallFrame* frame) { return Call(kAxpy, frame); }
}
