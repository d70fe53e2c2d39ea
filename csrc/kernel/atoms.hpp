// The matching rule for a target with atoms: see docs/method.md.
#pragma once

#include "rule.hpp"

namespace pyqmap {
namespace {

// Where a value lies among the atoms.
struct Among {
  Index n_below;
  bool is_on;  // the next atom
};

inline Among among_atoms(const Stage& stage, double y) {
  Among among{0, false};
  for (Index atom = 0; atom < stage.n_atoms; ++atom) {
    among.is_on |= (y == stage.atoms[atom].value) | (y == stage.atoms[atom].as_float32);
    among.n_below += !among.is_on & (y > stage.atoms[atom].value);
  }
  return among;
}

// An event's value in the continuum: dithered, but not across an inner atom.
inline double spread_value(const Stage& stage, double y, double draw) {
  double value = dithered(stage, y, draw);
  if (!stage.atoms_between_cells) return value;
  const Among among = among_atoms(stage, y);
  for (Index atom = stage.first_inner; atom < stage.first_high; ++atom) {
    if (atom < among.n_below + among.is_on) value = greater(value, stage.atoms[atom].crossing);
    if (atom >= among.n_below) value = lesser(value, stage.atoms[atom].crossing);
  }
  return value;
}

// With one atom, at the high end, levels are counted from the top.
inline bool is_mirrored(const Stage& stage) { return stage.n_atoms == 1 && stage.first_high == 0; }

// The continuum lies above every low atom and below every high one, whatever the dither.
inline double beside_atoms(const Stage& stage, Among among, double continuum) {
  if (among.n_below < stage.first_inner) return 0;
  return among.n_below + among.is_on > stage.first_high ? 1 : continuum;
}

// The probabilities of the first `count` atoms together, of the next one, and of no atom at all.
struct Masses {
  double below, next, continuum;
};

inline Masses masses(const Stage& stage, Strided shares, Index count) {
  Masses found{0, 0, 1};
  for (Index atom = 0; atom < stage.n_atoms; ++atom) {
    const double mass = found.continuum * shares[atom];
    found.below += atom < count ? mass : 0;
    found.next = atom == count ? mass : found.next;
    found.continuum *= 1 - shares[atom];
  }
  return found;
}

inline double mixture_cdf(const Stage& stage, double y, double continuum, Strided shares) {
  const Among among = among_atoms(stage, y);
  const Index count = among.n_below + among.is_on;
  if (count == stage.n_atoms && count > stage.first_high) return 1;
  const Masses mass = masses(stage, shares, count);
  return lesser(mass.below + mass.continuum * beside_atoms(stage, among, continuum), 1.0);
}

// An event's level in the simulation's mixture.
struct Level {
  double u;
  bool at_far_end;  // of the continuum, with no atom beyond
};

inline Level level_in_sim(const Stage& stage, double y, double draw, double continuum,
                          Strided shares) {
  Among among = among_atoms(stage, y);
  continuum = beside_atoms(stage, among, continuum);
  if (is_mirrored(stage)) continuum = 1 - continuum, among.n_below = !among.is_on;
  const Masses mass = masses(stage, shares, among.n_below);
  const double within = mass.continuum * continuum, u = mass.below + within;
  return {among.is_on ? lesser(u + draw * mass.next, (mass.below + mass.next) + within) : u,
          continuum == 1 && among.n_below == stage.n_atoms};
}

// Where an event moves to: a level of the data's continuum, which has `atom` atoms below it, or
// with a level of -1 onto that atom.
struct Goal {
  double level;
  Index atom;
};

// `continuum_at` holds the distribution function of the data's continuum at each inner atom.
inline Goal goal_in_data(const Stage& stage, Level level, Strided shares, Strided continuum_at) {
  const bool mirrored = is_mirrored(stage);
  const Index first_inner = mirrored ? 1 : stage.first_inner;
  const Index first_high = mirrored ? 1 : stage.first_high;
  const double of_continuum = masses(stage, shares, 0).continuum;
  double below = 0, rest = 1;
  Index atom = 0, last_filled = -1;
  for (; atom < stage.n_atoms; ++atom) {
    const double at = atom < first_inner ? 0 : atom < first_high ? continuum_at[atom] : 1;
    const double start = below + of_continuum * at, mass = rest * shares[atom];
    if (level.u < start) break;
    if (level.u < start + mass) return {-1, atom};
    if (mass > 0) last_filled = atom;
    below += mass;
    rest *= 1 - shares[atom];
  }
  if (of_continuum == 0 || last_filled >= first_high) return {-1, greater(last_filled, Index{0})};
  const double found = level.at_far_end ? 1 : lesser((level.u - below) / of_continuum, 1.0);
  return {mirrored ? 1 - found : found, lesser(atom, first_high)};
}

// The range of an event's excess beyond an end: it has none if an atom lies as far out.
inline Bracket kept_excess(const Stage& stage, Among among) {
  return {among.n_below + among.is_on > 0 ? 0 : -kInfinity,
          among.n_below < stage.n_atoms ? 0 : kInfinity};
}

// How far `place` lies beyond level 0 or 1 at an open end.
inline double excess(const Stage& stage, double place, Bracket sim) {
  const Bracket knots = closed(stage, sim);
  if (sim.lower == -kInfinity) return lesser(place - knots.lower, 0.0);
  if (sim.upper == kInfinity) return greater(place - knots.upper, 0.0);
  return 0;
}

// `data` and `below` belong to the search for `goal`.
inline double atom_result(const Stage& stage, Start start, Bracket sim, Goal goal, Found data,
                          Index below) {
  const auto [y, value, place] = start;
  const Among among = among_atoms(stage, y);
  const bool is_beyond = (among.n_below == 0 && stage.first_inner > 0) ||
                         (among.n_below == stage.n_atoms && stage.first_high < stage.n_atoms);
  if (!among.is_on && (is_beyond || y < stage.low || y > stage.high)) return y;
  if (goal.level < 0) return stage.atoms[goal.atom].value;
  const Bracket knots = closed(stage, data.bracket), segment = stage.segments[goal.atom];
  const double moved = interpolate(goal.level, stage.alphas[below], stage.alphas[below + 1],
                                   knots.lower, knots.upper, 1 / bend_of(stage.data, below));
  const Bracket kept = kept_excess(stage, among);
  const double beyond = clamp(excess(stage, place, sim), kept.lower, kept.upper);
  const double shifted = clamp(moved + beyond, -DBL_MAX, DBL_MAX);
  const double result = moved_value(stage, data.weights, value, shifted, kept);
  return clamp(on_grid(stage, result), segment.lower, segment.upper);
}

}  // namespace
}  // namespace pyqmap
