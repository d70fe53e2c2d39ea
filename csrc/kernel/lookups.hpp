// Trees with few thresholds or few inputs, as tables over those inputs' ranks. Most trees of a
// fitted map are such tables to begin with, and then cost a few loads however many leaves they
// have.
//
// An event's cell is the sum of an offset along each axis, which its rank gives. A batch goes table
// by table, and avoids loading offsets where it can, since such loads cannot be made in vectors:
//
// - A short axis has few steps in its offsets, so whole vectors of ranks are compared with each.
// - The longest axis comes first, and the table repeats its cells for each rank on it.
//
// A single event would miss the cache at each axis of each table. So for it, the offsets of all
// axes on an input lie side by side, in a row for each rank, and no cell is repeated.
#pragma once

#include "ranks.hpp"

namespace pyqmap {
namespace {

// rows[input] is the event's row of offsets.
inline std::uint32_t sum_of_lookups(const Grove& grove, const std::uint16_t* const* rows) {
  std::uint32_t sum = 0, cell = 0;
  for (const AxisPair* pair = grove.pairs; pair < grove.pairs + grove.n_pairs; ++pair) {
    cell += rows[pair->inputs[0]][pair->places[0]] + rows[pair->inputs[1]][pair->places[1]];
    if (PYQMAP_RARELY(!pair->cells)) continue;
    sum += pair->cells[cell];
    cell = 0;
  }
  return sum;
}

using Cell = std::uint16_t;
// Events that are worked on together. Fewer would each pay more to bring a table into the cache,
// and the arrays of more would not stay there.
constexpr Index kSpan = 4 * kBlock;

// The ranks of some events, side by side. Those of a list are copied to `room`.
inline const Rank* ranks_of(const Rank* all, InOrder events, Index, Rank*) {
  return all + events.first;
}
inline const Rank* ranks_of(const Rank* all, const std::uint32_t* events, Index size, Rank* room) {
  for (Index i = 0; i < size; ++i) room[i] = all[events[i]];
  return room;
}

inline void add_offsets(const Axis axis, const Rank* ranks, Index size, Cell* __restrict cells) {
  if (axis.n_steps == 0) {
    alignas(64) Cell offsets[kSpan];
    read_entries(axis.offset_of_rank, ranks, size, offsets);
    for (Index i = 0; i < size; ++i) cells[i] += offsets[i];
  }
  for (Index index = 0; index < axis.n_steps; ++index) {
    const Step step = axis.steps[index];
    for (Index i = 0; i < size; ++i) cells[i] += ranks[i] > step.rank ? step.rise : Cell{0};
  }
}

// The cell of each event.
template <class List>
inline const Cell* find_cells(const Lookup& lookup, const ChunkInputs& inputs, List events,
                              Index size, Cell* room) {
  Index axis = 0;
  if (lookup.by_rank) {
    const Rank* ranks = ranks_of(inputs.ranks[lookup.axes[axis++].input], events, size, room);
    if (lookup.n_axes == 1) return ranks;
    const Cell stride = lookup.first_stride;
    for (Index i = 0; i < size; ++i) room[i] = static_cast<Cell>(stride * ranks[i]);
  } else {
    fill(room, size, Cell{0});
  }
  for (alignas(64) Rank copy[kSpan]; axis < lookup.n_axes; ++axis) {
    const Axis& own = lookup.axes[axis];
    add_offsets(own, ranks_of(inputs.ranks[own.input], events, size, copy), size, room);
  }
  return room;
}

// Sets `sums` to `before` plus kCount lookups, in one pass.
template <Index kCount, class List>
PYQMAP_ONE_COPY void add_together(const Lookup* lookups, const ChunkInputs& inputs, List events,
                                  Index size, const std::uint32_t* before, std::uint32_t* sums) {
  alignas(64) Cell room[kCount][kSpan];
  const Cell* cells[kCount];
  const std::uint32_t* tables[kCount];
  for (Index k = 0; k < kCount; ++k) {
    cells[k] = find_cells(lookups[k], inputs, events, size, room[k]);
    tables[k] = lookups[k].cells;
  }
  PYQMAP_UNROLL(8)
  for (Index i = 0; i < size; ++i) {
    std::uint32_t sum = before[i];
    for (Index k = 0; k < kCount; ++k) sum += tables[k][cells[k][i]];
    PYQMAP_NO_VECTORS(sum);
    sums[i] = sum;
  }
}

// Sets `sums` to `before` plus the grove's lookups, for up to kSpan events, and returns it. Without
// lookups it returns `before`.
template <class List>
inline const std::uint32_t* add_lookups(const Grove& grove, const ChunkInputs& inputs, List events,
                                        Index size, const std::uint32_t* before,
                                        std::uint32_t* sums) {
  constexpr Index kTogether = 4;  // more would not fit the registers
  constexpr decltype(&add_together<1, List>) kAdd[] = {
      add_together<1, List>, add_together<2, List>, add_together<3, List>, add_together<4, List>};
  for (Index first = 0; first < grove.n_lookups; first += kTogether, before = sums)
    kAdd[lesser(grove.n_lookups - first, kTogether) - 1](grove.lookups + first, inputs, events,
                                                         size, before, sums);
  return before;
}

}  // namespace
}  // namespace pyqmap
