#include "lanes.hpp"

namespace pyqmap {
namespace {

constexpr Index kByte = 255;
constexpr Index kShuffle = 16;    // pieces that one instruction looks up
constexpr Index kWalkCost = 3;    // of a step down one tree, in steps of all lanes
constexpr Index kStartCost = 85;  // of the lanes, before their first step and after their last

struct PieceRank {
  Index piece, rank;
};

// Each column's cuts fall into pieces of kByte. There is at least one cut.
std::vector<PieceRank> in_pieces(const Cuts& cuts) {
  std::vector<PieceRank> sites(cuts.size());
  for (Index cut = 1; cut < length(cuts); ++cut) {
    const auto [piece, rank] = sites[cut - 1];
    const bool goes_on = rank + 1 < kByte && cuts[cut].column() == cuts[cut - 1].column();
    sites[cut] = goes_on ? PieceRank{piece, rank + 1} : PieceRank{piece + 1, 0};
  }
  return sites;
}

// A few trees would leave most lanes idle.
bool is_faster_to_walk(const Run& run) {
  double steps = 0;
  for (Index tree = 0; tree < run.trees.tree_leaves.size; ++tree)
    steps += std::log2(run.trees.tree_leaves[tree]) + 2;
  return kWalkCost * steps < static_cast<double>(kStartCost + run.most_leaves);
}

// The index of [row][tree] in tiles of kTreeLanes trees, each of `n_rows` rows.
Index tiled(Index n_trees, Index n_rows, Index row, Index tree) {
  const Index first = tree - tree % kTreeLanes;
  return n_rows * first + std::min(n_trees - first, kTreeLanes) * row + tree - first;
}

}  // namespace

bool suit_all_lanes(const Cuts& cuts) {
  return !cuts.empty() && length(cuts) <= kShuffle * kByte &&
         in_pieces(cuts).back().piece < kShuffle;
}

std::optional<TreeLanes> lanes_splits(Arena& arena, const Run& run,
                                      const std::vector<SplitSite>& sites, const TreeCuts& cuts,
                                      const Cuts& column_cuts, Columns columns) {
  if (run.most_leaves > kByte + 1 || is_faster_to_walk(run)) return std::nullopt;
  const std::vector<PieceRank> among_all = in_pieces(column_cuts);
  if (among_all.back().piece > kByte) return std::nullopt;
  std::vector<PieceRank> of_cut;
  for (Index index = 0; length(of_cut) < length(cuts.distinct); ++index)
    if (column_cuts[index] == cuts.distinct[of_cut.size()]) of_cut.push_back(among_all[index]);

  const Index piece_bits = bit_length(of_cut.back().piece);
  const Index n_fields = run.most_leaves << piece_bits <= kByte + 1 ? 2 : 3;
  const Index leaf_shift = n_fields == 2 ? piece_bits : 0;
  const Index n_trees = run.trees.tree_leaves.size, n_steps = run.most_leaves - 1;
  // A vector may reach past the last tree.
  auto* splits = arena.make<std::uint8_t>(n_fields * n_steps * n_trees + kTreeLanes);
  const auto add = [&](Index step, Index field, Index tree, Index bits) {
    splits[tiled(n_trees, n_fields * n_steps, n_fields * step + field, tree)] |=
        static_cast<std::uint8_t>(bits);
  };
  for (Index tree = 0; tree < n_trees; ++tree)
    for (Index step = run.trees.tree_leaves[tree] - 1; step < n_steps; ++step)
      add(step, n_fields - 1, tree, n_steps << leaf_shift);  // padding starts at no leaf reached
  for (Index split = 0; split < length(sites); ++split) {
    const SplitSite& site = sites[split];
    const auto [piece, rank] = of_cut[cuts.of_split[split]];
    const Index step = site.first_leaf + site.left - 1;
    add(step, 0, site.tree, kByte - 1 - rank);
    add(step, 1, site.tree, piece);
    add(step, n_fields - 1, site.tree, site.first_leaf << leaf_shift);
  }
  const std::uint8_t leaf_offset = run.most_leaves << leaf_shift > 128 ? 128 : 0;
  for (Index tree = 0; tree < n_trees; ++tree)
    for (Index step = 0; step < n_steps; ++step)
      splits[tiled(n_trees, n_fields * n_steps, n_fields * (step + 1) - 1, tree)] ^= leaf_offset;
  return TreeLanes{columns.count, columns.columns, n_steps, n_fields,
                   leaf_shift,    leaf_offset,     splits,  nullptr};
}

TreeLanes with_leaves(Arena& arena, TreeLanes layout, const Run& run,
                      const RoundedLeaves& rounded) {
  const Index n_trees = run.trees.tree_leaves.size;
  auto* leaves = arena.make<std::uint32_t>(run.most_leaves * n_trees);
  const std::uint32_t* next = rounded.multiples.data();
  for (Index tree = 0; tree < n_trees; ++tree)
    for (Index leaf = 0; leaf < run.trees.tree_leaves[tree]; ++leaf)
      leaves[tiled(n_trees, run.most_leaves, leaf, tree)] = *next++;
  layout.leaves = leaves;
  return layout;
}

}  // namespace pyqmap
