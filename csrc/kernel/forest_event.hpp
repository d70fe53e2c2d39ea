// A grove's sum for one event.
//
// Each tree takes one byte lane, and all trees go in step. Number a tree's leaves from left to
// right, and call split m the one between leaves m - 1 and m. If the event lies above its
// threshold, that rules out the leaves from the split's first one up to m - 1. The event's leaf is
// the first that no split rules out (as in QuickScorer: Lucchese et al., 2015), so for m = 1, 2...
//     leaf = above threshold && leaf >= first leaf of split m ? m : leaf
// A split takes two or three bytes, which keeps a whole map in cache: with one event at a time,
// cache misses cost more than instructions.
//
// To compare in bytes, a column's thresholds are cut into pieces of 255, and the event gets a rank
// within each piece. A split's room is the number of thresholds that a full piece has above its
// own, so the event lies above the split if `rank + room >= 255`. Trees of more than 256 leaves are
// walked, and so is a grove of only a few.
//
// The including file supplies `descend`, which finds the leaves that a `Tile`'s trees reach. It
// may read `piece_ranks` up to the next multiple of 16, and kTreeLanes bytes past the splits.
#pragma once

#include "lookups.hpp"

namespace pyqmap {
namespace {

inline bool goes_right(double value, double threshold, int missing) {
  if (missing >= kZeroLeft && !(::fabs(value) > kZeroBand)) return missing == kZeroRight;
  if (value != value) return missing == kAsZero ? threshold < 0 : missing == kNanRight;
  return threshold < value;
}

// values[input] is the event's value of each input.
PYQMAP_ONE_COPY std::uint32_t walk_grove(const Grove& grove, const double* values) {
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
  return sum;
}

// One side's inputs for an event.
struct EventInputs {
  double values[kMaxInputs];
  Rank ranks[kMaxInputs];
  const std::uint16_t* rows[kMaxInputs];  // of offsets: see lookups.hpp
  const Column* columns;                  // that the next two were last filled for, or null
  Index n_pieces;
  std::uint8_t piece_ranks[256];
};

inline void rank_in_pieces(const TreeLanes& lanes, EventInputs& inputs) {
  Index n_pieces = 0;
  for (Index index = 0; index < lanes.n_columns; ++index) {
    const Column column = lanes.columns[index];
    const Index row = row_of(column, inputs.ranks[column.input], inputs.values[column.input]);
    for (Index first = column.first_row; first < column.last_row; first += 255)
      inputs.piece_ranks[n_pieces++] =
          static_cast<std::uint8_t>(lesser(greater(row - first, Index{0}), Index{255}));
  }
  inputs.columns = lanes.columns;
  inputs.n_pieces = n_pieces;
}

inline std::uint32_t sum_of_leaves(const std::uint32_t* leaves, Index width,
                                   const std::uint8_t* reached, int one_leaf) {
  // In 16 bits, and with a product in place of a shift, this loop becomes a few vector operations.
  using Short = std::uint16_t;
  const auto to_high_byte = static_cast<Short>(256 / one_leaf), row = static_cast<Short>(width);
  alignas(64) Short offsets[kTreeLanes];
  for (Short tree = 0; tree < kTreeLanes; ++tree) {
    const auto leaf = static_cast<Short>(reached[tree] * to_high_byte) >> 8;
    offsets[tree] = static_cast<Short>(leaf * row + tree);
  }
  // Four offsets come in one load. That also keeps compilers from gathering leaves in vectors,
  // which is slower.
  std::uint32_t sum = 0;
  Index tree = 0;
  PYQMAP_UNROLL(4)
  for (std::uint64_t four; tree + 4 <= width; tree += 4) {
    std::memcpy(&four, offsets + tree, sizeof four);
    sum += leaves[Short(four)] + leaves[Short(four >> 16)] + leaves[Short(four >> 32)] +
           leaves[four >> 48];
  }
  for (; tree < width; ++tree) sum += leaves[offsets[tree]];
  return sum;
}

PYQMAP_ONE_COPY std::uint32_t grove_in_lanes(const Grove& grove, EventInputs& inputs) {
  const TreeLanes lanes = grove.lanes;
  if (inputs.columns != lanes.columns) rank_in_pieces(lanes, inputs);
  std::uint32_t sum = 0;
  for (Index first = 0; first < grove.n_trees; first += kTreeLanes) {
    const Index width = lesser(grove.n_trees - first, kTreeLanes);
    const std::uint8_t* rooms = lanes.splits + lanes.n_fields * lanes.n_steps * first;
    const int one_leaf = 1 << lanes.leaf_shift;
    const Tile tile{rooms,
                    rooms + width,
                    rooms + (lanes.n_fields - 1) * width,
                    lanes.n_steps,
                    lanes.n_fields * width,
                    width,
                    lanes.n_fields == 2 ? one_leaf - 1 : 255,
                    one_leaf,
                    lanes.leaf_offset};
    alignas(64) std::uint8_t reached[kTreeLanes];
    descend(tile, inputs.piece_ranks, inputs.n_pieces, reached);
    sum += sum_of_leaves(lanes.leaves + (lanes.n_steps + 1) * first, width, reached, one_leaf);
  }
  return sum;
}

inline double forest_for_event(const Part& part, EventInputs& inputs) {
  double total = part.bias;
  for (Index index = 0; index < part.n_groves; ++index) {
    const Grove& grove = part.groves[index];
    std::uint32_t sum = sum_of_lookups(grove, inputs.rows);
    if (grove.n_trees > 0)
      sum += grove.lanes.splits ? grove_in_lanes(grove, inputs) : walk_grove(grove, inputs.values);
    total += grove.unit * static_cast<std::int32_t>(sum);
  }
  return total;
}

}  // namespace
}  // namespace pyqmap
