// BM_UnaryOp and BM_BinaryOp: exp(1) or 1 + 2 over f32[n,n]. The words are the op and n.
#include <algorithm>
#include <cmath>
#include <memory>
#include <string>

#include "driver.h"
#include "xla/hlo/evaluator/hlo_evaluator.h"

using xla::HloInstruction;

static std::unique_ptr<HloInstruction> Constant(const xla::Shape& shape, float value) {
  xla::Literal literal(shape);
  for (float& element : literal.data<float>()) element = value;
  return HloInstruction::CreateConstant(std::move(literal));
}

struct Evaluator {
  std::unique_ptr<HloInstruction> ones, twos, op;
  xla::HloEvaluator evaluator;
  int64_t n;

  explicit Evaluator(const char* const* words) : n(atoll(words[1])) {
    const xla::Shape shape = xla::ShapeUtil::MakeShape(xla::F32, {n, n});
    ones = Constant(shape, 1);
    if (std::string(words[0]) == "add") {
      twos = Constant(shape, 2);
      op = HloInstruction::CreateBinary(shape, xla::HloOpcode::kAdd, ones.get(), twos.get());
    } else {
      op = HloInstruction::CreateUnary(shape, xla::HloOpcode::kExp, ones.get());
    }
  }

  void Once() { evaluator.Evaluate(op.get()).IgnoreError(); }

  bool IsRight() {
    const auto result = evaluator.Evaluate(op.get());
    if (!result.ok()) return false;
    const float expected = twos ? 3 : std::exp(1.0f);
    const auto elements = result->data<float>();
    const auto is_close = [&](float element) { return std::abs(element - expected) < 1e-6; };
    return std::count_if(elements.begin(), elements.end(), is_close) == n * n;
  }
};

DRIVER(Evaluator)
