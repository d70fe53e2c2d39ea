// From an event's value to its place among thresholds. Every comparison is made in float64.
//
// A value is ranked once among the points of all stages that read it, unless those are too many.
// Each grove then reads its own row from a table, so the many forests of a chain share one search.
//
// A value's *position* is the leading bits of `value + offset`: a bucket, and a fraction within it.
// Buckets are evenly wide if that sum is large, and grow as its logarithm if it is small, and the
// planner chooses the offset with which few buckets hold two points. A bucket's entry has the
// number of points in earlier buckets, and the fraction of its own first point. So one load usually
// gives the rank. A value is compared with the points themselves only if it has that very fraction,
// or a greater one in a bucket with several points.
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

// A bucket's entry is (points in earlier buckets) << 16 | is crowded << 15 | fraction.
constexpr int kFractionBits = 12;
constexpr std::uint32_t kLastFraction = (1 << kFractionBits) - 1, kCrowded = 1 << 15;
constexpr std::uint32_t kNoPoint = kLastFraction + 1;  // the fraction in an empty bucket

// It never decreases as the value grows. NaN has a bucket of its own.
inline std::uint32_t position_of(const Ranking& ranking, double value) {
  const auto bits =
      bit_cast<std::uint64_t>(clamp(value + ranking.offset, ranking.low, ranking.high));
  const std::uint64_t position = (bits - bit_cast<std::uint64_t>(ranking.low)) >> ranking.shift;
  const auto of_nan = static_cast<std::uint64_t>(ranking.n_buckets + 1) << kFractionBits;
  return static_cast<std::uint32_t>(value == value ? position : of_nan);
}

// How far a position's fraction is above that of its bucket's first point.
inline std::int32_t lead_of(std::uint32_t position, std::uint32_t entry) {
  return static_cast<std::int32_t>((position & kLastFraction) - (entry & (kCrowded - 1)));
}

inline Rank likely_rank(std::uint32_t position, std::uint32_t entry) {
  return static_cast<Rank>((entry >> 16) + (lead_of(position, entry) > 0));
}

inline bool is_in_doubt(std::uint32_t position, std::uint32_t entry) {
  const std::int32_t lead = lead_of(position, entry);
  return (lead == 0) | ((lead > 0) & ((entry & kCrowded) != 0));
}

// Bisects among the points of the value's bucket.
inline Rank exact_rank(const Ranking& ranking, double value, std::uint32_t position) {
  const std::uint32_t* entries = ranking.buckets + (position >> kFractionBits);
  Index rank = entries[0] >> 16;
  for (Index count = (entries[1] >> 16) - rank; count > 0; count /= 2)
    rank += zero_unless(ranking.points[rank + (count - 1) / 2] < value, (count + 1) / 2);
  return static_cast<Rank>(rank);
}

inline Rank rank_of(const Ranking& ranking, double value) {
  const std::uint32_t position = position_of(ranking, value);
  const std::uint32_t entry = ranking.buckets[position >> kFractionBits];
  if (PYQMAP_RARELY(is_in_doubt(position, entry))) return exact_rank(ranking, value, position);
  return likely_rank(position, entry);
}

inline void rank_column(const Ranking ranking, const double* values, Index size, Rank* ranks) {
  for (; size > 0; size -= kBlock, values += kBlock, ranks += kBlock) {
    const Index count = lesser(size, kBlock);
    alignas(64) std::uint32_t positions[kBlock], buckets[kBlock], entries[kBlock];
    for (Index i = 0; i < count; ++i) {
      positions[i] = position_of(ranking, values[i]);
      buckets[i] = positions[i] >> kFractionBits;
    }
    read_entries(ranking.buckets, buckets, count, entries);
    for (Index i = 0; i < count; ++i) ranks[i] = likely_rank(positions[i], entries[i]);
    each_marked(
        count, [&](Index i) { return is_in_doubt(positions[i], entries[i]); },
        [&](Index i) { ranks[i] = exact_rank(ranking, values[i], positions[i]); });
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
