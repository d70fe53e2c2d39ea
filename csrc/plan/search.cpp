#include "search.hpp"

#include "../kernel/shortcuts.hpp"

namespace pyqmap {
namespace {

// Whether all levels read the same kept slots in the same order, without a link.
bool has_uniform_levels(const Side& side, Index n_levels) {
  const Sum& first = side.levels[0];
  const auto same_slot = [](Term a, Term b) { return a.kept && b.kept && a.slot == b.slot; };
  return std::all_of(side.levels, side.levels + n_levels, [&](const Sum& sum) {
    return sum.link == kIdentity && std::equal(sum.terms, sum.terms + sum.n_terms, first.terms,
                                               first.terms + first.n_terms, same_slot);
  });
}

// The numbers of `levels`, in that order.
LevelTable level_table(Arena& arena, const Side& side, const std::vector<Index>& levels) {
  const Index n_terms = side.levels[0].n_terms, n_nodes = length(levels);
  auto* numbers = arena.make<double>(n_nodes * (1 + n_terms) + 2 * kPermuted);
  for (Index node = 0; node < n_nodes; ++node) {
    const Sum& sum = side.levels[levels[node]];
    numbers[node] = sum.bias;
    for (Index term = 0; term < n_terms; ++term)
      numbers[n_nodes * (1 + term) + node] = sum.terms[term].coefficient;
  }
  return {n_nodes, n_terms, side.levels[0].terms, numbers};
}

// The least that `upper - lower` can come to, whatever the rounding of the sums that they are in.
double least_rise(double lower, double upper) {
  return upper - lower - kOrderMargin * (std::fabs(lower) + std::fabs(upper));
}

const float* rough_levels(Arena& arena, const Side& side, Index n_levels) {
  const Index n_terms = side.levels[0].n_terms;
  std::vector<float> numbers(kMaxOrderLevels * (1 + n_terms), NAN);
  for (Index level = 0; level < n_levels; ++level) {
    const Sum& sum = side.levels[level];
    numbers[level] = static_cast<float>(sum.bias);
    for (Index term = 0; term < n_terms; ++term)
      numbers[kMaxOrderLevels * (1 + term) + level] =
          static_cast<float>(sum.terms[term].coefficient);
  }
  return arena.copy(numbers);
}

LevelOrder level_order(Arena& arena, const Side& side, Index n_levels) {
  if (side.link != kIdentity && !(side.factor > 0)) return {};
  if (n_levels < 2 || n_levels > kMaxOrderLevels || side.levels[0].n_terms > kMaxOrderTerms)
    return {};
  double least_gap = HUGE_VAL;
  std::vector<Bracket> narrowing(side.levels[0].n_terms);
  for (Index level = 1; level < n_levels; ++level) {
    const Sum &lower = side.levels[level - 1], &upper = side.levels[level];
    const double gap = least_rise(lower.bias, upper.bias);
    if (!(gap > 1 / kMaxMagnitude)) return {};
    least_gap = std::min(least_gap, gap);
    for (Index term = 0; term < lower.n_terms; ++term) {
      const double from = lower.terms[term].coefficient, to = upper.terms[term].coefficient;
      narrowing[term].lower = std::min(narrowing[term].lower, least_rise(to, from) / gap);
      narrowing[term].upper = std::max(narrowing[term].upper, -least_rise(from, to) / gap);
    }
  }
  std::vector<Index> levels;
  for (Index level = -1; level <= n_levels; ++level)
    levels.push_back(std::clamp(level, Index{0}, n_levels - 1));
  return {level_table(arena, side, levels), least_gap, arena.copy(narrowing),
          rough_levels(arena, side, n_levels)};
}

}  // namespace

std::vector<Node> search_nodes(Index n_levels) {
  std::vector<Node> nodes(Index{2} << bit_length(n_levels), {-1, (n_levels - 1) / 2, n_levels});
  for (Index index = 2; index < length(nodes); ++index) {
    Node& node = nodes[index];
    node = nodes[index / 2];
    if (node.has_ended()) continue;
    if (index % 2 == 1)
      node.lo = node.mid;
    else
      node.hi = node.mid;
    if (!node.has_ended()) node.mid = (node.lo + node.hi) / 2;
  }
  return nodes;
}

void lay_out_search(Arena& arena, const std::vector<double>& alphas, std::vector<Stage>& stages,
                    Plan& plan) {
  const std::vector<Node> nodes = search_nodes(plan.n_levels);
  std::vector<double> alpha_of_node;
  for (const Node& node : nodes) alpha_of_node.push_back(alphas[node.mid]);
  plan.tree = {length(nodes) / 2, arena.copy(nodes), arena.copy(alpha_of_node)};

  if (!uses(Shortcut::kInPlace)) return;
  for (const Stage& stage : stages)
    for (const Side* side : {&stage.sim, &stage.data})
      if (!has_uniform_levels(*side, plan.n_levels)) return;
  plan.searches_in_place = true;
  std::vector<Index> level_of_node;
  for (Index node = 0; node < plan.tree.n_paths; ++node) level_of_node.push_back(nodes[node].mid);
  for (Stage& stage : stages)
    for (Side* side : {&stage.sim, &stage.data}) {
      side->table = level_table(arena, *side, level_of_node);
      if (uses(Shortcut::kOrderedLevels)) side->order = level_order(arena, *side, plan.n_levels);
    }
}

}  // namespace pyqmap
