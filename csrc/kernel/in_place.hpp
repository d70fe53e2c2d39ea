// The search of a fitted map, whose levels differ only in their numbers.
//
// All its parts are evaluated before the search starts. So events stay in their order, and each
// picks the bias and the coefficients of its own node from a `LevelTable`.
//
// Shortcut::kInPlace: without it, batches of a default fit take up to 2.7 times as long, and single
// events up to 1.5 times.
#pragma once

#include "link.hpp"
#include "search.hpp"
#include "shortcuts.hpp"

namespace pyqmap {
namespace {

// One side's table, and what its levels read of each event.
struct TableInputs {
  LevelTable table;
  const double *location, *scale;
  const double* slots;  // [stride * slot + event]
  Index stride;
};

// location + scale * (bias + sum of coefficient * slot), for the events from `first` on, which are
// at `nodes`.
template <class T>
PYQMAP_INLINE T sum_from_table(const TableInputs& from, Index first, const Index* nodes) {
  const double* row = from.table.numbers;
  T sum = picked<T>(row, nodes);
  for (Index term = 0; term < from.table.n_terms; ++term) {
    const double* slot = from.slots + from.stride * from.table.terms[term].slot;
    row += from.table.n_nodes;
    sum += picked<T>(row, nodes) * load<T>(slot + first);
  }
  return load<T>(from.location + first) + load<T>(from.scale + first) * sum;
}

// Sets raw[event] to the quantile at nodes[event], for a chunk's events.
PYQMAP_ONE_COPY void raw_in_place(const Side& side, const TableInputs inputs, const Index* nodes,
                                  Index size, double* raw) {
  pad_last_group(raw, size);
  for (Index first = 0; first < size; first += kWidth)
    store(raw + first, sum_from_table<Doubles>(inputs, first, nodes + first));
  link_all(side.link, side.offset, side.factor, raw, size);
}

}  // namespace
}  // namespace pyqmap
