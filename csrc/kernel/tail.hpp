// Carry a search on into a tail: see docs/file-format.md.
#pragma once

#include "search.hpp"

namespace pyqmap {
namespace {

constexpr double kFurthestKnot = 1e306;

// `bracket` lies beyond the side's outermost level at this `end`, 0 for low and 1 for high. This
// walks outwards from knot to knot until it passes `sought`, narrows `bracket` to the last two, and
// returns the event's new `below`. The knots' distances grow with `stretch`, and with the distance
// of the outermost quantile from `middle`, the quantile at which the search began.
inline Index search_tail(const Stage& stage, const Side& side, int end, double middle,
                         double stretch, Sought kind, double sought, Index below,
                         Bracket& bracket) {
  // Multiplied by `sign`, every tail runs upwards.
  const Tail& tail = side.tails[end];
  const bool is_high = end == 1;
  const double sign = is_high ? 1 : -1;
  const double start = sign * (is_high ? bracket.lower : bracket.upper);
  const double bound = sign * (is_high ? side.place_bounds.upper : side.place_bounds.lower),
               room = bound - start;
  const double width = greater(start - sign * middle, tail.least_width);
  double inner = start, outer = bound;
  for (Index k = 0; k < tail.n_knots; ++k) {
    const double distance = width * greater(stretch, 0.0) * tail.knots[k];
    const double t = distance / (room + width);
    // Towards a bound, the knot is t / (1 + t) of the way there, measured from the nearer end.
    double knot;
    if (room == kInfinity)
      knot = start + distance;
    else if (t < 1)
      knot = start + room * (t / (1 + t));
    else
      knot = bound - room / (1 + t);
    knot = greater(lesser(knot, lesser(bound, kFurthestKnot)), inner);
    const bool is_above = (kind == kPlace ? sign * knot : stage.alphas[below + end]) <= sought;
    const bool is_beyond_knot = is_high ? is_above : !is_above;
    if (!is_beyond_knot) {
      outer = knot;
      break;
    }
    inner = knot;
    below += is_high ? 1 : -1;
  }
  bracket = is_high ? Bracket{inner, outer} : Bracket{-outer, -inner};
  return below;
}

}  // namespace
}  // namespace pyqmap
