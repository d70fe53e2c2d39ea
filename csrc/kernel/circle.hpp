// Periodic inputs, which are taken into their intervals before any stage reads them.
#pragma once

#include "common.hpp"

namespace pyqmap {
namespace {

// The same point within the circle's interval. A value inside it, or not finite, is unchanged.
inline double wrapped(Circle circle, double value) {
  const double end = circle.seam + circle.period;
  if ((value >= circle.seam && value < end) || !is_finite(value)) return value;
  double rest = value - circle.seam;
  if (::fabs(rest) >= circle.period) rest = ::fmod(rest, circle.period);
  if (rest < 0) rest += circle.period;
  const double moved = circle.seam + rest;
  return moved < end ? moved : circle.seam;  // rounding can reach the end
}

inline bool is_sentinel(const Frame& frame, Index input, double value) {
  for (Index index = 0; index < frame.n_sentinels; ++index) {
    const Sentinel& own = frame.sentinels[index];
    if (own.input == input && (value == own.value || value == own.as_float32)) return true;
  }
  return false;
}

// Whether any of the `count` events from `first` on has a periodic input outside its interval.
inline bool needs_wrapping(const Plan& plan, const Events& events, Index first, Index count) {
  if (!plan.circles) return false;
  Index n_outside = 0;
  for (Index input = 0; input < plan.n_controls + plan.n_stages; ++input) {
    const Circle circle = plan.circles[input];
    if (circle.period == 0) continue;
    const double* values = events.values_of(input) + first;
    const double end = circle.seam + circle.period;
    for (Index event = 0; event < count; ++event)
      n_outside += values[event] < circle.seam || values[event] >= end ? 1 : 0;
  }
  return n_outside > 0;
}

// The `count` events from `first` on, with their inputs copied to `room` and wrapped. A target's
// sentinels stay as they are.
inline Events wrapped_events(const Plan& plan, const Events& events, Index first, Index count,
                             double* room) {
  for (Index input = 0; input < plan.n_controls + plan.n_stages; ++input) {
    const Circle circle = plan.circles[input];
    const double* values = events.values_of(input) + first;
    const Frame* frame =
        input < plan.n_controls ? nullptr : plan.stages[input - plan.n_controls].frame;
    for (Index event = 0; event < count; ++event) {
      const double value = values[event];
      const bool stays = circle.period == 0 || (frame && is_sentinel(*frame, input, value));
      room[count * input + event] = stays ? value : wrapped(circle, value);
    }
  }
  const std::uint64_t* keys = events.n_keys > 0 ? events.keys + first : nullptr;
  return {count, room, events.n_keys, keys, events.key_stride};
}

}  // namespace
}  // namespace pyqmap
