// Between a target's values and the places among which its quantiles lie: see docs/file-format.md.
//
// Without a warp, a value is its own place. Each function takes `size` events, a T at a time, and
// their weights are weights.first[weights.stride * table + event].
#pragma once

#include "interpolate.hpp"

namespace pyqmap {
namespace {

template <class T>
inline T clamped(T value, double low, double high) {
  return lesser(greater(value, repeated<T>(low)), repeated<T>(high));
}

// Clamps each event's weights to be positive and finite, and divides them by their total.
template <class T>
inline void normalise(const Warp warp, double* weights, Index stride, Index size) {
  for (Index i = 0; i < size; i += kWidthOf<T>) {
    const auto weight = [&](Index table) {
      return clamped(load<T>(weights + stride * table + i), 1e-100, 1e100);
    };
    T total{};
    for (Index table = 0; table < warp.n_tables; ++table) total += weight(table);
    for (Index table = 0; table < warp.n_tables; ++table)
      store(weights + stride * table + i, weight(table) / total);
  }
}

// The place of warp.values[k[lane] + ahead], for the events from `event` on: the weighted sum of
// its places in all tables.
template <class T>
PYQMAP_INLINE T mixed_place(const Warp& warp, Strided weights, Index event, const Index* k,
                            Index ahead) {
  T place{};
  for (Index table = 0; table < warp.n_tables; ++table)
    place += load<T>(weights.first + weights.stride * table + event) *
             picked<T>(warp.places + warp.n_values * table + ahead, k);
  return place;
}

// Sets k[event] so that sought(event) lies between two of `count` increasing points, the kth and
// the next. Beyond them, it gives the first or the last segment. point(event, ahead) is the point
// k[event] + ahead. All events take each step together, so that none waits for its own last one.
template <class T, class Sought, class Point>
PYQMAP_INLINE void find_segments(Index count, Index size, Index* k, Sought sought, Point point) {
  using Ks = IndicesOf<T>;
  for (Index i = 0; i < size; i += kWidthOf<T>) store(k + i, Ks{});
  for (Index left = count - 1; left > 1; left -= left / 2)
    for (Index i = 0; i < size; i += kWidthOf<T>) {
      const Ks is_past = plus_one_if(point(i, left / 2) <= sought(i), Ks{});
      store(k + i, load<Ks>(k + i) + (-is_past & left / 2));
    }
}

template <class T>
inline T within_warp(const Warp& warp, T value) {
  return clamped(value, warp.values[0], warp.values[warp.n_values - 1]);
}

// From values to their places, along the broken line. A value beyond its ends gets the place of the
// end. `k` is room for an index for each event.
template <class T>
inline void places_of(const Warp warp, Strided weights, const double* values, Index size, Index* k,
                      double* places) {
  const auto value = [&](Index i) { return within_warp(warp, load<T>(values + i)); };
  const auto point = [&](Index i, Index ahead) { return picked<T>(warp.values + ahead, k + i); };
  find_segments<T>(warp.n_values, size, k, value, point);
  for (Index i = 0; i < size; i += kWidthOf<T>)
    store(places + i, interpolate(value(i), point(i, 0), point(i, 1),
                                  mixed_place<T>(warp, weights, i, k + i, 0),
                                  mixed_place<T>(warp, weights, i, k + i, 1)));
}

// The inverse of `places_of`, in place. excess(event) is added to a value, which is then clamped to
// the support.
template <class T, class Excess>
inline void to_values(const Side& side, Strided weights, double* places, Index size, Index* k,
                      Excess excess) {
  const Warp warp = side.warp;
  const Bracket support = side.support;
  const auto place = [&](Index i) { return load<T>(places + i); };
  const auto point = [&](Index i, Index ahead) {
    return mixed_place<T>(warp, weights, i, k + i, ahead);
  };
  find_segments<T>(warp.n_values, size, k, place, point);
  for (Index i = 0; i < size; i += kWidthOf<T>) {
    const T lower = point(i, 0);
    const T value = interpolate(greater(place(i), lower), lower, point(i, 1),
                                picked<T>(warp.values, k + i), picked<T>(warp.values + 1, k + i));
    store(places + i, clamped(value + excess(i), support.lower, support.upper));
  }
}

// The value at one event's place.
inline double value_at(const Side& side, Strided weights, double place) {
  Index k;
  if (side.warp.n_tables > 0)
    to_values<double>(side, weights, &place, 1, &k, [](Index) { return 0.0; });
  return place;
}

// Replaces the places of the data, to which simulated `values` have moved, with their results. A
// value beyond the end of its warp stays as far beyond, as long as that excess lies within `kept`.
template <class T>
inline void to_results(const Stage& stage, Strided data_weights, const double* values,
                       double* places, Index size, Index* k,
                       Bracket kept = {-kInfinity, kInfinity}) {
  const Warp warp = stage.sim.warp;
  if (warp.n_tables == 0) return;
  to_values<T>(stage.data, data_weights, places, size, k, [&](Index i) {
    const T value = load<T>(values + i);
    return clamped(value - within_warp(warp, value), kept.lower, kept.upper);
  });
  for (Index i = 0; i < size; i += kWidthOf<T>)
    store(places + i, clamped(load<T>(places + i), -DBL_MAX, DBL_MAX));
}

}  // namespace
}  // namespace pyqmap
