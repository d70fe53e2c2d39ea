// A grove's sum for one event.
//
// Trees of up to 32 leaves are scanned, as in QuickScorer (Lucchese et al., 2015): each tree has a
// mask of the leaves still possible, every split at which the event would go right clears the
// leaves of its left subtree, and the first leaf that survives is the event's. With a column's
// splits sorted by threshold, those splits are a prefix. Unlike the paper we store the masks of all
// trees at checkpoints along the list, so a prefix costs one vector AND and a few single cuts.
//
// Larger trees are walked.
#pragma once

#include "ranks.hpp"

namespace pyqmap {
namespace {

constexpr double kZeroBand = 1e-35f;

// `missing` is as in pyqmap/_model/forest.py.
inline bool goes_right(double value, double threshold, int missing) {
  if (missing >= 3 && !(::fabs(value) > kZeroBand)) return missing == 4;
  if (value != value) return missing == 0 ? threshold < 0 : missing == 2;
  return threshold < value;
}

// values[input] is the event's value of each input.
inline std::int32_t walk_grove(const Grove& grove, const double* values) {
  std::uint32_t sum = 0;
  Index first_leaf = 0;
  for (Index tree = 0; tree < grove.n_trees; ++tree) {
    Index split = first_leaf - tree, leaf = first_leaf;
    for (Index size = grove.tree_leaves[tree]; size > 1;) {
      const Index left = grove.left_leaves[split];
      const bool right =
          goes_right(values[grove.feature[split]], grove.threshold[split], grove.missing[split]);
      size = right ? grove.right_leaves[split] : left;
      leaf += right ? left : 0;
      split += right ? left : 1;
    }
    sum += grove.leaves[leaf];
    first_leaf += grove.tree_leaves[tree];
  }
  return static_cast<std::int32_t>(sum);
}

inline std::int32_t scan_grove(const Grove& grove, const double* values, const Rank* ranks) {
  const Scan& scan = *grove.scan;
  const Index n_lanes = scan.n_lanes;
  alignas(64) std::uint32_t masks[kMaxGroveTrees];
  std::uint32_t ends[5 * kMaxInputs];
  for (Index index = 0; index < grove.n_columns; ++index) {
    const Column& column = grove.columns[index];
    ends[index] = scan.cut_of_row[row_of(column, ranks[column.input], values[column.input])];
  }
  for (Index lane = 0; lane < n_lanes; lane += 16) {
    std::uint32_t group[16];
    for (Index i = 0; i < 16; ++i) group[i] = ~0u;
    for (Index index = 0; index < grove.n_columns; ++index) {
      const std::uint32_t* checkpoint = scan.checkpoints + n_lanes * (ends[index] >> scan.shift);
      for (Index i = 0; i < 16; ++i) group[i] &= checkpoint[lane + i];
    }
    std::memcpy(masks + lane, group, sizeof group);
  }
  for (Index index = 0; index < grove.n_columns; ++index) {
    const Index end = ends[index];
    for (Index cut = end >> scan.shift << scan.shift; cut < end; ++cut)
      masks[scan.cuts[cut].tree] &= scan.cuts[cut].survivors;
  }
  std::uint32_t sum = 0;
  for (Index tree = 0; tree < grove.n_trees; ++tree)
    sum += scan.leaves[32 * tree + trailing_zeros(masks[tree])];
  return static_cast<std::int32_t>(sum);
}

inline double part_for_event(const Part& part, const double* values, const Rank* ranks) {
  double total = part.bias;
  for (Index index = 0; index < part.n_groves; ++index) {
    const Grove& grove = part.groves[index];
    total += grove.unit * (grove.scan ? scan_grove(grove, values, ranks) : walk_grove(grove, values));
  }
  return total;
}

}  // namespace
}  // namespace pyqmap
