// Between a target's values and the places among which its quantiles lie: see docs/method.md.
//
// Without a warp, a value is its own place.
#pragma once

#include "interpolate.hpp"

namespace pyqmap {
namespace {

// Clamps one event's weights to be positive and finite, and divides them by their total.
inline void normalise(const Warp& warp, double* weights, Index stride) {
  double total = 0;
  for (Index table = 0; table < warp.n_tables; ++table) {
    weights[stride * table] = clamp(weights[stride * table], 1e-100, 1e100);
    total += weights[stride * table];
  }
  for (Index table = 0; table < warp.n_tables; ++table) weights[stride * table] /= total;
}

// The place of warp.values[k]: the weighted sum of its places in all tables.
inline double mixed_place(const Warp& warp, Strided weights, Index k) {
  double place = 0;
  for (Index table = 0; table < warp.n_tables; ++table)
    place += weights[table] * warp.places[warp.n_tables * k + table];
  return place;
}

// The k for which `sought` lies between point(k) and point(k + 1), among `count` increasing points.
// Beyond them, it gives the first or the last segment.
template <class Point>
inline Index segment_of(Index count, double sought, Point point) {
  Index first = 0;
  for (Index left = count - 1; left > 1; left -= left / 2)
    first += zero_unless(point(first + left / 2) <= sought, left / 2);
  return first;
}

inline double within_warp(const Warp& warp, double value) {
  return clamp(value, warp.values[0], warp.values[warp.n_values - 1]);
}

// From a value to its place, along the broken line. A value beyond its ends gets the place of the
// end.
inline double place_of(const Warp& warp, Strided weights, double value) {
  if (warp.n_tables == 0) return value;
  value = within_warp(warp, value);
  const Index k = segment_of(warp.n_values, value, [&](Index i) { return warp.values[i]; });
  return interpolate(value, warp.values[k], warp.values[k + 1], mixed_place(warp, weights, k),
                     mixed_place(warp, weights, k + 1));
}

// The inverse of `place_of`. `excess` is added to the value, which is then clamped to the support.
inline double value_at(const Side& side, Strided weights, double place, double excess = 0) {
  const Warp& warp = side.warp;
  if (warp.n_tables == 0) return place;
  const auto point = [&](Index i) { return mixed_place(warp, weights, i); };
  const Index k = segment_of(warp.n_values, place, point);
  const double lower = point(k);
  const double value =
      interpolate(greater(place, lower), lower, point(k + 1), warp.values[k], warp.values[k + 1]);
  return clamp(value + excess, side.support.lower, side.support.upper);
}

// The result for a simulated `value` that has moved to this place of the data. A value beyond the
// end of its warp stays as far beyond, as long as that excess lies within `kept`.
inline double moved_value(const Stage& stage, Strided data_weights, double value, double place,
                          Bracket kept = {-kInfinity, kInfinity}) {
  if (stage.sim.warp.n_tables == 0) return place;
  const double excess = clamp(value - within_warp(stage.sim.warp, value), kept.lower, kept.upper);
  return clamp(value_at(stage.data, data_weights, place, excess), -DBL_MAX, DBL_MAX);
}

}  // namespace
}  // namespace pyqmap
