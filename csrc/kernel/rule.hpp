// The matching rule for one event, once a search has found its place: see docs/method.md.
#pragma once

#include "common.hpp"

namespace pyqmap {
namespace {

// The quantiles on either side of an event. Past the outermost level stands the side's bound.
struct Bracket {
  double lower, upper;
};

// For x0 <= x. It never decreases in x, and an interval of no width gives y1.
inline double interpolate(double x, double x0, double x1, double y0, double y1) {
  return x < x1 ? lesser(y0 + (x - x0) / (x1 - x0) * (y1 - y0), y1) : y1;
}

inline double linear(double y, Bracket sim, Bracket data) {
  if (sim.lower == -kInfinity) return greater(data.upper + (y - sim.upper), -DBL_MAX);
  if (sim.upper == kInfinity) return lesser(data.lower + (y - sim.lower), DBL_MAX);
  return interpolate(y, sim.lower, sim.upper, data.lower, data.upper);
}

// `below` counts the levels at or below the event.
inline double nearest_level(double y, Bracket sim, Bracket data, Index below, Index n_levels) {
  if (below == 0) return data.upper;
  if (below == n_levels) return data.lower;
  return y - sim.lower <= sim.upper - y ? data.lower : data.upper;
}

// The bracket with levels 0 and 1 in place of an open end.
inline Bracket closed(const Stage& stage, Bracket bracket) {
  return {bracket.lower == -kInfinity ? bracket.upper - stage.tail_low : bracket.lower,
          bracket.upper == kInfinity ? bracket.lower + stage.tail_high : bracket.upper};
}

inline double continuum_cdf(const Plan& plan, const Stage& stage, double y, Bracket bracket,
                            Index below) {
  const Bracket knots = closed(stage, bracket);
  if (y < knots.lower) return 0;
  return interpolate(y, knots.lower, knots.upper, plan.alphas[below], plan.alphas[below + 1]);
}

inline bool has_atom(const Stage& stage) { return stage.atom == stage.atom; }

inline bool on_atom(const Stage& stage, double y) {
  return y == stage.atom || y == stage.atom_float32;
}

inline bool beyond_atom(const Stage& stage, double y) {
  return stage.atom_is_high ? y > stage.atom : y < stage.atom;
}

inline double with_atom_cdf(const Stage& stage, double y, double continuum, double share) {
  if (on_atom(stage, y)) return stage.atom_is_high ? 1 : share;
  if (beyond_atom(stage, y)) return stage.atom_is_high ? 1 : 0;
  return stage.atom_is_high ? (1 - share) * continuum : share + (1 - share) * continuum;
}

// The level in the data's continuum that an event moves to, or -1 if it moves to the atom.
inline double level_in_data(const Stage& stage, double y, double draw, double continuum,
                            double sim_share, double data_share) {
  const double from_atom = stage.atom_is_high ? 1 - continuum : continuum;
  const double u = on_atom(stage, y) ? draw * sim_share : sim_share + (1 - sim_share) * from_atom;
  if (u < data_share || data_share == 1) return -1;
  const bool at_far_end = from_atom == 1 && !on_atom(stage, y);
  const double level = at_far_end ? 1 : lesser((u - data_share) / (1 - data_share), 1.0);
  return stage.atom_is_high ? 1 - level : level;
}

// How far `value` lies beyond level 0 or 1 at an open end.
inline double excess(const Stage& stage, double value, Bracket sim) {
  const Bracket knots = closed(stage, sim);
  if (sim.lower == -kInfinity) return lesser(value - knots.lower, 0.0);
  if (sim.upper == kInfinity) return greater(value - knots.upper, 0.0);
  return 0;
}

inline double on_grid(const Stage& stage, double value) {
  if (stage.step == 0) return value;
  const double k = ::floor((value - stage.origin) / stage.step + 0.5);
  return clamp(stage.origin + k * stage.numerator / stage.denominator, stage.data.least,
               stage.data.greatest);
}

// The result of a stage without an atom. `value` is `y`, dithered if there is a step.
inline double plain_result(const Plan& plan, const Stage& stage, double y, double value,
                           Bracket sim, Bracket data, Index below, bool nearest) {
  if (y < stage.low || y > stage.high) return y;
  if (nearest) return nearest_level(value, sim, data, below, plan.n_levels);
  const bool at_bound = value <= stage.sim.low || value >= stage.sim.high;
  return on_grid(stage, at_bound ? value : linear(value, sim, data));
}

// The result of a stage with an atom. `data` and `below` belong to the search for `level`.
inline double atom_result(const Plan& plan, const Stage& stage, double y, double value,
                          Bracket sim, double level, Bracket data, Index below) {
  if (!on_atom(stage, y) && (y < stage.low || y > stage.high || beyond_atom(stage, y))) return y;
  if (level < 0) return stage.atom;
  const Bracket knots = closed(stage, data);
  const double moved =
      interpolate(level, plan.alphas[below], plan.alphas[below + 1], knots.lower, knots.upper);
  return on_grid(stage, clamp(moved + excess(stage, value, sim), -DBL_MAX, DBL_MAX));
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

// An event's random number in [0, 1), or one half if the stage needs none.
inline double draw(const Stage& stage, const Events& events, Index event) {
  if (stage.step == 0 && !has_atom(stage)) return 0.5;
  std::uint64_t state = stage.salt;
  for (Index part = 0; part < events.n_keys; ++part)
    state = mix(state ^ events.keys[events.size * part + event]);
  if (events.n_keys == 0)
    for (Index input = 0; input <= stage.n_inputs; ++input)  // adding zero turns -0 into 0
      state = mix(state ^ bit_cast<std::uint64_t>(events.inputs[events.size * input + event] + 0.0));
  return static_cast<double>(static_cast<std::int64_t>(state >> 11)) * 0x1p-53;
}

inline double dithered(const Stage& stage, double y, double draw) {
  return y + (draw - 0.5) * stage.step;
}

}  // namespace
}  // namespace pyqmap
