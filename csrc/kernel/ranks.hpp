// From an event's value to its place among thresholds. Every comparison is made in float64.
//
// A value is ranked once on its stage's grid. Each grove then reads its own row from a table, so
// the many forests of a stage share one search.
#pragma once

#include "common.hpp"

namespace pyqmap {
namespace {

using Rank = std::uint16_t;

// Integers that sort as the numbers do, which makes a step of the search two instructions.
inline std::uint64_t ordered_bits(double value) {
  const auto bits = bit_cast<std::uint64_t>(value + 0.0);  // adding zero turns -0 into 0
  return bits ^ ((0 - (bits >> 63)) | std::uint64_t{1} << 63);
}

// kCount searches side by side, which hides the latency of each.
template <Index kCount>
inline void rank_values(const Grid grid, const double* values, Rank* ranks) {
  std::uint64_t bits[kCount], node[kCount];
  for (Index i = 0; i < kCount; ++i) bits[i] = ordered_bits(values[i]), node[i] = 1;
  for (Index step = 0; step < grid.steps; ++step)
    for (Index i = 0; i < kCount; ++i) node[i] = 2 * node[i] + (grid.heap[node[i]] < bits[i]);
  const std::uint64_t first = std::uint64_t{1} << grid.steps;
  for (Index i = 0; i < kCount; ++i)
    ranks[i] = static_cast<Rank>(values[i] == values[i] ? node[i] - first : first);
}

inline void rank_column(const Grid& grid, const double* values, Index size, Rank* ranks) {
  if (grid.steps == 0) return;
  Index event = 0;
  for (; event + 8 <= size; event += 8) rank_values<8>(grid, values + event, ranks + event);
  for (; event < size; ++event) rank_values<1>(grid, values + event, ranks + event);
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
