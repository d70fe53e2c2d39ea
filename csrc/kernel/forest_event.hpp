// A grove's sum for one event.
//
// Each tree takes one byte lane, and holds the range [low, high) of the leaves that the event may
// still reach. The trees' splits are visited in preorder, all trees in step. A split divides its
// leaves at `middle`, so the event is at that split just when low < middle < high, and then one
// end of the range moves there. A split takes three bytes, which keeps a whole map in cache: with
// one event at a time, cache misses cost more than instructions.
//
// To compare in bytes, a column's thresholds are cut into pieces of 255, and the event gets a rank
// within each piece. Trees of more than 255 leaves are walked.
//
// The including file supplies `descend`, which finds the leaves that kLanes trees reach. It may
// read `piece_ranks` up to the next multiple of 16.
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

inline std::int32_t grove_in_lanes(const Grove& grove, const double* values, const Rank* ranks) {
  std::uint8_t piece_ranks[256];
  Index n_pieces = 0;
  for (Index index = 0; index < grove.n_columns; ++index) {
    const Column& column = grove.columns[index];
    const Index row = row_of(column, ranks[column.input], values[column.input]);
    for (Index first = column.first_row; first < column.last_row; first += 255)
      piece_ranks[n_pieces++] =
          static_cast<std::uint8_t>(lesser(greater(row - first, Index{0}), Index{255}));
  }
  alignas(64) std::uint8_t reached[kMaxGroveTrees];
  const std::uint8_t* splits = grove.lanes->splits;
  for (Index first = 0; first < grove.n_trees; first += kLanes) {
    descend(splits, grove.lanes->n_steps, piece_ranks, n_pieces, reached + first);
    splits += 3 * kLanes * grove.lanes->n_steps;
  }
  std::uint32_t sum = 0;
  const std::uint32_t* leaves = grove.leaves;
  for (Index tree = 0; tree < grove.n_trees; leaves += grove.tree_leaves[tree++])
    sum += leaves[reached[tree]];
  return static_cast<std::int32_t>(sum);
}

inline double forest_for_event(const Part& part, const double* values, const Rank* ranks) {
  double total = part.bias;
  for (Index index = 0; index < part.n_groves; ++index) {
    const Grove& grove = part.groves[index];
    total += grove.unit *
             (grove.lanes ? grove_in_lanes(grove, values, ranks) : walk_grove(grove, values));
  }
  return total;
}

}  // namespace
}  // namespace pyqmap
