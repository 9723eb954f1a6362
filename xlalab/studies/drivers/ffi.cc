// One call of a handler that keeps its operands and reads none. It needs only jaxlib's headers.
// The words are the kind of operand (buffer, any or struct) and their number.
#include <cassert>
#include <memory>
#include <string>

#include "driver.h"
#include "xla/ffi/api/ffi.h"

namespace ffi = xla::ffi;

struct Four {
  int64_t a, b, c, d;
};

// From jaxlib 0.5 on, the macro opens the namespace itself.
#if MINOR < 5
namespace xla::ffi {
#endif
XLA_FFI_REGISTER_STRUCT_ATTR_DECODING(Four, StructMember<int32_t>("i32_0"), StructMember<int32_t>("i32_1"),
                                      StructMember<int32_t>("i32_2"), StructMember<int32_t>("i32_3"));
#if MINOR < 5
}
#endif

namespace {

constexpr int kMostBuffers = 8, kMembers = 4;

template <class View, int kCount, class Binding> std::unique_ptr<ffi::Ffi> Bind(Binding&& binding) {
  if constexpr (kCount > 0) {
    return Bind<View, kCount - 1>(std::move(binding).template Arg<View>());
  } else {
    return binding.To([](auto... views) {
      (Barrier(views), ...);
      return ffi::Error::Success();
    });
  }
}

template <class View> std::unique_ptr<ffi::Ffi> Taking(int64_t count) {
  if (count == 1) return Bind<View, 1>(ffi::Ffi::Bind());
  return count == 4 ? Bind<View, 4>(ffi::Ffi::Bind()) : Bind<View, kMostBuffers>(ffi::Ffi::Bind());
}

std::unique_ptr<ffi::Ffi> TakingStruct() {
  return ffi::Ffi::Bind().Attrs<Four>().To([](Four members) {
    Barrier(members);
    return ffi::Error::Success();
  });
}

}  // namespace

struct Call {
  XLA_FFI_Api api{};
  XLA_FFI_CallFrame frame{};
  std::unique_ptr<ffi::Ffi> handler;

  int64_t dimensions[4] = {1, 1, 1, 1};
  XLA_FFI_Buffer buffers[kMostBuffers]{};
  XLA_FFI_ArgType argument_kinds[kMostBuffers];
  void* arguments[kMostBuffers];

  int32_t values[kMembers] = {1, 2, 3, 4};
  XLA_FFI_ByteSpan spellings[kMembers] = {{"i32_0", 5}, {"i32_1", 5}, {"i32_2", 5}, {"i32_3", 5}};
  XLA_FFI_Scalar scalars[kMembers];
  XLA_FFI_AttrType attribute_kinds[kMembers];
  XLA_FFI_ByteSpan* names[kMembers];
  void* attributes[kMembers];

  explicit Call(const char* const* words) {
    const std::string kind = words[0];
    const int64_t count = atoll(words[1]);
    const bool is_struct = kind == "struct";
    handler = is_struct       ? TakingStruct()
              : kind == "any" ? Taking<ffi::AnyBuffer>(count)
                              : Taking<ffi::BufferR4<ffi::DataType::F32>>(count);

    api.struct_size = XLA_FFI_Api_STRUCT_SIZE;
#if NEW
    api.api_version.major_version = XLA_FFI_API_MAJOR;
    api.api_version.minor_version = XLA_FFI_API_MINOR;
#endif
    // An error is never looked into, so its code can stand for its address.
    api.XLA_FFI_Error_Create = [](XLA_FFI_Error_Create_Args* error) {
      return reinterpret_cast<XLA_FFI_Error*>(static_cast<intptr_t>(error->errc));
    };
    for (int i = 0; i < kMostBuffers; ++i) {
      buffers[i] = {XLA_FFI_Buffer_STRUCT_SIZE, nullptr, XLA_FFI_DataType_F32, nullptr, 4, dimensions};
      argument_kinds[i] = XLA_FFI_ArgType_BUFFER;
      arguments[i] = &buffers[i];
    }
    for (int i = 0; i < kMembers; ++i) {
      scalars[i] = {XLA_FFI_DataType_S32, &values[i]};
      attribute_kinds[i] = XLA_FFI_AttrType_SCALAR;
      names[i] = &spellings[i];
      attributes[i] = &scalars[i];
    }
    frame.struct_size = XLA_FFI_CallFrame_STRUCT_SIZE;
    frame.api = &api;
    frame.stage = XLA_FFI_ExecutionStage_EXECUTE;
    frame.args = {XLA_FFI_Args_STRUCT_SIZE, nullptr, is_struct ? 0 : count, argument_kinds, arguments};
    frame.rets = {XLA_FFI_Rets_STRUCT_SIZE, nullptr, 0, nullptr, nullptr};
    frame.attrs = {XLA_FFI_Attrs_STRUCT_SIZE, nullptr, is_struct ? count : 0, attribute_kinds, names, attributes};
  }

  intptr_t Once() { return reinterpret_cast<intptr_t>(handler->Call(&frame)); }

  // The frame must pass, and be refused once its first operand is of the wrong kind or type.
  bool IsRight() {
    if (Once() != 0) return false;
    argument_kinds[0] = {};
    scalars[0].dtype = XLA_FFI_DataType_F64;
    return Once() == XLA_FFI_Error_Code_INVALID_ARGUMENT;
  }
};

DRIVER(Call)
