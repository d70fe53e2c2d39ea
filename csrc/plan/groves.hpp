// Cut a forest into runs of trees, and round their leaves to 32-bit integers.
//
// Integer sums do not depend on their order, so every kernel may add trees as suits it and still
// give the same bits. This rounding defines those bits: docs/file-format.md states it, and
// pyqmap/_engine/numba_engine/groves.py repeats it.
#pragma once

#include "../load/model.hpp"

namespace pyqmap {

// A leaf for each of a run's, in multiples of `unit` and in two's complement.
struct RoundedLeaves {
  double unit;
  std::vector<std::uint32_t> multiples;
};

// Consecutive trees of a forest. The first grove rounds their leaves, and each further one what
// those before it left over.
struct Run {
  model::Forest trees;
  Index most_leaves;  // of a tree
  std::vector<RoundedLeaves> groves;
};

// The forest's value is the bias plus the sum over all groves. Every run has a grove.
struct RoundedForest {
  double bias;
  std::vector<Run> runs;
};

RoundedForest rounded(const model::Forest& forest);

// A copy of some trees of a run, with its first `n_groves` groves.
class SomeTrees {
 public:
  SomeTrees(const Run& whole, const std::vector<Index>& trees, Index n_groves);
  SomeTrees(const SomeTrees&) = delete;

  Run run{};

 private:
  std::vector<std::vector<char>> arrays_;
};

// A split, and where it stands in its tree.
struct SplitSite {
  Index tree;         // counted within the run
  Index first_leaf;   // the leftmost one below the split, counted within the tree
  Index left, right;  // the leaves below each child
  Index depth;
};

// In the order of the arrays.
std::vector<SplitSite> split_sites(const model::Forest& trees);

}  // namespace pyqmap
