#include "lookups.hpp"

#include <array>
#include <iterator>

namespace pyqmap {
namespace {

constexpr Index kMaxAxes = 8, kMaxCells = 65536;
// A table may have kFreeCells + kCellsPerLeaf * its leaves, so it is not far larger than its trees.
constexpr Index kFreeCells = 2048, kCellsPerLeaf = 4;
// More cells by rank would miss the cache, and more steps would take longer than a load.
constexpr Index kMaxCellsByRank = 4096, kMaxSteps = 8;
// The block kernel takes as long for this many leaves as a lookup does for one axis.
constexpr Index kLeavesPerAxis = 32;
// If a few tables hold all trees of a run, even small ones are used, since the block kernel then
// need not run. For each column, that takes as long as kTablesPerColumn tables do.
constexpr Index kFewTables = 32, kTablesPerColumn = 3;

struct Tree {
  Index index, first_leaf, n_leaves;
};

using Offsets = OffsetRows::Offsets;
using CutList = std::vector<std::uint16_t>;  // increasing indices among a run's distinct cuts

// The cuts of a list that share a column.
struct AxisCuts {
  Index begin, end;
  Index n_cells() const { return end - begin + 1; }
};

// The longest axis comes first.
std::vector<AxisCuts> axes_of(const CutList& list, const Cuts& cuts) {
  std::vector<AxisCuts> axes;
  for (Index at = 0; at < length(list); ++at) {
    if (at == 0 || cuts[list[at]].column() != cuts[list[at - 1]].column()) axes.push_back({at, at});
    ++axes.back().end;
  }
  std::stable_sort(axes.begin(), axes.end(),
                   [](AxisCuts a, AxisCuts b) { return a.n_cells() > b.n_cells(); });
  return axes;
}

// Some trees, and the table that their cuts make.
struct MergedTrees {
  MergedTrees(std::vector<Tree> its_trees, CutList its_cuts, const Cuts& all)
      : trees(std::move(its_trees)), cuts(std::move(its_cuts)), axes(axes_of(cuts, all)) {
    for (const Tree& tree : trees) n_leaves += tree.n_leaves;
    for (const AxisCuts axis : axes) n_cells = std::min(n_cells * axis.n_cells(), kMaxCells + 1);
  }

  bool is_compact() const {
    return length(axes) <= kMaxAxes &&
           n_cells <= std::min(kFreeCells + kCellsPerLeaf * n_leaves, kMaxCells);
  }

  std::vector<Tree> trees;
  CutList cuts;
  std::vector<AxisCuts> axes;
  Index n_leaves = 0, n_cells = 1;
};

// A table of this tree alone, if it is compact and ranks decide all of its splits.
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
  for (Index index = 0; index < std::min(length(tables), kFewTables); ++index) {
    MergedTrees& table = tables[index];
    CutList list;
    std::set_union(table.cuts.begin(), table.cuts.end(), added.cuts.begin(), added.cuts.end(),
                   std::back_inserter(list));
    std::vector<Tree> trees = table.trees;
    trees.push_back(added.trees[0]);
    MergedTrees both(std::move(trees), std::move(list), cuts);
    if (both.axes.size() > std::max(table.axes.size(), added.axes.size()) || !both.is_compact())
      continue;
    table = std::move(both);
    return;
  }
  tables.push_back(std::move(added));
}

// The cells of a table from `begin` to `end` along each axis.
struct Box {
  std::array<Index, kMaxAxes> begin, end;
};

void add_to_box(const MergedTrees& table, const Box& box, std::uint32_t leaf, std::uint32_t* cells,
                Index axis = 0, Index cell = 0) {
  if (axis == length(table.axes)) {
    cells[cell] += leaf;
    return;
  }
  for (Index i = box.begin[axis]; i < box.end[axis]; ++i)
    add_to_box(table, box, leaf, cells, axis + 1, cell * table.axes[axis].n_cells() + i);
}

// Adds each leaf of a tree to the box of cells that reach it.
void add_tree(const MergedTrees& table, Tree tree, const Run& run, const TreeCuts& cuts,
              const RoundedLeaves& rounded, std::vector<std::uint32_t>& cells) {
  Box whole{};
  for (Index axis = 0; axis < length(table.axes); ++axis)
    whole.end[axis] = table.axes[axis].n_cells();
  std::vector<std::pair<Box, Index>> pending = {{whole, tree.n_leaves}};
  for (Index leaf = tree.first_leaf, split = leaf - tree.index; !pending.empty(); ++leaf) {
    auto [box, n_leaves] = pending.back();
    pending.pop_back();
    for (; n_leaves > 1; ++split) {
      const Index at =
          std::lower_bound(table.cuts.begin(), table.cuts.end(), cuts.of_split[split]) -
          table.cuts.begin();
      Index axis = 0;
      while (at < table.axes[axis].begin || at >= table.axes[axis].end) ++axis;
      const Index first_right = at - table.axes[axis].begin + 1;
      pending.emplace_back(box, run.trees.right_leaves[split]);
      pending.back().first.begin[axis] = std::max(box.begin[axis], first_right);
      box.end[axis] = std::min(box.end[axis], first_right);
      n_leaves = run.trees.left_leaves[split];
    }
    add_to_box(table, box, rounded.multiples[leaf], cells.data());
  }
}

// Where the offsets change, or nothing if that is too often.
std::vector<Step> steps_of(const Offsets& offsets) {
  std::vector<Step> steps;
  for (Index rank = 0; rank + 1 < length(offsets); ++rank)
    if (const auto rise = static_cast<std::uint16_t>(offsets[rank + 1] - offsets[rank]))
      steps.push_back({static_cast<std::uint16_t>(rank), rise});
  if (length(steps) > kMaxSteps) steps.clear();
  return steps;
}

// The layouts of a table, which the groves of a run fill with their own cells.
class TableLayout {
 public:
  TableLayout(Arena& arena, const MergedTrees& table, const Cuts& cuts,
              const std::vector<Points>& rankings, const std::vector<OffsetRows*>& rows) {
    std::vector<Axis> axes;
    Index stride = table.n_cells;
    for (const AxisCuts axis : table.axes) {
      Cuts own;
      for (Index at = axis.begin; at < axis.end; ++at) own.push_back(cuts[table.cuts[at]]);
      const std::uint8_t input = own[0].input;
      Offsets offsets = cuts_below(own.data(), length(own), rankings[input]).of_rank;
      stride /= axis.n_cells();
      for (std::uint16_t& offset : offsets) offset = static_cast<std::uint16_t>(stride * offset);

      const std::uint32_t place = rows[input]->place_of(offsets);
      if (axes.size() % 2 == 0) pairs_.push_back({nullptr, {0, 0}, {input, input}});
      pairs_.back().places[axes.size() % 2] = place;
      pairs_.back().inputs[axes.size() % 2] = input;

      const std::vector<Step> steps = steps_of(offsets);
      axes.push_back({input, length(steps), arena.copy(steps), nullptr});
      if (!steps.empty()) continue;
      if (axes.size() == 1 && (stride == 1 || stride * length(offsets) <= kMaxCellsByRank)) {
        lookup_.by_rank = true;
        lookup_.first_stride = static_cast<std::uint16_t>(stride);
        first_offsets_ = std::move(offsets);
      } else {
        axes.back().offset_of_rank = arena.copy(offsets);
      }
    }
    lookup_.n_axes = length(axes);
    lookup_.axes = arena.copy(axes);
  }

  void append(Arena& arena, const std::vector<std::uint32_t>& cells, std::vector<Lookup>& lookups,
              std::vector<AxisPair>& pairs) const {
    pairs.insert(pairs.end(), pairs_.begin(), pairs_.end());
    pairs.back().cells = arena.copy(cells);
    std::vector<std::uint32_t> by_rank;
    for (const Index offset : first_offsets_)
      std::copy_n(cells.begin() + offset, lookup_.first_stride, std::back_inserter(by_rank));
    lookups.push_back(lookup_);
    lookups.back().cells = lookup_.by_rank ? arena.copy(by_rank) : pairs.back().cells;
  }

 private:
  Lookup lookup_{};
  std::vector<AxisPair> pairs_;
  Offsets first_offsets_;  // if the lookup goes by rank
};

}  // namespace

std::vector<Index> lay_out_lookups(Arena& arena, const Run& run, const TreeCuts& cuts,
                                   const std::vector<Points>& rankings,
                                   const std::vector<OffsetRows*>& rows, Grove* groves,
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
  Index n_columns = 0;
  for (Index cut = 0; cut < length(cuts.distinct); ++cut)
    n_columns += cut == 0 || cuts.distinct[cut].column() != cuts.distinct[cut - 1].column();
  const bool takes_all =
      rest.empty() && length(candidates) <= std::min(kTablesPerColumn * n_columns, kFewTables);
  for (MergedTrees& table : candidates)
    if (takes_all || table.n_leaves >= kLeavesPerAxis * (2 * length(table.axes) - 1))
      tables.push_back(std::move(table));
    else
      for (const Tree& tree : table.trees) rest.push_back(tree.index);

  std::vector<TableLayout> layouts;
  for (const MergedTrees& table : tables)
    layouts.emplace_back(arena, table, cuts.distinct, rankings, rows);
  for (Index grove = 0; grove < n_groves; ++grove) {
    std::vector<Lookup> lookups;
    std::vector<AxisPair> pairs;
    for (Index index = 0; index < length(tables); ++index) {
      std::vector<std::uint32_t> cells(tables[index].n_cells);
      for (const Tree& tree : tables[index].trees)
        add_tree(tables[index], tree, run, cuts, run.groves[grove], cells);
      layouts[index].append(arena, cells, lookups, pairs);
    }
    groves[grove].n_lookups = length(lookups);
    groves[grove].lookups = arena.copy(lookups);
    groves[grove].n_pairs = length(pairs);
    groves[grove].pairs = arena.copy(pairs);
  }
  return rest;
}

}  // namespace pyqmap
