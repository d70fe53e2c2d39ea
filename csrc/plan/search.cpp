#include "search.hpp"

namespace pyqmap {
namespace {

void add_nodes(Index lo, Index hi, std::vector<Node>& nodes) {
  if (hi - lo <= 1) return;
  const Index mid = (lo + hi) / 2;
  nodes.push_back({lo, mid, hi});
  add_nodes(lo, mid, nodes);
  add_nodes(mid, hi, nodes);
}

bool has_uniform_levels(const Side& side, Index n_levels) {
  const Sum& first = side.levels[0];
  const auto same_slot = [](Term a, Term b) { return a.kept && b.kept && a.slot == b.slot; };
  return std::all_of(side.levels, side.levels + n_levels, [&](const Sum& sum) {
    return sum.link == kIdentity && std::equal(sum.terms, sum.terms + sum.n_terms, first.terms,
                                               first.terms + first.n_terms, same_slot);
  });
}

// The root is node 1, and the children of node k are 2k and 2k + 1. A search that has ended goes
// on with its last level, so that all take the same number of steps.
std::vector<Node> heap_of_nodes(Index n_levels, Index n_paths) {
  std::vector<Node> heap(2 * n_paths, {-1, (n_levels - 1) / 2, n_levels});
  for (Index node = 2; node < length(heap); ++node) {
    auto [lo, mid, hi] = heap[node / 2];
    if (hi - lo > 1) (node % 2 ? lo : hi) = mid;
    heap[node] = {lo, hi - lo > 1 ? (lo + hi) / 2 : mid, hi};
  }
  return heap;
}

LevelTable level_table(Arena& arena, const Side& side, const std::vector<Node>& heap) {
  const Index n_terms = side.levels[0].n_terms, n_paths = length(heap) / 2;
  auto* numbers = arena.make<double>(n_paths * (1 + n_terms) + kPermuted);
  for (Index node = 1; node < n_paths; ++node) {
    const Sum& sum = side.levels[heap[node].mid];
    numbers[node] = sum.bias;
    for (Index term = 0; term < n_terms; ++term)
      numbers[n_paths * (1 + term) + node] = sum.terms[term].coefficient;
  }
  return {n_paths, n_terms, side.levels[0].terms, numbers};
}

}  // namespace

void lay_out_search(Arena& arena, const std::vector<double>& alphas, std::vector<Stage>& stages,
                    Plan& plan) {
  std::vector<Node> nodes;
  add_nodes(-1, plan.n_levels, nodes);
  plan.nodes = arena.copy(nodes);
  for (const Stage& stage : stages)
    for (const Side* side : {&stage.sim, &stage.data})
      if (!has_uniform_levels(*side, plan.n_levels)) return;

  plan.n_paths = Index{1} << bit_length(plan.n_levels);
  const std::vector<Node> heap = heap_of_nodes(plan.n_levels, plan.n_paths);
  auto* alpha_of_node = arena.make<double>(plan.n_paths);
  auto* below_of_path = arena.make<std::int16_t>(plan.n_paths);
  for (Index index = 0; index < plan.n_paths; ++index) {
    alpha_of_node[index] = alphas[heap[index].mid];
    below_of_path[index] = static_cast<std::int16_t>(heap[plan.n_paths + index].hi);
  }
  plan.alpha_of_node = alpha_of_node;
  plan.below_of_path = below_of_path;
  for (Stage& stage : stages)
    for (Side* side : {&stage.sim, &stage.data}) side->table = level_table(arena, *side, heap);
}

}  // namespace pyqmap
