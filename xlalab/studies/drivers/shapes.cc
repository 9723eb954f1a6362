// BM_ShapeCount: the library's own SubshapeCount. The words are the depth and the fan-out.
#include <vector>

#include "driver.h"
#include "xla/shape_util.h"

struct Shapes {
  xla::Shape shape = xla::ShapeUtil::MakeShape(xla::F32, {32, 64, 128});
  int64_t subshapes = 1;

  explicit Shapes(const char* const* words) {
    const int64_t fan_out = atoll(words[1]);
    for (int64_t depth = atoll(words[0]); depth > 0; --depth) {
      shape = xla::ShapeUtil::MakeTupleShape(std::vector<xla::Shape>(fan_out, shape));
      subshapes = 1 + fan_out * subshapes;
    }
  }

  void Once() {
    int64_t count = xla::ShapeUtil::SubshapeCount(shape);
    Barrier(count);
  }

  bool IsRight() { return xla::ShapeUtil::SubshapeCount(shape) == subshapes; }
};

DRIVER(Shapes)
