// The brackets of an event whose levels do not cross, without a search. It serves sides with a
// link.
//
// A fitted map's levels seldom cross, and a few products show that they do not: see `LevelOrder`.
// The crossing rule then changes no quantile, and the search must end between the two neighbouring
// levels that hold the event between them. So this guesses those two, evaluates only them, and
// checks the guess. A side then takes two exponentials in place of five. The guess need not be
// exact, since any event in doubt goes through the search after all.
//
// Shortcut::kOrderedLevels: without it, a chain with links takes 1.12 times as long in a batch,
// and 1.25 times for single events, on a Zen 3.
#pragma once

#include "in_place.hpp"

namespace pyqmap {
namespace {

// log(x) to within 1e-7, from the series of 2 atanh((m - 1) / (m + 1)), where x = m 2^k.
template <class T>
PYQMAP_INLINE T rough_log(T x) {
  using Bits = IndicesOf<T>;
  constexpr Index kRootOfHalf = 0x3fe6a09e667f3bcd, kOne = 0x3ff0000000000000;
  constexpr Index kMantissa = (Index{1} << 52) - 1, kTwoToThe52 = 0x4330000000000000;
  x = lesser(greater(x, repeated<T>(1e-300)), repeated<T>(1e300));
  const Bits bits = bit_cast<Bits>(x) + (kOne - kRootOfHalf);
  const T k = bit_cast<T>((bits >> 52 & 2047) | kTwoToThe52) - (0x1p52 + 1023);
  const T m = bit_cast<T>((bits & kMantissa) + kRootOfHalf);
  const T s = (m - 1) / (m + 1), square = s * s;
  return k * 0.6931471805599453 +
         s * ((2 + square * (2.0 / 3)) + square * square * (2.0 / 5 + square * (2.0 / 7)));
}

// Roughly the sum that a level must have for its quantile to be `place`.
template <class T>
PYQMAP_INLINE T level_sum_at(const Side& side, T location, T scale, T place) {
  const T excess = place - side.offset;
  const T divisor = side.link == kExp ? repeated<T>(side.factor) : side.factor - excess;
  return (rough_log(excess / divisor) - location) / scale;
}

// Sets below[event] to the number of levels whose sums are at most sums[event], for kCount Ts.
template <class T, Index kCount>
PYQMAP_INLINE void count_levels(const TableInputs& from, Index n_levels, const double* sums,
                                Index first, Index* below) {
  constexpr Index kEvents = kWidthOf<T>;
  const LevelTable table = from.table;
  IndicesOf<T> counts[kCount] = {};
  T sought[kCount];
  for (Index i = 0; i < kCount; ++i) sought[i] = load<T>(sums + first + kEvents * i);
  for (Index level = 0; level < n_levels; ++level) {
    const double* number = table.numbers + 1 + level;
    T own[kCount];
    for (Index i = 0; i < kCount; ++i) own[i] = repeated<T>(*number);
    for (Index term = 0; term < table.n_terms; ++term) {
      const double* slot = from.slots + from.stride * table.terms[term].slot + first;
      number += table.n_nodes;
      for (Index i = 0; i < kCount; ++i) own[i] += *number * load<T>(slot + kEvents * i);
    }
    for (Index i = 0; i < kCount; ++i) counts[i] = plus_one_if(own[i] <= sought[i], counts[i]);
  }
  for (Index i = 0; i < kCount; ++i) store(below + first + kEvents * i, counts[i]);
}

// Whether each level's argument of the link is so far above the last that its quantile is no less.
template <class T>
PYQMAP_INLINE auto are_in_order(const LevelOrder& order, const TableInputs& from, Index event) {
  T share_left = repeated<T>(1);
  for (Index term = 0; term < from.table.n_terms; ++term) {
    const T slot = load<T>(from.slots + from.stride * from.table.terms[term].slot + event);
    share_left -= greater(order.narrowing[term].lower * slot, order.narrowing[term].upper * slot);
  }
  const T gap = load<T>(from.scale + event) * order.least_gap * greater(share_left, T{});
  return gap > kOrderMargin * (1 + absolute(load<T>(from.location + event)));
}

// Sets the brackets of each side as `search` would for places, and below[event] to the number of
// levels at or below each event. It calls search_again(first) for each group of kCount Ts that has
// an event in doubt. `inputs` hold the tables of the sides' `LevelOrder`.
template <class T, Index kCount, Index kSides, class SearchAgain>
PYQMAP_INLINE void bracket_in_order(Index n_levels, const Side* const (&sides)[kSides],
                                    const TableInputs (&inputs)[kSides],
                                    const SearchArrays (&arrays)[kSides], const double* sought,
                                    Index size, Index* below, SearchAgain search_again) {
  constexpr Index kEvents = kWidthOf<T>, kTogether = kCount * kEvents;
  const Index padded = (size + kTogether - 1) / kTogether * kTogether;
  double* const sums = arrays[0].raw;
  for (Index i = 0; i < padded; i += kEvents)
    store(sums + i, level_sum_at(*sides[0], load<T>(inputs[0].location + i),
                                 load<T>(inputs[0].scale + i), load<T>(sought + i)));
  for (Index first = 0; first < size; first += kTogether)
    count_levels<T, kCount>(inputs[0], n_levels, sums, first, below);

  const auto pick_lower = [](const double* row, const Index* at) { return picked<T>(row, at); };
  const auto pick_upper = [](const double* row, const Index* at) { return picked<T>(row + 1, at); };
  for (Index k = 0; k < kSides; ++k) {
    const TableInputs from = inputs[k];  // copies, which no store below can change
    double *const lower = arrays[k].lower, *const upper = arrays[k].upper;
    for (Index first = 0; first < size; first += kTogether) {
      sum_from_table<T, kCount>(from, first, below + first, pick_lower, lower + first);
      sum_from_table<T, kCount>(from, first, below + first, pick_upper, upper + first);
    }
  }
  for (Index k = 0; k < kSides; ++k) {
    const Side& side = *sides[k];
    double *const lower = arrays[k].lower, *const upper = arrays[k].upper;
    if constexpr (kTogether == 1) {
      const Bracket raw = linked(side.link, side.offset, side.factor, Bracket{*lower, *upper});
      *lower = raw.lower;
      *upper = raw.upper;
    } else {
      link_all(side.link, side.offset, side.factor, lower, size);
      link_all(side.link, side.offset, side.factor, upper, size);
    }
  }

  for (Index first = 0; first < size; first += kTogether) {
    IndicesOf<T> n_sure{};
    for (Index i = first; i < first + kTogether; i += kEvents) {
      const auto count = load<IndicesOf<T>>(below + i);
      const auto is_lowest = count == 0, is_highest = count == n_levels;
      for (Index k = 0; k < kSides; ++k) {
        const BracketOf<T> bounds{repeated<T>(arrays[k].bounds.lower),
                                  repeated<T>(arrays[k].bounds.upper)};
        const BracketOf<T> raw = arrays[k].template bracket<T>(i);
        store(arrays[k].lower + i, is_lowest ? bounds.lower : uncrossed(raw.lower, bounds));
        store(arrays[k].upper + i, is_highest ? bounds.upper : uncrossed(raw.upper, bounds));
        n_sure = plus_one_if(are_in_order<T>(sides[k]->order, inputs[k], i), n_sure);
      }
      const BracketOf<T> found = arrays[0].template bracket<T>(i);
      const T place = load<T>(sought + i);
      n_sure = plus_one_if(is_lowest || found.lower <= place, n_sure);
      n_sure = plus_one_if(is_highest || place < found.upper, n_sure);
    }
    if (PYQMAP_RARELY(sum_of_lanes(n_sure) < kTogether * (kSides + 2))) search_again(first);
  }
}

}  // namespace
}  // namespace pyqmap
