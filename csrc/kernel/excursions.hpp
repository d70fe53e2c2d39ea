// Which events are beyond the training rows, and what the stages read in place of their inputs.
//
// Few events are. So a call maps all events as if there were no borders, and then gathers those few
// and maps them again, by the steps of beyond.hpp.
#pragma once

#include "doubles.hpp"

namespace pyqmap {
namespace {

inline bool is_beyond(const Border& border, double value) {
  return value > border.low && value <= border.high && value != border.at && is_finite(value);
}

// Whether an input is beyond one of its borders, or a target beyond the value from which it scales.
inline bool is_beyond_rows(const Plan& plan, const Events& events, Index event) {
  for (Index input = 0; input < plan.n_controls + plan.n_stages; ++input) {
    const double value = events.values_of(input)[event];
    const InputBorders& own = plan.input_borders[input];
    if (value >= own.inside.lower && value <= own.inside.upper) continue;
    if (value > own.scales_from) return true;
    for (Index index = own.begin; index < own.end; ++index)
      if (is_beyond(plan.borders[index], value)) return true;
  }
  return false;
}

constexpr Index kScanned = 64;  // events that are looked at together

inline bool has_positive_lane(Doubles values) {
  double lanes[kWidth], greatest = 0;
  store(lanes, values);
  for (const double lane : lanes) greatest = greater(lane, greatest);
  return greatest > 0;
}

// Whether any of kScanned events has an input outside its `inside`. NaN is passed over.
inline bool any_outside(const Plan& plan, const Events& events, Index first) {
  Doubles excess = repeated<Doubles>(0);
  for (Index input = 0; input < plan.n_controls + plan.n_stages; ++input) {
    const Bracket inside = plan.input_borders[input].inside;
    if (inside.lower == -DBL_MAX && inside.upper == DBL_MAX) continue;
    const double* values = events.values_of(input) + first;
    Doubles low = repeated<Doubles>(inside.lower), high = repeated<Doubles>(inside.upper);
    PYQMAP_UNROLL(8)
    for (Index i = 0; i < kScanned; i += kWidth) {
      low = lesser(load<Doubles>(values + i), low);
      high = greater(load<Doubles>(values + i), high);
    }
    excess = greater(greater(inside.lower - low, high - inside.upper), excess);
  }
  return has_positive_lane(excess);
}

// Sets a number for each of kScanned events, and says whether any is positive. For an event with
// finite inputs, it is positive just if `is_beyond_rows`.
inline bool find_depths(const Plan& plan, const Events& events, Index first, double* depths) {
  Doubles found[kScanned / kWidth] = {};
  const auto deepen = [&](const double* values, double below, double above) PYQMAP_INLINE_LAMBDA {
    PYQMAP_UNROLL(8)
    for (Index i = 0; i < kScanned / kWidth; ++i) {
      const Doubles own = load<Doubles>(values + kWidth * i);
      found[i] = greater(lesser(own - below, above - own), found[i]);
    }
  };
  for (Index input = 0; input < plan.n_controls + plan.n_stages; ++input) {
    const double* values = events.values_of(input) + first;
    const InputBorders& own = plan.input_borders[input];
    if (own.scales_from < kInfinity) deepen(values, own.scales_from, kInfinity);
    for (Index index = own.begin; index < own.end; ++index)
      deepen(values, plan.borders[index].low, plan.borders[index].first_above);
  }
  Doubles deepest = found[0];
  for (Index i = 0; i < kScanned / kWidth; ++i) {
    store(depths + kWidth * i, found[i]);
    deepest = greater(found[i], deepest);
  }
  return has_positive_lane(deepest);
}

// Lists the events that are beyond the rows, and returns their number.
PYQMAP_ONE_COPY Index list_beyond_rows(const Plan& plan, const Events& events,
                                       std::uint32_t* listed) {
  Index count = 0, first = 0;
  for (double depths[kScanned]; first + kScanned <= events.size; first += kScanned) {
    if (!any_outside(plan, events, first) || !find_depths(plan, events, first, depths)) continue;
    for (Index i = 0; i < kScanned; ++i)
      if (PYQMAP_RARELY(depths[i] > 0)) listed[count++] = static_cast<std::uint32_t>(first + i);
  }
  for (; first < events.size; ++first)
    if (is_beyond_rows(plan, events, first)) listed[count++] = static_cast<std::uint32_t>(first);
  return count;
}

// On one side, a value `v` at the borders stands for shift + scale * v at the event.
struct Carry {
  double shift, scale;
  bool moves;  // whether any trend was taken
};

// Those of one event at one stage, for each side: along all its trends, and those passed on.
struct Carries {
  Carry whole[2], passed_on[2];
  double odds[2], doubt;
  double addend, factor;  // two ways from the stand-in back to the event's value at the borders
};

// Some events that are beyond the rows. Each array is [events.size * column + event].
class Excursions {
 public:
  static constexpr Index kRoom = 4;  // doubles for each input of each event

  // Copies the `count` listed events to `room`. `data_side` says which side reads their own inputs.
  Excursions(const Plan& of_plan, const Events& all, const std::uint32_t* listed, Index count,
             bool data_side, double* room)
      : plan(of_plan),
        events{count, room, all.n_keys, all.keys, all.key_stride, listed},
        has_target_borders(data_side == plan.inverted) {
    const Index n_inputs = plan.n_controls + plan.n_stages;
    reached = room + count * n_inputs;
    seen = reached + count * n_inputs;
    seen_results = seen + count * n_inputs;
    for (Index input = 0; input < n_inputs; ++input)
      for (Index event = 0; event < count; ++event) {
        room[count * input + event] = all.values_of(input)[listed[event]];
        reach(input, event, room[count * input + event]);
      }
  }

  bool applies(const Border& border) const {
    return border.input < plan.n_controls || has_target_borders;
  }

  // Sets the value that an input has reached, and the one that the stages read in its place.
  void reach(Index input, Index event, double value) {
    const Index at = events.size * input + event;
    reached[at] = seen[at] = value;
    const InputBorders& own = plan.input_borders[input];
    for (Index index = own.begin; index < own.end; ++index)
      if (const Border& border = plan.borders[index]; applies(border) && is_beyond(border, value))
        seen[at] = border.at;
  }

  Events seen_events() const { return {events.size, seen, 0, nullptr}; }

  const Plan& plan;
  const Events events;
  const bool has_target_borders;
  double* reached;       // each input as the trends leave it, before its own border
  double* seen;          // what the stages read in place of the events' own inputs
  double* seen_results;  // and what the data's side reads in place of the corrected targets
};

}  // namespace
}  // namespace pyqmap
