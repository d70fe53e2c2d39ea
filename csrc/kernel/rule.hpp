// The matching rule for one event, once a search has found its place: see docs/method.md.
//
// A `Bracket` holds the quantiles on either side of the event. Past the outermost one stands the
// side's bound.
#pragma once

#include "grid.hpp"
#include "warp.hpp"

namespace pyqmap {
namespace {

// An event's own value of the target, that value dithered if there is a step, and its place.
struct Start {
  double y, value, place;
};

// What one side knows of an event after a search.
struct Found {
  Bracket bracket;
  Strided weights;  // of the warp's tables
};

// That of the side's distribution function, above `below` levels.
inline double bend_of(const Side& side, Index below) {
  return below == 1 ? side.bends[0] : below == side.last_level ? side.bends[1] : 1;
}

inline double linear(double y, Bracket sim, Bracket data, double bend = 1) {
  if (sim.lower == -kInfinity) return greater(data.upper + (y - sim.upper), -DBL_MAX);
  if (sim.upper == kInfinity) return lesser(data.lower + (y - sim.lower), DBL_MAX);
  return interpolate(y, sim.lower, sim.upper, data.lower, data.upper, bend);
}

// `below` counts the levels at or below the event.
inline double nearest_level(double y, Bracket sim, Bracket data, Index below, Index n_levels) {
  if (below == 0) return data.upper;
  if (below == n_levels) return data.lower;
  return y - sim.lower <= sim.upper - y ? data.lower : data.upper;
}

// The bracket with levels 0 and 1 in place of an open end.
inline Bracket closed(const Stage& stage, Bracket bracket) {
  return {bracket.lower == -kInfinity ? bracket.upper - stage.margins[0] : bracket.lower,
          bracket.upper == kInfinity ? bracket.lower + stage.margins[1] : bracket.upper};
}

inline double continuum_cdf(const Stage& stage, const Side& side, double y, Bracket bracket,
                            Index below) {
  const Bracket knots = closed(stage, bracket);
  if (y < knots.lower) return 0;
  return interpolate(y, knots.lower, knots.upper, stage.alphas[below], stage.alphas[below + 1],
                     bend_of(side, below));
}

inline Bracket in_values(const Side& side, Found found) {
  return {value_at(side, found.weights, found.bracket.lower),
          value_at(side, found.weights, found.bracket.upper)};
}

// The result of a stage without atoms.
inline double plain_result(const Plan& plan, const Stage& stage, Start start, Found sim, Found data,
                           Index below, bool nearest) {
  const auto [y, value, place] = start;
  if (y < stage.low || y > stage.high) return y;
  if (nearest)
    return nearest_level(value, in_values(stage.sim, sim), in_values(stage.data, data), below,
                         plan.n_levels);
  if (value <= stage.sim.support.lower || value >= stage.sim.support.upper)
    return on_grid(stage, value);
  const double bend = stage.step == 0 ? 1 : bend_of(stage.sim, below) / bend_of(stage.data, below);
  const double moved = linear(place, sim.bracket, data.bracket, bend);
  return on_grid(stage, moved_value(stage, data.weights, value, moved));
}

// Whether the inputs that a stage conditions on let it give a number.
inline bool conditions_usable(const Stage& stage, const Events& events, Index event) {
  bool usable = true;
  if (!stage.routes_missing)
    for (Index input = 0; input < stage.n_inputs; ++input)
      usable &= is_finite(events.inputs[events.size * input + event]);
  return usable;
}

// One step of SplitMix64 (Steele, Lea and Flood, 2014).
inline std::uint64_t mix(std::uint64_t state) {
  state += 0x9e3779b97f4a7c15;
  state = (state ^ state >> 30) * 0xbf58476d1ce4e5b9;
  state = (state ^ state >> 27) * 0x94d049bb133111eb;
  return state ^ state >> 31;
}

inline bool is_random(const Stage& stage) { return stage.step != 0 || stage.n_atoms > 0; }

// An event's random number in [0, 1), or one half if the stage needs none.
inline double draw(const Stage& stage, const Events& events, Index event) {
  if (!is_random(stage)) return 0.5;
  std::uint64_t state = stage.salt;
  for (Index part = 0; part < events.n_keys; ++part)
    state = mix(state ^ events.keys[events.size * part + event]);
  if (events.n_keys == 0)
    for (Index input = 0; input <= stage.n_inputs; ++input)  // adding zero turns -0 into 0
      state =
          mix(state ^ bit_cast<std::uint64_t>(events.inputs[events.size * input + event] + 0.0));
  return static_cast<double>(static_cast<std::int64_t>(state >> 11)) * 0x1p-53;
}

}  // namespace
}  // namespace pyqmap
