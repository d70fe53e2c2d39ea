// Carry a search on into a tail: see docs/method.md.
#pragma once

#include "common.hpp"

namespace pyqmap {
namespace {

constexpr double kFurthestKnot = 1e306;

// What a search looks for: a value among the quantiles, or a level among the alphas.
enum Sought { kValue, kLevel };

// `bracket` lies beyond the side's outermost level at this `end`, and is narrowed to two knots.
// `middle` is the quantile at which the search began. Returns the event's new `below`.
inline Index search_tail(const Stage& stage, const Side& side, int end, double middle,
                         double stretch, Sought kind, double sought, Index below,
                         Bracket& bracket) {
  // Multiplied by `sign`, every tail runs upwards.
  const Tail& tail = side.tails[end];
  const double sign = end ? 1 : -1;
  const double start = sign * (end ? bracket.lower : bracket.upper);
  const double bound = sign * (end ? side.high : side.low), room = bound - start;
  const double width = greater(start - sign * middle, tail.least_width);
  double inner = start, outer = bound;
  for (Index k = 0; k < tail.n_knots; ++k, below += 2 * end - 1) {
    const double distance = width * greater(stretch, 0.0) * tail.knots[k];
    const double t = distance / (room + width);
    double knot = room == kInfinity ? start + distance
                  : t < 1           ? start + room * (t / (1 + t))
                                    : bound - room / (1 + t);
    knot = greater(lesser(knot, lesser(bound, kFurthestKnot)), inner);
    const bool is_above = (kind == kValue ? sign * knot : stage.alphas[below + end]) <= sought;
    if (is_above != (end == 1)) {
      outer = knot;
      break;
    }
    inner = knot;
  }
  bracket = end ? Bracket{inner, outer} : Bracket{-outer, -inner};
  return below;
}

}  // namespace
}  // namespace pyqmap
