// The matching rule for a target with atoms, for one event: see docs/file-format.md.
//
// A side is a mixture of its atoms and a continuum. The simulation's mixture gives an event the
// value u of its distribution function (`drawn_cdf`). The data's mixture reaches u either on an
// atom or at some alpha of its continuum (`goal_in_data`), and that gives the result
// (`atom_result`).
#pragma once

#include "rule.hpp"

namespace pyqmap {
namespace {

// How many atoms lie below a value, and how many at or below it.
struct AmongAtoms {
  Index n_below, n_up_to;
  bool is_on_atom() const { return n_up_to > n_below; }
};

// A value is also on an atom if it is that atom rounded to float32.
inline AmongAtoms among_atoms(const Stage& stage, double y) {
  Index n_below = 0, n_on = 0;
  for (Index index = 0; index < stage.n_atoms;
       ++index) {  // without branches, which would mispredict
    const Atom& atom = stage.atoms[index];
    n_on |= Index{y == atom.value} | Index{y == atom.as_float32};
    n_below += Index{y > atom.value} & ~n_on;
  }
  return {n_below, n_below + n_on};
}

// An event's value in the continuum: dithered, but not across an inner atom.
inline double continuum_value(const Stage& stage, double y, double draw) {
  double value = dithered(stage, y, draw);
  if (!stage.atoms_between_cells) return value;
  const AmongAtoms among = among_atoms(stage, y);
  for (Index atom = stage.first_inner; atom < stage.first_high; ++atom) {
    if (atom < among.n_up_to) value = greater(value, stage.atoms[atom].crossing);
    if (atom >= among.n_below) value = lesser(value, stage.atoms[atom].crossing);
  }
  return value;
}

// With one atom, at the high end, probabilities are counted from the top.
inline bool is_mirrored(const Stage& stage) { return stage.n_atoms == 1 && stage.first_high == 0; }

// The continuum's distribution function: `alpha`, but 0 up to the last low atom and 1 from the
// first high one, wherever the dither has put the event.
inline double alpha_beside_atoms(const Stage& stage, AmongAtoms among, double alpha) {
  if (among.n_below < stage.first_inner) return 0;
  return among.n_up_to > stage.first_high ? 1 : alpha;
}

// The probabilities of the first `count` atoms together, of the next one, and of no atom at all.
struct Masses {
  double below, next, continuum;
};

// An atom's share is its probability among the events that are on no earlier atom.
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

// The probability of a value at or below `y`, where the continuum's distribution function is
// `alpha`.
inline double mixture_cdf(const Stage& stage, double y, double alpha, Strided shares) {
  const AmongAtoms among = among_atoms(stage, y);
  if (among.n_up_to == stage.n_atoms && among.n_up_to > stage.first_high) return 1;
  const Masses mass = masses(stage, shares, among.n_up_to);
  return lesser(mass.below + mass.continuum * alpha_beside_atoms(stage, among, alpha), 1.0);
}

struct DrawnCdf {
  double u;
  bool at_far_end;  // whether the event is at the end of the continuum, with no atom beyond
};

// The same for the simulation, but an event on an atom takes only the fraction `draw` of its mass.
inline DrawnCdf drawn_cdf(const Stage& stage, AmongAtoms among, double draw, double alpha,
                          Strided shares) {
  alpha = alpha_beside_atoms(stage, among, alpha);
  Index n_before = among.n_below;
  if (is_mirrored(stage)) {
    alpha = 1 - alpha;
    n_before = among.is_on_atom() ? 0 : 1;
  }
  const Masses mass = masses(stage, shares, n_before);
  const double of_continuum = mass.continuum * alpha;
  double u = mass.below + of_continuum;
  if (among.is_on_atom()) u = lesser(u + draw * mass.next, (mass.below + mass.next) + of_continuum);
  return {u, alpha == 1 && n_before == stage.n_atoms};
}

// Where an event moves to: the data's quantile at `alpha`, which has `atom` atoms below it. With an
// alpha of kOntoAtom, it moves onto the atom of that index.
constexpr double kOntoAtom = -1;
struct Goal {
  double alpha;
  Index atom;
  bool is_atom() const { return alpha < 0; }
};

// Inverts the data's mixture at `in_sim.u`. `alpha_at_atom` holds the distribution function of its
// continuum at each inner atom.
inline Goal goal_in_data(const Stage& stage, DrawnCdf in_sim, Strided shares,
                         Strided alpha_at_atom) {
  const bool mirrored = is_mirrored(stage);
  const Index first_inner = mirrored ? 1 : stage.first_inner;
  const Index first_high = mirrored ? 1 : stage.first_high;
  const double of_continuum = masses(stage, shares, 0).continuum;
  double below = 0, rest = 1;  // the probabilities of the atoms so far, and of anything else
  Index atom = 0, last_with_mass = -1;
  for (; atom < stage.n_atoms; ++atom) {
    const double alpha = atom < first_inner ? 0 : atom < first_high ? alpha_at_atom[atom] : 1;
    const double start = below + of_continuum * alpha, mass = rest * shares[atom];
    if (in_sim.u < start) break;
    if (in_sim.u < start + mass) return {kOntoAtom, atom};
    if (mass > 0) last_with_mass = atom;
    below += mass;
    rest *= 1 - shares[atom];
  }
  if (of_continuum == 0 || last_with_mass >= first_high)
    return {kOntoAtom, greater(last_with_mass, Index{0})};
  const double alpha = in_sim.at_far_end ? 1 : lesser((in_sim.u - below) / of_continuum, 1.0);
  return {mirrored ? 1 - alpha : alpha, lesser(atom, first_high)};
}

// How far `place` lies beyond the alpha 0 or 1, if its bracket in the simulation is open.
inline double excess_of(const Stage& stage, double place, Bracket sim) {
  const Bracket knots = closed(stage, sim);
  if (sim.lower == -kInfinity) return lesser(place - knots.lower, 0.0);
  if (sim.upper == kInfinity) return greater(place - knots.upper, 0.0);
  return 0;
}

// The range of such an excess that an event keeps. It keeps none towards an atom, or on one.
inline Bracket kept_excess(const Stage& stage, AmongAtoms among) {
  return {among.n_up_to > 0 ? 0 : -kInfinity, among.n_below < stage.n_atoms ? 0 : kInfinity};
}

// A simulated event: its target, that value dithered if there is a step, its place, and the
// simulation's quantiles around that place.
struct InSim {
  double y, value, place;
  Bracket bracket;
  AmongAtoms among;
};

// `data` and `below` come from the search for the goal's alpha. A value beyond the bounds, or
// beyond the outermost atom at an end, comes back unchanged.
inline double atom_result(const Stage& stage, const InSim& sim, Goal goal, Bracket data,
                          Strided data_weights, Index below) {
  const AmongAtoms among = sim.among;
  const bool is_beyond_atoms = (among.n_below == 0 && stage.first_inner > 0) ||
                               (among.n_below == stage.n_atoms && stage.first_high < stage.n_atoms);
  if (!among.is_on_atom() && (is_beyond_atoms || sim.y < stage.low || sim.y > stage.high))
    return sim.y;
  if (goal.is_atom()) return stage.atoms[goal.atom].value;
  const Bracket knots = closed(stage, data), segment = stage.segments[goal.atom];
  const double moved = interpolate(goal.alpha, stage.alphas[below], stage.alphas[below + 1],
                                   knots.lower, knots.upper, 1 / bend_of(stage.data, below));
  const Bracket kept = kept_excess(stage, among);
  const double excess = clamp(excess_of(stage, sim.place, sim.bracket), kept.lower, kept.upper);
  const double place = clamp(moved + excess, -DBL_MAX, DBL_MAX);
  double result = place;
  Index segment_of_warp;
  to_results<double>(stage, data_weights, &sim.value, &result, 1, &segment_of_warp, kept);
  return limited(stage.data.limits, clamp(on_grid(stage, result), segment.lower, segment.upper));
}

}  // namespace
}  // namespace pyqmap
