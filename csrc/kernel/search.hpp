// The search among a side's levels, with the crossing rule: see docs/file-format.md.
//
// It is a bisection down a `SearchTree`. An event starts at the root, with the side's bounds as its
// bracket. At each node, the *raw* quantile of that node's level is clamped to the bracket. If the
// result is at most what the event seeks, it becomes the bracket's lower end and the event goes
// right. Otherwise it becomes the upper end and the event goes left.
//
// All events take each step together. Batches, single events and `match` all run this one search,
// and differ only in the lane type and in where the raw quantiles come from.
#pragma once

#include "doubles.hpp"

namespace pyqmap {
namespace {

// What a search looks for: a place among the quantiles, or a probability among the alphas. With
// kLevel the number of levels at or below each event is known, since another map has found it.
enum Sought { kPlace, kAlpha, kLevel };

// The crossing rule: a quantile stays between those that the search found before it.
template <class T>
inline T uncrossed(T raw, BracketOf<T> bracket) {
  return lesser(greater(raw, bracket.lower), bracket.upper);
}

// One side's arrays for a search. Each is indexed by event.
struct SearchArrays {
  Bracket bounds;
  double* raw;            // the quantile at the event's node, before the crossing rule
  double *lower, *upper;  // the event's bracket
  double* middle;         // its quantile at the root

  template <class T = double>
  BracketOf<T> bracket(Index event) const {
    return {load<T>(lower + event), load<T>(upper + event)};
  }
};

// Sets each side's brackets and `middle`, and nodes[event] to the node at which the event's path
// ends. sides[0] decides where an event goes. A second side takes the same path.
//
// `find_raw(first_node)` must set each side's `raw`, for events that are at the nodes from
// `first_node` up to twice that. It may skip an event whose search has ended: the event then
// repeats its last step, which changes no bracket.
template <class T, Sought kKind, Index kSides, class FindRaw>
PYQMAP_INLINE void search(const SearchTree tree, const SearchArrays (&arrays)[kSides],
                          const double* sought, Index size, Index* nodes, FindRaw find_raw) {
  using Nodes = IndicesOf<T>;
  SearchArrays sides[kSides];  // a copy, which no store below can change
  for (Index k = 0; k < kSides; ++k) sides[k] = arrays[k];
  for (Index i = 0; i < size; i += kWidthOf<T>) store(nodes + i, Nodes{} + 1);
  const auto take_step = [&](bool is_root) PYQMAP_INLINE_LAMBDA {
    for (Index i = 0; i < size; i += kWidthOf<T>) {
      BracketOf<T> brackets[kSides];
      T quantiles[kSides];
      for (Index k = 0; k < kSides; ++k) {
        if (is_root)
          brackets[k] = {repeated<T>(sides[k].bounds.lower), repeated<T>(sides[k].bounds.upper)};
        else
          brackets[k] = sides[k].template bracket<T>(i);
        quantiles[k] = uncrossed(load<T>(sides[k].raw + i), brackets[k]);
      }
      const T at_node = kKind == kPlace ? quantiles[0] : picked<T>(tree.alpha_of_node, nodes + i);
      const auto goes_right = at_node <= load<T>(sought + i);
      store(nodes + i, plus_one_if(goes_right, 2 * load<Nodes>(nodes + i)));
      for (Index k = 0; k < kSides; ++k) {
        store(sides[k].lower + i, goes_right ? quantiles[k] : brackets[k].lower);
        store(sides[k].upper + i, goes_right ? brackets[k].upper : quantiles[k]);
        if (is_root) store(sides[k].middle + i, quantiles[k]);
      }
    }
  };
  find_raw(1);
  take_step(true);
  for (Index first_node = 2; first_node < tree.n_paths; first_node *= 2) {
    // A lone event need not wait for others.
    if (size == 1 && tree.nodes[nodes[0]].has_ended()) break;
    find_raw(first_node);
    take_step(false);
  }
}

}  // namespace
}  // namespace pyqmap
