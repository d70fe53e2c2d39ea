// From an event's value to its place among thresholds. Every comparison is made in float64.
//
// A value is ranked once on its stage's grid. Each grove then reads its own row from a table, so
// the many forests of a stage share one search.
//
// The search starts from the value's bucket: the leading bits of `value + offset`. Buckets are
// evenly wide if that sum is large, and grow as its logarithm if it is small, and the planner
// chooses the offset with which few buckets hold two points. So one comparison usually ends it.
#pragma once

#include "common.hpp"

namespace pyqmap {
namespace {

using Rank = std::uint16_t;

// One side's inputs for a chunk of events.
struct Inputs {
  Index count;
  const double* values[kMaxInputs];  // [input][event]
  const Rank* ranks[kMaxInputs];
};

// Stands in for a list of events that has them all, from `first` on.
struct InOrder {
  Index first = 0;
  Index operator[](Index i) const { return first + i; }
  void operator+=(Index count) { first += count; }
};

// It never decreases as a number grows.
inline std::uint64_t bucket_of(const Grid& grid, double value) {
  const auto bits = bit_cast<std::uint64_t>(clamp(value + grid.offset, grid.low, grid.high));
  const std::uint64_t bucket = (bits - bit_cast<std::uint64_t>(grid.low)) >> grid.shift;
  return value == value ? bucket : static_cast<std::uint64_t>(grid.n_buckets + 1);
}

inline Rank rank_in_bucket(const Grid& grid, double value, std::uint64_t bucket) {
  Index rank = grid.rank_of_bucket[bucket];
  rank += grid.points[rank] < value;
  if (PYQMAP_RARELY(grid.points[rank] < value))
    for (Index count = grid.rank_of_bucket[bucket + 1] - rank; count > 0; count /= 2)
      rank += (count + 1) / 2 & -Index{grid.points[rank + (count - 1) / 2] < value};
  return static_cast<Rank>(rank);
}

inline Rank rank_of(const Grid& grid, double value) {
  return grid.n_points ? rank_in_bucket(grid, value, bucket_of(grid, value)) : 0;
}

inline void rank_column(const Grid grid, const double* values, Index size, Rank* ranks) {
  for (; grid.n_points && size > 0; size -= kBlock, values += kBlock, ranks += kBlock) {
    const Index count = lesser(size, kBlock);
    alignas(64) std::uint64_t buckets[kBlock];
    for (Index i = 0; i < count; ++i) buckets[i] = bucket_of(grid, values[i]);
    PYQMAP_UNROLL(4)
    for (Index i = 0; i < count; ++i) ranks[i] = rank_in_bucket(grid, values[i], buckets[i]);
  }
}

inline bool rank_decides(const Column& column) { return column.steps == 0 && column.zero_band < 0; }

inline Index row_of(const Column& column, Rank rank, double value) {
  Index row = column.row_of_rank[rank];
  for (Index stride = Index{1} << column.steps >> 1; stride; stride >>= 1)
    row += stride & -Index{column.thresholds[row - column.first_row + stride - 1] < value};
  return ::fabs(value) <= column.zero_band ? column.missing_row : row;
}

}  // namespace
}  // namespace pyqmap
