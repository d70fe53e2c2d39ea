// The steps for events beyond the training rows: see docs/file-format.md.
//
// Such an event is carried to the border along each target's trend, is mapped there, and is carried
// back. The two sides are numbered: 0 is the simulation, and 1 the data.
#pragma once

#include "atoms.hpp"
#include "excursions.hpp"
#include "frame.hpp"
#include "link.hpp"
#include "ranks.hpp"

namespace pyqmap {
namespace {

// Each table of a trend at one distance from its border, as `along` gives it.
class AtDistance {
 public:
  AtDistance(const Border& border, double distance) {
    const double* points = border.distances;
    for (Index count = border.n_distances; count > 1; count -= count / 2)  // without branches
      low_ += points[low_ + count / 2] <= distance ? count / 2 : 0;
    high_ = lesser(low_ + 1, border.n_distances - 1);
    share_ = low_ == high_ ? 0 : (distance - points[low_]) / (points[high_] - points[low_]);
  }

  double operator()(const double* table) const {
    return table[low_] + share_ * (table[high_] - table[low_]);
  }

 private:
  Index low_ = 0, high_;
  double share_;
};

inline Carry extended(const Carry& carry, double shift, double scale) {
  return {clamp(shift + scale * carry.shift, -kMaxMagnitude, kMaxMagnitude),
          clamp(scale * carry.scale, 1 / kMaxMagnitude, kMaxMagnitude), true};
}

inline Carries carries_of(const Stage& stage, const Excursions& beyond, Index event) {
  constexpr Carry kNone{0, 1, false};
  Carries found{{kNone, kNone}, {kNone, kNone}, {1, 1}, 0, 0, 1};
  for (Index index = 0; index < stage.n_trends; ++index) {
    const Trend& trend = stage.trends[index];
    const Border& border = beyond.plan.borders[trend.border];
    const double value = beyond.reached[beyond.events.size * border.input + event];
    if (!is_beyond(border, value) || !beyond.applies(border)) continue;
    const AtDistance at(border, ::fabs(value - border.at));
    for (int side = 0; side < 2; ++side) {
      const double shift = at(trend.shifts[side]), scale = at(trend.scales[side]);
      found.whole[side] = extended(found.whole[side], shift, scale);
      if (trend.is_passed_on) found.passed_on[side] = extended(found.passed_on[side], shift, scale);
      if (stage.n_atoms > 0)
        found.odds[side] =
            clamp(found.odds[side] * at(trend.odds[side]), 1 / kMaxMagnitude, kMaxMagnitude);
    }
    found.doubt += at(trend.doubts);
  }
  return found;
}

inline bool is_on_atom(const Stage& stage, double y) { return among_atoms(stage, y).is_on_atom(); }

// The innermost atom at each end, or infinity.
inline Bracket end_atoms(const Stage& stage) {
  return {stage.first_inner > 0 ? stage.atoms[stage.first_inner - 1].value : -kInfinity,
          stage.first_high < stage.n_atoms ? stage.atoms[stage.first_high].value : kInfinity};
}

// Whether a value belongs to the continuum, which alone follows a trend.
inline bool is_carried(const Stage& stage, double y) {
  const Bracket atoms = end_atoms(stage);
  if (is_on_atom(stage, y) || y <= atoms.lower || y >= atoms.upper) return false;
  return stage.step == 0 ? y > stage.low && y < stage.high : y >= stage.low && y <= stage.high;
}

inline double to_border(const Stage& stage, const Carry& carry, int side, double y) {
  if (!carry.moves || !is_carried(stage, y)) return y;
  double value = made_finite((y - carry.shift) / carry.scale);
  if (stage.step != 0) value = made_finite(nearest_point(stage, value));
  const Side& own = side ? stage.data : stage.sim;
  const Bracket atoms = end_atoms(stage);
  if (value <= atoms.lower) return stage.step == 0 ? own.support.lower : own.least;
  if (value >= atoms.upper) return stage.step == 0 ? own.support.upper : own.greatest;
  return value;
}

// A value that has been carried away from the borders, kept to the range of one side.
inline double within_range(const Stage& stage, int side, double value) {
  const Bracket atoms = end_atoms(stage), support = (side ? stage.data : stage.sim).support;
  return clamp(made_finite(value), lesser(greater(stage.low, atoms.lower), support.lower),
               greater(lesser(stage.high, atoms.upper), support.upper));
}

inline bool scales(const Stage& stage) { return stage.sim.scales_from < kInfinity; }

// The value that is mapped in place of `value`: nearer to the `middle` quantile if the trends are
// in doubt, and no greater than the one from which the target scales. It sets what is left over.
// Each operation here is monotone in `value`, so that no rounding can reverse two results.
inline double stand_in_for(const Stage& stage, double middle, double value, Carries& carries) {
  const double doubt = carries.doubt, last = stage.sim.scales_from, far = stage.sim.far_factor;
  double faded = value;
  if (doubt > 0 && !is_random(stage)) {
    if (scales(stage)) middle = greater(middle, 0.0);
    const double kept = 1 / (1 + doubt), lost = doubt / (1 + doubt);
    faded = made_finite(middle + kept * made_finite(value - middle));
    carries.addend = lost * made_finite(value - middle);
    carries.factor = value > 0 ? 1 / (kept + lost * (middle / value)) : 0;
  }
  if (!(faded > last)) return faded;
  const double ratio = faded / last, onset = 1 + (3 * far - 2) * (ratio - 1);
  const double growth = far < 1 ? greater(far * ratio, onset) : lesser(far * ratio, onset);
  carries.addend = made_finite(carries.addend + (faded - last));
  carries.factor = made_finite(carries.factor * made_finite(growth));
  return last;
}

// Gives a moved stand-in what was left over: as a factor if the target is positive.
inline double moved_alike(const Stage& stage, const Carries& carries, double moved) {
  const double shifted = made_finite(moved + carries.addend);
  if (!scales(stage)) return shifted;
  const bool are_positive = moved > 0 && carries.factor > 0;
  return are_positive ? made_finite(moved * carries.factor) : lesser(shifted, 0.0);
}

// The stage's target as it is passed on to later stages. One side has `inputs`, the target among
// them, and its stages read `seen`.
PYQMAP_ONE_COPY double passed_on(const Stage& stage, const Carries& carries, int side,
                                 SideInputs inputs, SideInputs seen) {
  const Carry& carry = carries.passed_on[side];
  const double own = inputs[stage.n_inputs];
  if (!stage.frame) return to_border(stage, carry, side, own);
  const Frame& frame = *stage.frame;
  if (frame.circle.period > 0 || coded_atom(frame, own) || !is_moved(frame, inputs)) return own;
  const Anchor from = anchor_of(frame, frame.centres[side], inputs);
  const Anchor to = anchor_of(frame, frame.centres[side], seen);
  const double y = into_frame(stage, from, inputs, 0.5), value = to_border(stage, carry, side, y);
  if (value == y && to.origin == from.origin && to.far == from.far) return own;
  return out_of_frame(frame, to, value);
}

inline bool is_last(const Plan& plan, const Stage& stage) {
  return stage.n_inputs + 1 == plan.n_controls + plan.n_stages;
}

// Sets batch.carries, and batch.at_border from `y`, which is in the stage's frame. It also passes
// the events' own targets on.
template <class Batch>
PYQMAP_ONE_COPY void carry_to_borders(Batch& batch, const Stage& stage, Excursions& beyond,
                                      Index first, int side, const double* y) {
  const Plan& plan = batch.plan;
  for (Index i = 0, event = first; i < batch.size; ++i, ++event) {
    const Carries& carries = batch.carries[i] = carries_of(stage, beyond, event);
    batch.at_border[i] = to_border(stage, carries.whole[side], side, y[i]);
    if (is_last(plan, stage)) continue;
    beyond.reach(stage.n_inputs, event,
                 passed_on(stage, carries, side, own_inputs(plan, beyond.events, event),
                           own_inputs(plan, beyond.seen_events(), event)));
  }
}

// Changes the shares of one side's atoms at the ends by the trends' odds.
template <class Batch, class State>
PYQMAP_ONE_COPY void tilt_shares(const Batch& batch, const Stage& stage, int side, State& state) {
  for (Index atom = 0; atom < stage.n_atoms; ++atom) {
    if (atom >= stage.first_inner && atom < stage.first_high) continue;
    double* const shares = state.shares + batch.stride * atom;
    for (Index i = 0; i < batch.size; ++i) {
      const double odds = batch.carries[i].odds[side];
      const double against = atom < stage.first_inner ? odds : 1 / odds;
      if (odds != 1) shares[i] /= shares[i] + against * (1 - shares[i]);
    }
  }
}

// Sets batch.stand_in, once both sides have been prepared.
template <class Batch>
PYQMAP_ONE_COPY void find_stand_ins(Batch& batch, const Stage& stage, const double* y) {
  const Side& side = stage.sim;
  double* const levels = batch.stand_in;  // until the stand-ins replace them
  const bool needs_middles = stage.n_trends > 0 && !is_random(stage);
  if (needs_middles)
    batch.evaluate(batch.sim, side.levels[batch.plan.tree.nodes[1].mid], InOrder{}, batch.size,
                   levels);
  for (Index i = 0; i < batch.size; ++i) {
    double middle = 0;
    if (needs_middles) {
      const double sum = batch.sim.location[i] + batch.sim.scale[i] * levels[i];
      const double place = clamp(linked(side.link, side.offset, side.factor, sum),
                                 side.place_bounds.lower, side.place_bounds.upper);
      middle = value_at(side, batch.of_event(batch.sim.weights, i), place);
    }
    batch.stand_in[i] = is_carried(stage, y[i])
                            ? stand_in_for(stage, middle, batch.at_border[i], batch.carries[i])
                            : y[i];
  }
}

// `out` holds where the stand-ins have moved. This sets it to the events' own moved values.
template <class Batch>
PYQMAP_ONE_COPY void carry_back(const Batch& batch, const Stage& stage, const Events& events,
                                Index first, const double* y, const double* stand_ins,
                                double* out) {
  for (Index i = 0; i < batch.size; ++i) {
    const Carries& carries = batch.carries[i];
    const Carry& carry = carries.whole[1];
    const bool is_direct = !carry.moves && stand_ins[i] == y[i];
    const bool is_unchanged = !is_carried(stage, y[i]) && out[i] == y[i];
    if (is_direct || is_unchanged || is_on_atom(stage, out[i])) continue;
    double value = carry.shift + carry.scale * moved_alike(stage, carries, out[i]);
    if (stage.step != 0) {
      // Undo the rounding on the way to the border. The mirrored draw then rounds so that few
      // events gain a step here that they have lost in the rule, or gain one in both.
      const double shift = carries.whole[0].shift;
      const double rounding = made_finite(shift + stage.step * ::floor(0.5 - shift / stage.step));
      value = made_finite(made_finite(value) - rounding);
      value = dithered(stage, value, 1 - draw(stage, events, first + i));
    }
    const Bracket segment = stage.segments[among_atoms(stage, out[i]).n_below];
    value = clamp(on_grid(stage, within_range(stage, 1, value)), segment.lower, segment.upper);
    Bracket limits = stage.data.limits;
    if (stand_ins[i] == stage.sim.scales_from) limits.upper = kInfinity;
    out[i] = limited(limits, value);
  }
}

// Sets what the data's side of later stages reads of the results. One whose raw value has been
// taken to its own border is taken back as far.
template <class Batch>
PYQMAP_ONE_COPY void pass_results_on(const Batch& batch, const Stage& stage, Excursions& beyond,
                                     Index first, const double* corrected) {
  if (is_last(batch.plan, stage)) return;
  const Index size = beyond.events.size, input = stage.n_inputs;
  const Index n_controls = beyond.plan.n_controls;
  for (Index event = first; event < first + batch.size; ++event) {
    const SideInputs inputs{
        {beyond.events.inputs + event, size}, {corrected + event, size}, n_controls};
    const SideInputs seen{
        {beyond.seen + event, size}, {beyond.seen_results + event, size}, n_controls};
    double value = passed_on(stage, batch.carries[event - first], 1, inputs, seen);
    const double reached = beyond.reached[size * input + event];
    const double at = beyond.seen[size * input + event];
    bool stays = at == reached;
    for (Index atom = 0; atom < stage.result_range.n_atoms; ++atom)
      stays |= value == stage.result_range.atoms[atom];
    if (!stays) {
      const bool are_positive = at > 0 && reached > 0 && value > 0;
      value = made_finite(are_positive ? value * (at / reached) : value + (at - reached));
    }
    beyond.seen_results[size * (input - n_controls) + event] = value;
  }
}

}  // namespace
}  // namespace pyqmap
