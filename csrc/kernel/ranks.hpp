// From an event's value to its place among thresholds. Every comparison is made in float64.
//
// A value is ranked once on its stage's grid. Each grove then reads its own row from a table, so
// the many forests of a stage share one search.
#pragma once

#include "common.hpp"

namespace pyqmap {
namespace {

using Rank = std::uint16_t;

// kCount searches side by side, which hides the latency of each.
template <Index kCount>
inline void rank_values(const Grid& grid, const double* values, Rank* ranks) {
  Index rank[kCount] = {};
  for (Index stride = Index{1} << grid.steps >> 1; stride; stride >>= 1) {
    const double* points = grid.points + stride - 1;
    for (Index i = 0; i < kCount; ++i) rank[i] += points[rank[i]] < values[i] ? stride : 0;
  }
  for (Index i = 0; i < kCount; ++i)
    ranks[i] = static_cast<Rank>(values[i] == values[i] ? rank[i] : Index{1} << grid.steps);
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
    row += column.thresholds[row - column.first_row + stride - 1] < value ? stride : 0;
  return ::fabs(value) <= column.zero_band ? column.missing_row : row;
}

}  // namespace
}  // namespace pyqmap
