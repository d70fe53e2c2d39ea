// The search of a fitted map, whose levels differ only in their numbers.
//
// All its parts are evaluated before the search starts. So events stay in their order, and each
// picks the bias and the coefficients of its own node from a `LevelTable`.
//
// Shortcut::kInPlace: without it, batches of a default fit take 1.2 to 3.4 times as long, and
// single events up to 1.5 times.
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

// out[i] = location + scale * (bias + sum of coefficient * slot), for the event `first + i` at
// nodes[i], in kCount Ts. `pick(row, nodes)` gives row[node] for the nodes of one T.
template <class T, Index kCount, class Pick>
PYQMAP_INLINE void sum_from_table(const TableInputs& from, Index first, const Index* nodes,
                                  Pick pick, double* out) {
  constexpr Index kEvents = kWidthOf<T>;
  const double* row = from.table.numbers;
  T sums[kCount];
  for (Index i = 0; i < kCount; ++i) sums[i] = pick(row, nodes + kEvents * i);
  for (Index term = 0; term < from.table.n_terms; ++term) {
    const double* slot = from.slots + from.stride * from.table.terms[term].slot + first;
    row += from.table.n_nodes;
    for (Index i = 0; i < kCount; ++i)
      sums[i] += pick(row, nodes + kEvents * i) * load<T>(slot + kEvents * i);
  }
  for (Index i = 0, event = first; i < kCount; ++i, event += kEvents)
    store(out + kEvents * i,
          load<T>(from.location + event) + load<T>(from.scale + event) * sums[i]);
}

constexpr Index kAnyTerms = -1;

// `sum_from_table` for all events. Unless kTerms is kAnyTerms, it is the table's number of terms.
template <Index kTerms, class Pick>
PYQMAP_INLINE void sum_all(TableInputs inputs, const Index* nodes, Index size, Pick pick,
                           double* out) {
  if (kTerms != kAnyTerms) inputs.table.n_terms = kTerms;
  Term only_term;  // a copy, which no store below can change
  if (kTerms == 1) {
    only_term = inputs.table.terms[0];
    inputs.table.terms = &only_term;
  }
  for (Index first = 0; first < size; first += kWidth)
    sum_from_table<Doubles, 1>(inputs, first, nodes + first, pick, out + first);
}

// Sets raw[event] for a chunk's events, which are at the nodes from `first_node` up to twice that.
//
// Shortcut::kFixedLoops: the root, where all events have the same numbers, and tables of up to one
// term have loops of their own. Without them, one fitted target takes up to 1.12 times as long on
// AVX2.
PYQMAP_ONE_COPY void raw_in_place(const Side& side, const TableInputs& inputs, Index first_node,
                                  const Index* nodes, Index size, double* raw) {
  const auto sum_with = [&](auto pick) PYQMAP_INLINE_LAMBDA {
    if (inputs.table.n_terms == 0 && uses(Shortcut::kFixedLoops))
      sum_all<0>(inputs, nodes, size, pick, raw);
    else if (inputs.table.n_terms == 1 && uses(Shortcut::kFixedLoops))
      sum_all<1>(inputs, nodes, size, pick, raw);
    else
      sum_all<kAnyTerms>(inputs, nodes, size, pick, raw);
  };
  pad_last_group(raw, size);
  if (first_node == 1 && uses(Shortcut::kFixedLoops))
    sum_with([](const double* row, const Index*) { return repeated<Doubles>(row[1]); });
  else
    sum_with([](const double* row, const Index* at) { return picked<Doubles>(row, at); });
  link_all(side.link, side.offset, side.factor, raw, size);
}

#ifdef PYQMAP_PERMUTES
// Runs `search` to its end for one group of events at a time, and picks numbers with permutes.
// `kPlain` promises that there is no link and that permutes reach every node. Nothing is then
// called, and the brackets stay in registers.
//
// Shortcut::kGroups: without this, one fitted target takes 1.2 to 1.5 times as long, and a chain
// with links 1.1 times. Shortcut::kPlainGroups: without `kPlain`, up to 1.1 times.
template <Sought kKind, bool kPlain, Index kSides>
PYQMAP_ONE_COPY void search_by_groups(const SearchTree tree, const Side* const (&sides)[kSides],
                                      const TableInputs (&of_sides)[kSides],
                                      const SearchArrays (&results)[kSides], const double* sought,
                                      Index size, Index* last_nodes) {
  TableInputs inputs[kSides];  // a copy, which no store below can change
  for (Index k = 0; k < kSides; ++k) inputs[k] = of_sides[k];
  for (Index first = 0; first < size; first += kGroup) {
    alignas(64) double raw[kSides][kGroup], lower[kSides][kGroup], upper[kSides][kGroup];
    alignas(64) Index nodes[kGroup];
    SearchArrays group[kSides];
    for (Index k = 0; k < kSides; ++k)
      group[k] = {results[k].bounds, raw[k], lower[k], upper[k], results[k].middle + first};

    const auto find_raw = [&](Index first_node) PYQMAP_INLINE_LAMBDA {
      const auto pick = [=](const double* row, const Index* at) {
        // Up to node 2 * kPermuted, the nodes of one step lie in one block of kPermuted.
        if (!kPlain && first_node > kPermuted) return picked<Doubles>(row, at);
        return permuted(row + (first_node & kPermuted), at);
      };
      PYQMAP_UNROLL(2)
      for (Index k = 0; k < kSides; ++k) {
        sum_from_table<Doubles, kVectors>(inputs[k], first, nodes, pick, raw[k]);
        if (!kPlain && sides[k]->link != kIdentity)
          link_all(sides[k]->link, sides[k]->offset, sides[k]->factor, raw[k], kGroup);
      }
    };
    search<Doubles, kKind>(tree, group, sought + first, kGroup, nodes, find_raw);

    for (Index i = 0; i < kGroup; i += kWidth) {
      store(last_nodes + first + i, load<Indices>(nodes + i));
      for (Index k = 0; k < kSides; ++k) {
        store(results[k].lower + first + i, load<Doubles>(lower[k] + i));
        store(results[k].upper + first + i, load<Doubles>(upper[k] + i));
      }
    }
  }
}
#endif

}  // namespace
}  // namespace pyqmap
