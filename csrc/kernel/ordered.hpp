// The brackets of an event whose levels do not cross, without a search.
//
// A fitted map's levels seldom cross, and a few products show that they do not: see `LevelOrder`.
// The crossing rule then changes no quantile, and the search must end between the two neighbouring
// levels that hold the event between them. So this guesses those two, evaluates only them, and
// checks the guess. A side then takes two quantiles in place of five. The guess is made in float32,
// since any event in doubt goes through the search after all.
//
// Shortcut::kOrderedLevels: without it, a chain takes up to 1.4 times as long in a batch, and 1.5
// times for single events.
#pragma once

#include "in_place.hpp"

namespace pyqmap {
namespace {

// log(x) to within 2e-7, from the series of 2 atanh((m - 1) / (m + 1)), where x = m 2^k. It is far
// below zero where x is not positive.
PYQMAP_INLINE float rough_log(float x) {
  constexpr std::int32_t kRootOfHalf = 0x3f3504f3, kMantissa = (1 << 23) - 1;
  const std::int32_t bits = greater(bit_cast<std::int32_t>(x), 0) - kRootOfHalf;
  const auto k = static_cast<float>(bits >> 23);
  const auto m = bit_cast<float>((bits & kMantissa) + kRootOfHalf);
  const float s = (m - 1) / (m + 1), square = s * s;
  return k * 0.69314718f +
         s * ((2 + square * (2.f / 3)) + square * square * (2.f / 5 + square * (2.f / 7)));
}

// Sets sums[i] to roughly the sum that a level must have for its quantile to be places[i].
PYQMAP_INLINE void find_level_sums(const Side& side, const double* location, const double* scale,
                                   const double* places, Index count, float* __restrict sums) {
  const auto rough = [](double value) { return static_cast<float>(value); };
  if (side.link == kIdentity) {
    for (Index i = 0; i < count; ++i) sums[i] = rough(places[i] - location[i]) / rough(scale[i]);
    return;
  }
  const double offset = side.offset, inverse = 1 / side.factor;
  if (side.link == kExp)
    for (Index i = 0; i < count; ++i) sums[i] = rough((places[i] - offset) * inverse);
  else
    for (Index i = 0; i < count; ++i) {
      const double share = (places[i] - offset) * inverse;
      sums[i] = rough(share) / rough(greater(1 - share, 0.0));
    }
  for (Index i = 0; i < count; ++i)
    sums[i] = (rough_log(sums[i]) - rough(location[i])) / rough(scale[i]);
}

constexpr Index kSingles = sizeof(Singles) / sizeof(float);

// A guess at the number of levels at or below one event. The lanes hold its levels.
PYQMAP_INLINE Index guess_level(const Side& side, const TableInputs& from, Index n_levels,
                                double place) {
  float sought;
  find_level_sums(side, from.location, from.scale, &place, 1, &sought);
  Counts counts{};
  for (Index level = 0; level < n_levels; level += kSingles) {
    const float* numbers = side.order.rough + level;
    Singles sums = load<Singles>(numbers);
    for (Index term = 0; term < from.table.n_terms; ++term)
      sums += load<Singles>(numbers + kMaxOrderLevels * (1 + term)) *
              static_cast<float>(from.slots[from.table.terms[term].slot]);
    counts = plus_one_if(sums <= sought, counts);
  }
  std::int32_t lanes[kSingles], count = 0;
  store(lanes, counts);
  for (const std::int32_t lane : lanes) count += lane;
  return count;
}

// The same for the events of a chunk, and for the junk up to the end of their last group.
PYQMAP_ONE_COPY void guess_levels(const Side& side, const TableInputs from, Index n_levels,
                                  const double* places, Index size, Index* below) {
  constexpr Index kTogether = kVectors * kSingles, kEvents = 256;
  const Index n_terms = from.table.n_terms, padded = (size + kGroup - 1) / kGroup * kGroup;
  alignas(64) float sought[kEvents], slots[kMaxOrderTerms][kEvents];
  alignas(64) std::int32_t found[kEvents];
  for (Index first = 0; first < size; first += kEvents) {
    const Index count = lesser(padded - first, kEvents), rest = -count & (kTogether - 1);
    find_level_sums(side, from.location + first, from.scale + first, places + first, count, sought);
    fill(sought + count, rest, 0.f);
    for (Index term = 0; term < n_terms; ++term) {
      const double* slot = from.slots + from.stride * from.table.terms[term].slot + first;
      for (Index i = 0; i < count; ++i) slots[term][i] = static_cast<float>(slot[i]);
      fill(slots[term] + count, rest, 0.f);
    }
    for (Index event = 0; event < count; event += kTogether) {
      Counts counts[kVectors] = {};
      for (const float* numbers = side.order.rough; numbers < side.order.rough + n_levels;
           ++numbers) {
        Singles sums[kVectors];
        for (Index i = 0; i < kVectors; ++i) sums[i] = *numbers - Singles{};
        for (Index term = 0; term < n_terms; ++term)
          for (Index i = 0; i < kVectors; ++i)
            sums[i] += numbers[kMaxOrderLevels * (1 + term)] *
                       load<Singles>(slots[term] + event + kSingles * i);
        for (Index i = 0; i < kVectors; ++i)
          counts[i] =
              plus_one_if(sums[i] <= load<Singles>(sought + event + kSingles * i), counts[i]);
      }
      for (Index i = 0; i < kVectors; ++i) store(found + event + kSingles * i, counts[i]);
    }
    for (Index i = 0; i < count; ++i) below[first + i] = found[i];
  }
}

// Sets below[event] to the number of levels whose alphas are at most sought[event].
template <class T, Index kCount>
inline void count_alphas(const double* alphas, Index n_levels, const double* sought, Index size,
                         Index* below) {
  for (Index first = 0; first < size; first += kCount * kWidthOf<T>) {
    IndicesOf<T> counts[kCount] = {};
    for (Index level = 0; level < n_levels; ++level)
      for (Index i = 0; i < kCount; ++i)
        counts[i] =
            plus_one_if(alphas[level] <= load<T>(sought + first + kWidthOf<T> * i), counts[i]);
    for (Index i = 0; i < kCount; ++i) store(below + first + kWidthOf<T> * i, counts[i]);
  }
}

// Sets the arguments of the link at the levels on either side of kCount Ts of events, as
// `sum_from_table` would. `below` counts the levels at or below each.
template <class T, Index kCount, bool kIsShort>
PYQMAP_INLINE void sum_around(const TableInputs& from, Index first, const Index* below,
                              double* lower, double* upper) {
  constexpr Index kEvents = kWidthOf<T>;
  const double* row = from.table.numbers;
  BracketOf<T> sums[kCount];
  PYQMAP_UNROLL(4)
  for (Index i = 0; i < kCount; ++i)
    sums[i] = picked_pairs<T, kIsShort>(row, below + first + kEvents * i);
  for (Index term = 0; term < from.table.n_terms; ++term) {
    const double* slot = from.slots + from.stride * from.table.terms[term].slot;
    row += from.table.n_nodes;
    PYQMAP_UNROLL(4)
    for (Index i = 0, event = first; i < kCount; ++i, event += kEvents) {
      const BracketOf<T> coefficients = picked_pairs<T, kIsShort>(row, below + event);
      sums[i].lower += coefficients.lower * load<T>(slot + event);
      sums[i].upper += coefficients.upper * load<T>(slot + event);
    }
  }
  for (Index i = 0, event = first; i < kCount; ++i, event += kEvents) {
    const T location = load<T>(from.location + event), scale = load<T>(from.scale + event);
    store(lower + event, location + scale * sums[i].lower);
    store(upper + event, location + scale * sums[i].upper);
  }
}

// For kCount Ts of events, a number that is positive if each level's argument of the link is so far
// above the last that its quantile is no less.
template <class T, Index kCount>
PYQMAP_INLINE void find_spare_gaps(const Side& side, const TableInputs& from, Index first,
                                   T (&spare)[kCount]) {
  const LevelOrder& order = side.order;
  for (T& share_left : spare) share_left = repeated<T>(1);
  for (Index term = 0; term < from.table.n_terms; ++term) {
    const double* slots = from.slots + from.stride * from.table.terms[term].slot + first;
    const Bracket narrowing = order.narrowing[term];
    for (Index i = 0; i < kCount; ++i) {
      const T slot = load<T>(slots + kWidthOf<T> * i);
      spare[i] -= greater(narrowing.lower * slot, narrowing.upper * slot);
    }
  }
  const double of_link = side.link == kIdentity ? 0 : 1;  // an exponential rounds in units of 1
  for (Index i = 0, event = first; i < kCount; ++i, event += kWidthOf<T>)
    spare[i] = load<T>(from.scale + event) * order.least_gap * greater(spare[i], T{}) -
               kOrderMargin * (of_link + absolute(load<T>(from.location + event)));
}

// Sets the brackets of each side as `search` would. below[event] is the number of levels at or
// below each event: this finds it for kPlace, and is given it otherwise. It calls
// search_again(first) for each group of kCount Ts that has an event in doubt. `inputs` hold the
// tables of the sides' `LevelOrder`.
template <Sought kKind, class T, Index kCount, Index kSides, class SearchAgain>
PYQMAP_INLINE void bracket_in_order(Index n_levels, const Side* const (&sides)[kSides],
                                    const TableInputs (&inputs)[kSides],
                                    const SearchArrays (&arrays)[kSides], const double* sought,
                                    Index size, Index* below, SearchAgain search_again) {
  constexpr Index kEvents = kWidthOf<T>, kTogether = kCount * kEvents;
  if constexpr (kKind == kPlace && kTogether == 1)
    *below = guess_level(*sides[0], inputs[0], n_levels, *sought);
  else if constexpr (kKind == kPlace)
    guess_levels(*sides[0], inputs[0], n_levels, sought, size, below);
  PYQMAP_UNROLL(2)
  for (Index k = 0; k < kSides; ++k) {
    const TableInputs from = inputs[k];  // copies, which no store below can change
    double *const lower = arrays[k].lower, *const upper = arrays[k].upper;
    for (Index first = 0; first < size; first += kTogether)
      if (kWidthOf<T> == kMaxLanes && n_levels < 2 * kPermuted)
        sum_around<T, kCount, true>(from, first, below, lower, upper);
      else
        sum_around<T, kCount, false>(from, first, below, lower, upper);
  }
  PYQMAP_UNROLL(2)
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

  constexpr Index kChecks = kKind == kPlace ? kSides + 2 : kSides;
  SearchArrays own[kSides];  // a copy, as above
  for (Index k = 0; k < kSides; ++k) own[k] = arrays[k];
  for (Index first = 0; first < size; first += kTogether) {
    IndicesOf<T> n_sure{};
    PYQMAP_UNROLL(2)
    for (Index k = 0; k < kSides; ++k) {
      T spare[kCount];
      find_spare_gaps(*sides[k], inputs[k], first, spare);
      for (const T gap : spare) n_sure = plus_one_if(gap > 0, n_sure);
    }
    for (Index i = first; i < first + kTogether; i += kEvents) {
      const auto count = load<IndicesOf<T>>(below + i);
      const auto is_lowest = count == 0, is_highest = count == n_levels;
      PYQMAP_UNROLL(2)
      for (Index k = 0; k < kSides; ++k) {
        const BracketOf<T> bounds{repeated<T>(own[k].bounds.lower),
                                  repeated<T>(own[k].bounds.upper)};
        const BracketOf<T> raw = own[k].template bracket<T>(i);
        store(own[k].lower + i, is_lowest ? bounds.lower : uncrossed(raw.lower, bounds));
        store(own[k].upper + i, is_highest ? bounds.upper : uncrossed(raw.upper, bounds));
      }
      if (kKind != kPlace) continue;
      const BracketOf<T> found = own[0].template bracket<T>(i);
      // NaN counts as -inf, since the search would put it in the lowest bracket too.
      const T place = greater(load<T>(sought + i), repeated<T>(-HUGE_VAL));
      n_sure = plus_one_if(is_lowest || found.lower <= place, n_sure);
      n_sure = plus_one_if(is_highest || place < found.upper, n_sure);
    }
    if (PYQMAP_RARELY(sum_of_lanes(n_sure) < kTogether * kChecks)) search_again(first);
  }
}

}  // namespace
}  // namespace pyqmap
