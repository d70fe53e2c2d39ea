// Trees that read few inputs, as tables over those inputs' ranks. Most trees of a fitted map are
// such tables to begin with, and then cost a few loads however many leaves they have.
#pragma once

#include "ranks.hpp"

namespace pyqmap {
namespace {

template <Index kAxes, class RankOn>
inline std::uint32_t look_up_cell(const Lookup& lookup, RankOn rank_on_axis) {
  if (kAxes == 1) return lookup.cells[rank_on_axis(0)];
  Index cell = 0;
  for (Index axis = 0; axis < kAxes; ++axis)
    cell += lookup.offset_of_rank[axis][rank_on_axis(axis)];
  return lookup.cells[cell];
}

inline std::uint32_t sum_of_lookups(const Grove& grove, const Rank* ranks) {
  std::uint32_t sum = 0;
  for (Index index = 0; index < grove.n_lookups; ++index) {
    const Lookup& lookup = grove.lookups[index];
    const auto rank = [&](Index axis) { return ranks[lookup.inputs[axis]]; };
    sum += lookup.n_axes == 1   ? look_up_cell<1>(lookup, rank)
           : lookup.n_axes == 2 ? look_up_cell<2>(lookup, rank)
                                : look_up_cell<3>(lookup, rank);
  }
  return sum;
}

// Adds kCount lookups of kAxes axes each to `before`, in one pass.
template <Index kAxes, Index kCount, class List>
PYQMAP_ONE_COPY void add_like_lookups(const Lookup* first, const ChunkInputs& inputs, List events,
                                      Index size, const std::uint32_t* before,
                                      std::uint32_t* sums) {
  Lookup lookups[kCount];
  const Rank* ranks[kCount][kAxes];
  for (Index k = 0; k < kCount; ++k) {
    lookups[k] = first[k];
    for (Index axis = 0; axis < kAxes; ++axis) ranks[k][axis] = inputs.ranks[first[k].inputs[axis]];
  }
  PYQMAP_UNROLL(4)
  for (Index i = 0; i < size; ++i) {
    std::uint32_t sum = before[i];
    for (Index k = 0; k < kCount; ++k)
      sum += look_up_cell<kAxes>(lookups[k], [&](Index axis) { return ranks[k][axis][events[i]]; });
    sums[i] = sum;
  }
}

// Sets `sums` to `before` plus the grove's lookups, and returns it. Without lookups it returns
// `before`. Two lookups with as many axes share a pass.
template <class List>
inline const std::uint32_t* add_lookups(const Grove& grove, const ChunkInputs& inputs, List events,
                                        Index size, const std::uint32_t* before,
                                        std::uint32_t* sums) {
  const Lookup* const end = grove.lookups + grove.n_lookups;
  for (const Lookup* next = grove.lookups; next < end; before = sums) {
    const bool is_pair = next + 1 < end && next->n_axes == next[1].n_axes && next->n_axes < 3;
    auto add = add_like_lookups<3, 1, List>;
    if (next->n_axes == 2)
      add = is_pair ? add_like_lookups<2, 2, List> : add_like_lookups<2, 1, List>;
    if (next->n_axes == 1)
      add = is_pair ? add_like_lookups<1, 2, List> : add_like_lookups<1, 1, List>;
    add(next, inputs, events, size, before, sums);
    next += is_pair ? 2 : 1;
  }
  return before;
}

}  // namespace
}  // namespace pyqmap
