// From an event's value to its place among thresholds. Every comparison is made in float64.
//
// A value is ranked once among the points of all stages that read it, unless those are too many.
// Each grove then reads its own row from a table, so the many forests of a chain share one search.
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
struct ChunkInputs {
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

// A value's bucket, which never decreases as the value grows. NaN has one of its own.
inline std::uint64_t bucket_of(const Ranking& ranking, double value) {
  const auto bits =
      bit_cast<std::uint64_t>(clamp(value + ranking.offset, ranking.low, ranking.high));
  const std::uint64_t bucket = (bits - bit_cast<std::uint64_t>(ranking.low)) >> ranking.shift;
  return value == value ? bucket : static_cast<std::uint64_t>(ranking.n_buckets + 1);
}

// Starts from the bucket's first point, and bisects only if the value is above two of them.
inline Rank rank_in_bucket(const Ranking& ranking, double value, std::uint64_t bucket) {
  Index rank = ranking.rank_of_bucket[bucket];
  rank += ranking.points[rank] < value;
  if (PYQMAP_RARELY(ranking.points[rank] < value))
    for (Index count = ranking.rank_of_bucket[bucket + 1] - rank; count > 0; count /= 2)
      rank += zero_unless(ranking.points[rank + (count - 1) / 2] < value, (count + 1) / 2);
  return static_cast<Rank>(rank);
}

inline Rank rank_of(const Ranking& ranking, double value) {
  return rank_in_bucket(ranking, value, bucket_of(ranking, value));
}

inline void rank_column(const Ranking ranking, const double* values, Index size, Rank* ranks) {
  for (; size > 0; size -= kBlock, values += kBlock, ranks += kBlock) {
    const Index count = lesser(size, kBlock);
    alignas(64) std::uint64_t buckets[kBlock];
    for (Index i = 0; i < count; ++i) buckets[i] = bucket_of(ranking, values[i]);
    PYQMAP_UNROLL(4)
    for (Index i = 0; i < count; ++i) ranks[i] = rank_in_bucket(ranking, values[i], buckets[i]);
  }
}

// Whether an event's rank gives its row, without a look at its value.
inline bool rank_decides(const Column& column) { return column.steps == 0 && column.zero_band < 0; }

inline Index row_of(const Column& column, Rank rank, double value) {
  Index row = column.row_of_rank[rank];
  for (Index stride = Index{1} << column.steps >> 1; stride; stride >>= 1)
    row += zero_unless(column.thresholds[row - column.first_row + stride - 1] < value, stride);
  return ::fabs(value) <= column.zero_band ? column.missing_row : row;
}

}  // namespace
}  // namespace pyqmap
