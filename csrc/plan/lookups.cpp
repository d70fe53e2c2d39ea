#include "lookups.hpp"

#include <array>
#include <iterator>

namespace pyqmap {
namespace {

constexpr Index kMaxCells = 65536;
// A table may have kFreeCells + kCellsPerLeaf * its leaves, so it is not far larger than its trees.
constexpr Index kFreeCells = 256, kCellsPerLeaf = 4;
// The block kernel takes as long for this many leaves as a lookup does for one axis.
constexpr Index kLeavesPerAxis = 32;
// If up to kFewTables hold all trees of a run, even small ones are used, since the block kernel
// then need not run. An axis takes up to 8 kB, so each one past kFreeAxes needs kLeavesPerAxis
// leaves.
constexpr Index kFewTables = 32, kFreeAxes = 2;

struct Tree {
  Index index, first_leaf, n_leaves;
};

using CutList = std::vector<std::uint16_t>;  // increasing indices among a run's distinct cuts

// Where each column begins in a list of cuts, and where the last one ends.
std::vector<Index> axis_starts(const CutList& list, const Cuts& cuts) {
  std::vector<Index> starts = {0};
  for (Index at = 1; at <= length(list); ++at)
    if (at == length(list) || cuts[list[at]].column() != cuts[list[at - 1]].column())
      starts.push_back(at);
  return starts;
}

// Some trees, and the table that their cuts make.
struct MergedTrees {
  MergedTrees(std::vector<Tree> its_trees, CutList its_cuts, const Cuts& all)
      : trees(std::move(its_trees)), cuts(std::move(its_cuts)), starts(axis_starts(cuts, all)) {
    for (const Tree& tree : trees) n_leaves += tree.n_leaves;
  }

  Index n_axes() const { return length(starts) - 1; }
  Index axis_length(Index axis) const {
    return axis < n_axes() ? starts[axis + 1] - starts[axis] + 1 : 1;
  }
  Index n_cells() const { return axis_length(0) * axis_length(1) * axis_length(2); }
  bool is_compact() const {
    return n_axes() <= kMaxAxes &&
           n_cells() <= std::min(kFreeCells + kCellsPerLeaf * n_leaves, kMaxCells);
  }

  std::vector<Tree> trees;
  CutList cuts;
  std::vector<Index> starts;
  Index n_leaves = 0;
};

// A table of this tree alone, if it reads few columns and ranks decide all of its splits.
std::optional<MergedTrees> table_of(Tree tree, const TreeCuts& cuts,
                                    const std::vector<Points>& rankings) {
  const auto first = cuts.of_split.begin() + (tree.first_leaf - tree.index);
  CutList list(first, first + tree.n_leaves - 1);
  std::sort(list.begin(), list.end());
  list.erase(std::unique(list.begin(), list.end()), list.end());
  MergedTrees table({tree}, std::move(list), cuts.distinct);
  if (!table.is_compact()) return std::nullopt;
  for (const Index index : table.cuts) {
    const Cut& cut = cuts.distinct[index];
    const Points& points = rankings[cut.input];
    if (cut.missing >= kZeroLeft ||
        !std::binary_search(points.begin(), points.end(), cut.threshold))
      return std::nullopt;
  }
  return table;
}

// Merges a tree into the first table that stays compact and needs no more axes than the larger of
// the two has. If there is none, it starts a table.
void merge(MergedTrees added, const Cuts& cuts, std::vector<MergedTrees>& tables) {
  for (MergedTrees& table : tables) {
    CutList list;
    std::set_union(table.cuts.begin(), table.cuts.end(), added.cuts.begin(), added.cuts.end(),
                   std::back_inserter(list));
    std::vector<Tree> trees = table.trees;
    trees.push_back(added.trees[0]);
    MergedTrees both(std::move(trees), std::move(list), cuts);
    if (both.n_axes() > std::max(table.n_axes(), added.n_axes()) || !both.is_compact()) continue;
    table = std::move(both);
    return;
  }
  tables.push_back(std::move(added));
}

// Adds each leaf of a tree to the box of cells that reach it.
void add_tree(const MergedTrees& table, Tree tree, const Run& run, const TreeCuts& cuts,
              const RoundedLeaves& rounded, std::vector<std::uint32_t>& cells) {
  struct Box {
    std::array<Index, kMaxAxes> begin, end;
    Index n_leaves;
  };
  const Index rows = table.axis_length(1), columns = table.axis_length(2);
  std::vector<Box> pending = {{{}, {table.axis_length(0), rows, columns}, tree.n_leaves}};
  for (Index leaf = tree.first_leaf, split = leaf - tree.index; !pending.empty(); ++leaf) {
    Box box = pending.back();
    pending.pop_back();
    for (; box.n_leaves > 1; ++split) {
      const Index at =
          std::lower_bound(table.cuts.begin(), table.cuts.end(), cuts.of_split[split]) -
          table.cuts.begin();
      Index axis = 0;
      while (at >= table.starts[axis + 1]) ++axis;
      const Index first_right = at - table.starts[axis] + 1;
      pending.push_back(box);
      pending.back().begin[axis] = std::max(box.begin[axis], first_right);
      pending.back().n_leaves = run.trees.right_leaves[split];
      box.end[axis] = std::min(box.end[axis], first_right);
      box.n_leaves = run.trees.left_leaves[split];
    }
    for (Index i = box.begin[0]; i < box.end[0]; ++i)
      for (Index j = box.begin[1]; j < box.end[1]; ++j)
        for (Index k = box.begin[2]; k < box.end[2]; ++k)
          cells[(i * rows + j) * columns + k] += rounded.multiples[leaf];
  }
}

// A table's `Lookup`, as yet without its cells.
Lookup axes_layout(Arena& arena, const MergedTrees& table, const Cuts& cuts,
                   const std::vector<Points>& rankings) {
  Lookup lookup{table.n_axes(), {}, {}, nullptr};
  for (Index axis = 0, stride = table.n_cells(); axis < table.n_axes(); ++axis) {
    Cuts own;
    for (Index at = table.starts[axis]; at < table.starts[axis + 1]; ++at)
      own.push_back(cuts[table.cuts[at]]);
    auto offsets = cuts_below(own.data(), length(own), rankings[own[0].input]).of_rank;
    stride /= table.axis_length(axis);
    for (std::uint16_t& offset : offsets) offset = static_cast<std::uint16_t>(stride * offset);
    lookup.inputs[axis] = own[0].input;
    lookup.offset_of_rank[axis] = arena.copy(offsets);
  }
  return lookup;
}

const std::uint32_t* cells_layout(Arena& arena, const Lookup& lookup,
                                  const std::vector<std::uint32_t>& cells,
                                  const std::vector<Points>& rankings) {
  if (lookup.n_axes > 1) return arena.copy(cells);
  std::vector<std::uint32_t> by_rank(rankings[lookup.inputs[0]].size() + 2);
  for (Index rank = 0; rank < length(by_rank); ++rank)
    by_rank[rank] = cells[lookup.offset_of_rank[0][rank]];
  return arena.copy(by_rank);
}

}  // namespace

std::vector<Index> lay_out_lookups(Arena& arena, const Run& run, const TreeCuts& cuts,
                                   const std::vector<Points>& rankings, Grove* groves,
                                   Index n_groves) {
  std::vector<MergedTrees> candidates, tables;
  std::vector<Index> rest;
  for (Tree tree{}; tree.index < run.trees.tree_leaves.size; ++tree.index) {
    tree.first_leaf += tree.n_leaves;
    tree.n_leaves = run.trees.tree_leaves[tree.index];
    if (tree.n_leaves == 1) continue;  // its leaf went into the forest's bias
    if (std::optional<MergedTrees> table = table_of(tree, cuts, rankings))
      merge(std::move(*table), cuts.distinct, candidates);
    else
      rest.push_back(tree.index);
  }
  Index n_axes = 0;
  for (const MergedTrees& table : candidates) n_axes += table.n_axes();
  const bool takes_all = rest.empty() && length(candidates) <= kFewTables &&
                         n_axes * n_groves <= kFreeAxes + run.trees.value.size / kLeavesPerAxis;
  for (MergedTrees& table : candidates)
    if (takes_all || table.n_leaves >= kLeavesPerAxis * (2 * table.n_axes() - 1))
      tables.push_back(std::move(table));
    else
      for (const Tree& tree : table.trees) rest.push_back(tree.index);

  std::vector<Lookup> lookups;
  for (const MergedTrees& table : tables)
    lookups.push_back(axes_layout(arena, table, cuts.distinct, rankings));
  for (Index grove = 0; grove < n_groves; ++grove) {
    for (Index index = 0; index < length(tables); ++index) {
      std::vector<std::uint32_t> cells(tables[index].n_cells());
      for (const Tree& tree : tables[index].trees)
        add_tree(tables[index], tree, run, cuts, run.groves[grove], cells);
      lookups[index].cells = cells_layout(arena, lookups[index], cells, rankings);
    }
    groves[grove].n_lookups = length(lookups);
    groves[grove].lookups = arena.copy(lookups);
  }
  return rest;
}

}  // namespace pyqmap
