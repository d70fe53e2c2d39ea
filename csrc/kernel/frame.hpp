// The steps into the frame in which a stage works, and back: see docs/file-format.md.
//
// In a frame, a target is (y - origin) / span. The origin is an input, or the centre of a periodic
// target, or their sum. The span is 1, or the distance from there to the target's far end.
#pragma once

#include "circle.hpp"
#include "rule.hpp"

namespace pyqmap {
namespace {

// One event's inputs, as one side reads them.
struct SideInputs {
  Strided controls, targets;
  Index n_controls;
  double operator[](Index input) const {
    return input < n_controls ? controls[input] : targets[input - n_controls];
  }
};

inline SideInputs own_inputs(const Plan& plan, const Events& events, Index event) {
  return {{events.inputs + event, events.size},
          {events.values_of(plan.n_controls) + event, events.size},
          plan.n_controls};
}

inline double made_finite(double value) { return clamp(value, -DBL_MAX, DBL_MAX); }

inline bool are_equal(const Frame& frame, double value, double other) {
  return ::fabs(value - other) <= frame.tolerance * ::fabs(other);
}

inline double along(const Line& line, double x) {
  if (x <= line.points[0]) return line.values[0];
  Index low = 0, high = line.n_points - 1;
  if (x >= line.points[high]) return line.values[high];
  while (high - low > 1) {
    const Index middle = (low + high) / 2;
    (line.points[middle] <= x ? low : high) = middle;
  }
  const double share = (x - line.points[low]) / (line.points[high] - line.points[low]);
  return line.values[low] + share * (line.values[high] - line.values[low]);
}

// Where one event's frame lies.
struct Anchor {
  double origin = 0, far = 0, span = 1;
};

inline Anchor anchor_of(const Frame& frame, const Centre& centre, SideInputs inputs) {
  Anchor anchor;
  if (frame.subtracted >= 0) {
    const double value = inputs[frame.subtracted];
    anchor.origin = is_sentinel(frame, frame.subtracted, value) ? frame.stand_in : value;
  }
  if (frame.circle.period > 0) {
    double direction = centre.offset;
    for (Index index = 0; index < centre.n_lines; ++index)
      direction += along(centre.lines[index], inputs[centre.lines[index].input]);
    anchor.origin = made_finite(anchor.origin + direction);
  }
  if (frame.is_fraction) {
    anchor.far = frame.far_input >= 0 ? inputs[frame.far_input] : frame.far;
    anchor.span = clamp(frame.sign * (anchor.far - anchor.origin), 0, DBL_MAX);
  }
  return anchor;
}

// The atom that `y` is on, if that has a code.
inline const CodedAtom* coded_atom(const Frame& frame, double y) {
  for (Index index = 0; index < frame.n_coded; ++index)
    if (y == frame.coded[index].value || y == frame.coded[index].as_float32)
      return &frame.coded[index];
  return nullptr;
}

inline bool keeps(const Frame& frame, Order order, double y, double other) {
  return order.sign * (y - other) >= 0 || are_equal(frame, y, other) ||
         is_sentinel(frame, order.input, other);
}

// Whether a map corrects a value that is on no coded atom.
inline bool is_moved(const Frame& frame, SideInputs inputs) {
  const double y = inputs[frame.own_input];
  if (y < frame.low || y > frame.high || is_sentinel(frame, frame.own_input, y)) return false;
  for (Index index = 0; index < frame.n_orders; ++index)
    if (!keeps(frame, frame.orders[index], y, inputs[frame.orders[index].input])) return false;
  return true;
}

inline double into_frame(const Stage& stage, Anchor anchor, SideInputs inputs, double draw) {
  const Frame& frame = *stage.frame;
  const double y = inputs[frame.own_input];
  if (!frame.transforms) return y;
  if (const CodedAtom* atom = coded_atom(frame, y)) return atom->code;
  if (frame.is_fraction && are_equal(frame, y, anchor.far)) return frame.sign;
  if (frame.has_equality && are_equal(frame, y, anchor.origin)) return 0;
  double value = made_finite(dithered(frame, y, draw) - anchor.origin);
  if (const double period = frame.circle.period; period > 0)
    value = wrapped({-period / 2, period}, value);
  value = made_finite(value / anchor.span);
  return is_moved(frame, inputs) ? clamp(value, stage.low, stage.high) : value;
}

// The same point of a periodic target, on its grid, in the interval that starts at `seam`.
inline double on_circle(const Frame& frame, double seam, double value) {
  const double period = frame.circle.period;
  if (frame.step != 0)
    value = nearest_point(frame, wrapped({seam - frame.step / 2, period}, value));
  return wrapped({seam, period}, made_finite(value));
}

// The value of the target that is `moved` in the frame.
inline double out_of_frame(const Frame& frame, Anchor anchor, double moved) {
  if (!frame.transforms) return moved;
  const double sign = frame.sign;
  double value = made_finite(anchor.origin + moved * anchor.span);
  if (frame.is_fraction && moved == sign) value = anchor.far;
  if (frame.circle.period > 0) return on_circle(frame, frame.circle.seam, value);
  if (frame.step != 0) {
    if (sign != 0 && moved != 0)  // only a difference of 0 is rounded onto the origin
      value = sign *
              greater(sign * value, sign * anchor.origin + 0.501 * step_at(frame, anchor.origin));
    value = made_finite(nearest_point(frame, value));
  }
  return clamp(value, frame.low, frame.high);
}

// The first value that the target can take from `limit` on, in the direction of `sign`.
inline double first_from(const Frame& frame, double limit, double sign) {
  if (frame.step == 0) return limit;
  double point = nearest_point(frame, limit);
  if (are_equal(frame, point, limit)) return limit;
  if (sign * (point - limit) < 0)
    point = nearest_point(frame, point + sign * step_at(frame, point));
  return made_finite(point);
}

// The result of an event whose value in the frame the stage has taken from `value` to `moved`.
inline double result_of(const Frame& frame, SideInputs sim, SideInputs data, double value,
                        double moved) {
  const double y = sim[frame.own_input];
  const Anchor from = anchor_of(frame, frame.centres[0], sim);
  const Anchor to = anchor_of(frame, frame.centres[1], data);
  double result = y;
  if (coded_atom(frame, y) || is_moved(frame, sim)) {
    if (moved != value || to.origin != from.origin || to.far != from.far)
      result = out_of_frame(frame, to, moved);
    result = clamp(result, frame.limits.lower, frame.limits.upper);
    for (Index index = 0; index < frame.n_coded; ++index)
      if (moved == frame.coded[index].code) result = frame.coded[index].value;
  }
  if (is_sentinel(frame, frame.own_input, result)) return result;
  const bool was_sentinel = is_sentinel(frame, frame.own_input, y);
  for (Index index = 0; index < frame.n_orders; ++index) {
    const Order order = frame.orders[index];
    const double limit = data[order.input];
    if (order.sign * (result - limit) < 0 && !is_sentinel(frame, order.input, limit) &&
        (was_sentinel || keeps(frame, order, y, sim[order.input])))
      result = first_from(frame, limit, order.sign);
  }
  return result;
}

// Turns one event's quantiles in the frame into the target's. Those of a periodic target stay in
// increasing order, around a centre that lies in the side's interval.
inline void quantiles_out_of_frame(const Frame& frame, const Centre& centre, SideInputs inputs,
                                   double* quantiles, Index count) {
  Anchor anchor = anchor_of(frame, centre, inputs);
  if (frame.circle.period > 0)
    anchor.origin = wrapped({centre.start, frame.circle.period}, anchor.origin);
  for (Index level = 0; level < count; ++level) {
    double value = quantiles[level];
    if (frame.transforms)
      value = clamp(made_finite(anchor.origin + value * anchor.span), frame.low, frame.high);
    for (Index index = 0; index < frame.n_orders; ++index) {
      const Order order = frame.orders[index];
      const double limit = inputs[order.input];
      if (order.sign * (value - limit) < 0 && !is_sentinel(frame, order.input, limit))
        value = limit;
    }
    quantiles[level] = value;
  }
}

// After the last stage, takes each periodic target's results into the data's interval.
inline void into_data_intervals(const Plan& plan, Index size, double* corrected) {
  for (Index index = 0; index < plan.n_stages; ++index) {
    const Frame* frame = plan.stages[index].frame;
    if (!frame || frame->circle.period == 0) continue;
    const double start = frame->centres[1].start;
    if (start == frame->circle.seam) continue;
    for (double* result = corrected + size * index; result < corrected + size * (index + 1);
         ++result)
      if (is_finite(*result) && !is_sentinel(*frame, frame->own_input, *result))
        *result = on_circle(*frame, start, *result);
  }
}

}  // namespace
}  // namespace pyqmap
