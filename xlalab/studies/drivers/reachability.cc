// BM_HloReachabilityBuild: building and destroying the map of a chain. The word is its length.
#include <memory>
#include <vector>

#include "driver.h"
#include "xla/hlo/ir/hlo_module.h"
#include "xla/literal_util.h"
#if MINOR < 19
#include "xla/hlo/ir/hlo_reachability.h"
#else
#include "xla/hlo/analysis/hlo_reachability.h"
#endif

using xla::HloInstruction;

struct Reachability {
  xla::HloModule module{"chain", xla::HloModuleConfig()};
  xla::HloComputation* computation;
  std::vector<HloInstruction*> chain;

  explicit Reachability(const char* const* words) {
    xla::HloComputation::Builder builder("chain");
    chain.push_back(builder.AddInstruction(HloInstruction::CreateConstant(xla::LiteralUtil::CreateR0<float>(2))));
    while (chain.size() < strtoull(words[0], nullptr, 10)) {
      auto next = HloInstruction::CreateUnary(chain[0]->shape(), xla::HloOpcode::kExp, chain.back());
      chain.push_back(builder.AddInstruction(std::move(next)));
    }
    computation = module.AddEntryComputation(builder.Build(chain.back()));
  }

  void Once() { xla::HloReachabilityMap::Build(computation); }

  // On every pair of a short chain, and on an even sample of a long one's.
  bool IsRight() {
    const auto map = xla::HloReachabilityMap::Build(computation);
    const size_t step = 1 + chain.size() / 1024;
    for (size_t from = 0; from < chain.size(); from += step)
      for (size_t to = 0; to < chain.size(); to += step)
        if (map->IsReachable(chain[from], chain[to]) != (from <= to)) return false;
    return true;
  }
};

DRIVER(Reachability)
