// The matching rule, once a search has found the brackets of an event: see docs/file-format.md.
//
// A `Bracket` holds the quantiles on either side of the event. Past the outermost one stands the
// side's bound.
#pragma once

#include "grid.hpp"
#include "warp.hpp"

namespace pyqmap {
namespace {

// The bend of a side's distribution function between the two levels around an event that has
// `below` levels at or below it. Only the first and the last interval are bent.
inline double bend_of(const Side& side, Index below) {
  if (below == 1) return side.bends[0];
  if (below == side.last_level) return side.bends[1];
  return 1;
}

// Moves `y` from its bracket in the simulation to the data's. Where that bracket is open, `y` keeps
// its distance from the outermost quantile.
template <class T>
inline T linear(T y, BracketOf<T> sim, BracketOf<T> data, double bend = 1) {
  return sim.lower == -kInfinity ? greater(data.upper + (y - sim.upper), repeated<T>(-DBL_MAX))
         : sim.upper == kInfinity
             ? lesser(data.lower + (y - sim.lower), repeated<T>(DBL_MAX))
             : interpolate(y, sim.lower, sim.upper, data.lower, data.upper, bend);
}

// A moved value, kept within the limits of the data.
template <class T>
inline T limited(Bracket limits, T value) {
  return lesser(greater(value, repeated<T>(limits.lower)), repeated<T>(limits.upper));
}

// The data's quantile at the level whose simulated quantile is nearest to `y`. `below` counts the
// levels at or below the event.
inline double nearest_level(double y, Bracket sim, Bracket data, Index below, Index n_levels) {
  if (below == 0) return data.upper;
  if (below == n_levels) return data.lower;
  return y - sim.lower <= sim.upper - y ? data.lower : data.upper;
}

// The bracket with an open end moved in to the quantile of the alpha 0 or 1, a margin away.
inline Bracket closed(const Stage& stage, Bracket bracket) {
  return {bracket.lower == -kInfinity ? bracket.upper - stage.margins[0] : bracket.lower,
          bracket.upper == kInfinity ? bracket.lower + stage.margins[1] : bracket.upper};
}

// The distribution function of a side's continuum at `place`, from the search for that place.
inline double continuum_cdf(const Stage& stage, const Side& side, double place, Bracket bracket,
                            Index below) {
  const Bracket knots = closed(stage, bracket);
  if (place < knots.lower) return 0;
  return interpolate(place, knots.lower, knots.upper, stage.alphas[below], stage.alphas[below + 1],
                     bend_of(side, below));
}

// Whether each category has one of its codes. Another number would get a neighbour's correction.
inline bool has_valid_codes(const Stage& stage, const Events& events, Index event) {
  for (Index index = 0; index < stage.n_categories; ++index) {
    const Category category = stage.categories[index];
    const double code = events.values_of(category.input)[event];
    if (!(code >= 0 && code < category.n_labels) || code != static_cast<int>(code)) return false;
  }
  return true;
}

// Whether the inputs that a stage conditions on let it give a number.
inline bool conditions_usable(const Stage& stage, const Events& events, Index event) {
  if (!has_valid_codes(stage, events, event)) return false;
  if (stage.routes_missing) return true;
  for (Index input = 0; input < stage.n_inputs; ++input)
    if (!is_finite(events.values_of(input)[event])) return false;
  return true;
}

// One step of SplitMix64 (Steele, Lea and Flood, 2014).
inline std::uint64_t mix(std::uint64_t state) {
  state += 0x9e3779b97f4a7c15;
  state = (state ^ state >> 30) * 0xbf58476d1ce4e5b9;
  state = (state ^ state >> 27) * 0x94d049bb133111eb;
  return state ^ state >> 31;
}

inline bool is_random(const Stage& stage) { return stage.step != 0 || stage.n_atoms > 0; }

// An event's random number in [0, 1): a hash of its keys or, without any, of the stage's inputs.
inline double draw(const Stage& stage, const Events& events, Index event) {
  std::uint64_t state = stage.salt;
  const Index row = events.key_rows ? events.key_rows[event] : event;
  for (Index key = 0; key < events.n_keys; ++key)
    state = mix(state ^ events.keys[events.key_stride * key + row]);
  if (events.n_keys == 0)
    for (Index input = 0; input <= stage.n_inputs; ++input)  // adding zero turns -0 into 0
      state = mix(state ^ bit_cast<std::uint64_t>(events.values_of(input)[event] + 0.0));
  return static_cast<double>(static_cast<std::int64_t>(state >> 11)) * 0x1p-53;
}

}  // namespace
}  // namespace pyqmap
