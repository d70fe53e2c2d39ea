// One stage, from its inputs to its results, for either batch: see stage_state.hpp.
//
// Besides its `StageState` and its `plan`, a batch has two methods:
//
//     evaluate(state, sum, events, count, out)      sets out[i] to the sum for events[i]
//     search_levels(states, sought, first, count)   runs `search` on `states`, for those events
#pragma once

#include "beyond.hpp"
#include "ranks.hpp"
#include "stage_state.hpp"
#include "tail.hpp"

namespace pyqmap {
namespace {

// Runs the jobs that every event needs on one side, and sets its location.
template <class Batch, class State>
inline void locate(Batch& batch, const Side& side, State& state, bool follows_sim) {
  state.side = &side;
  state.follows_sim = follows_sim;
  batch.evaluate(state, side.location, InOrder{}, batch.size, state.location);
}

// After `locate`, evaluates the other sums that every event needs, whatever its path.
template <class Batch, class State>
inline void prepare(Batch& batch, const Stage& stage, State& state) {
  const Index size = batch.size, stride = batch.stride;
  const Side& side = *state.side;
  batch.evaluate(state, side.scale, InOrder{}, size, state.scale);
  for (Index atom = 0; atom < stage.n_atoms; ++atom) {
    double* shares = state.shares + stride * atom;
    batch.evaluate(state, side.shares[atom], InOrder{}, size, shares);
    for (Index event = 0; event < size; ++event) shares[event] = clamp(shares[event], 0, 1);
  }
  if (side.warp.n_tables == 0) return;
  for (Index table = 0; table < side.warp.n_tables; ++table)
    batch.evaluate(state, side.warp.weights[table], InOrder{}, size,
                   state.weights + stride * table);
  normalise<typename Batch::Lane>(side.warp, state.weights, stride, size);
}

// The places of `values` on one side: `values` itself without a warp, and else `room`, which may be
// the same array.
template <class Batch, class State>
inline const double* find_places(Batch& batch, const State& state, const double* values,
                                 double* room) {
  const Warp& warp = state.side->warp;
  if (warp.n_tables == 0) return values;
  places_of<typename Batch::Lane>(warp, batch.of_event(state.weights, 0), values, batch.size,
                                  batch.nodes, room);
  return room;
}

// An event's quantile at the root of the search. Only a search leaves it in `middle`.
template <class Batch, class State>
inline double middle_of(const Batch& batch, const State& state, Index event) {
  const Side& side = *state.side;
  if (side.order.least_gap == 0) return state.middle[event];
  const Index root = 1;
  const double sum = sum_from_table<double>(batch.table_inputs(state, side.table), event, &root);
  return uncrossed(linked(side.link, side.offset, side.factor, sum), side.place_bounds);
}

// Carries a search on through the knots at one end, for up to kBlock listed events.
template <class Batch, class State, Index kSides>
PYQMAP_ONE_COPY void search_tails(Batch& batch, const Stage& stage, State* const (&states)[kSides],
                                  int end, Sought kind, const double* sought,
                                  const std::uint32_t* events, Index count) {
  for (Index k = 0; k < kSides; ++k) {
    State& state = *states[k];
    alignas(64) double stretches[kBlock];
    batch.evaluate(state, state.side->tails[end].stretch, events, count, stretches);
    for (Index i = 0; i < count; ++i) {
      const Index event = events[i];
      Bracket bracket = state.bracket(event);
      // A second side reaches the same knots by seeking the alpha that the first has found.
      const bool follows = k > 0 || kind == kLevel;
      const Index below = search_tail(stage, *state.side, end, middle_of(batch, state, event),
                                      stretches[i], follows ? kAlpha : kind,
                                      follows ? stage.alphas[batch.below[event]] : sought[event],
                                      end * batch.plan.n_levels, bracket);
      batch.below[event] = static_cast<std::int16_t>(below);
      state.lower[event] = bracket.lower;
      state.upper[event] = bracket.upper;
    }
  }
}

// Sets the brackets among the levels, and `nodes` to the number of levels at or below each event.
template <Sought kKind, class Batch, class State, Index kSides>
PYQMAP_INLINE void find_levels(Batch& batch, const Stage& stage, State* const (&states)[kSides],
                               const double* sought) {
  const auto search_some = [&](Index first, Index count) PYQMAP_INLINE_LAMBDA {
    if constexpr (kKind == kLevel) {
      double* const alphas = batch.moved;
      for (Index i = first; i < first + count; ++i) alphas[i] = stage.alphas[batch.below[i]];
      batch.template search_levels<kAlpha>(states, alphas, first, count);
    } else {
      batch.template search_levels<kKind>(states, sought, first, count);
    }
    const Node* const tree = batch.plan.tree.nodes;
    Index* const nodes = batch.nodes + first;
    for (Index i = 0; i < count; ++i) nodes[i] = tree[nodes[i]].hi;
  };
  const Side* sides[kSides];
  TableInputs inputs[kSides];
  SearchArrays arrays[kSides];
  bool have_order = true;
  PYQMAP_UNROLL(2)
  for (Index k = 0; k < kSides; ++k) {
    sides[k] = states[k]->side;
    inputs[k] = batch.table_inputs(*states[k], sides[k]->order.table);
    arrays[k] = states[k]->search_arrays();
    have_order &= sides[k]->order.least_gap > 0;
  }
  if (have_order) {
    using T = typename Batch::Lane;
    if (kKind == kAlpha)
      count_alphas<T, Batch::kLanesInGroup>(stage.alphas + 1, batch.plan.n_levels, sought,
                                            batch.size, batch.nodes);
    bracket_in_order<kKind, T, Batch::kLanesInGroup>(
        batch.plan.n_levels, sides, inputs, arrays, sought, batch.size, batch.nodes,
        [&](Index first) {
          search_some(first, lesser(batch.size - first, Batch::kLanesInGroup * kWidthOf<T>));
        });
    return;
  }
  search_some(0, batch.size);
}

struct AllEvents {
  bool operator()(Index) const { return true; }
};

// Searches the levels and then the tails, on one side or on both. It sets their brackets, and
// `below`. states[0] looks for `sought`, or with kLevel for the `below` that is there already.
template <Sought kKind, class Batch, class State, Index kSides, class NeedsTails = AllEvents>
PYQMAP_INLINE void find_brackets(Batch& batch, const Stage& stage, State* const (&states)[kSides],
                                 const double* sought, NeedsTails needs_tails = {}) {
  const Index size = batch.size, n_levels = batch.plan.n_levels;
  for (Index k = 0; k < kSides; ++k) states[k]->follows_sim = k > 0;
  Index* const nodes = batch.nodes;
  std::int16_t* const below = batch.below;
  const auto highest = static_cast<std::int16_t>(n_levels);
  if constexpr (kKind == kLevel) {
    for (Index event = 0; event < size; ++event)
      nodes[event] = lesser(greater(below[event], std::int16_t{0}), highest);
    const Index n_junk = -size & (Batch::kLanesInGroup * kWidthOf<typename Batch::Lane> - 1);
    fill(nodes + size, n_junk, Index{0});
    fill(batch.moved + size, n_junk, 0.0);
  }
  find_levels<kKind>(batch, stage, states, sought);
  if constexpr (kKind != kLevel)
    for (Index event = 0; event < size; ++event)
      below[event] = static_cast<std::int16_t>(nodes[event]);

  // List the events beyond the outermost levels.
  Index n_low = 0, first_high = size;
  const auto is_in_tail = [=](Index event) {
    const bool is_needed = needs_tails(event);
    return ((below[event] <= 0) | (below[event] >= highest)) & is_needed;
  };
  const auto list = [&](Index event) {
    batch.tail_events[below[event] <= 0 ? n_low++ : --first_high] =
        static_cast<std::uint32_t>(event);
  };
  if (size > 1)
    each_marked(size, is_in_tail, list);
  else if (PYQMAP_RARELY(is_in_tail(0)))
    list(0);
  const auto search_end = [&](int end, Index first, Index last) {
    if (stage.sim.tails[end].n_knots == 0) return;
    for (; first < last; first += kBlock)
      search_tails(batch, stage, states, end, kKind, sought, batch.tail_events + first,
                   lesser(last - first, kBlock));
  };
  search_end(0, 0, n_low);
  search_end(1, first_high, size);
}

// out[event] is the distribution function of one side's continuum at places[event]. They may be the
// same array.
template <class Batch, class State, class NeedsTails = AllEvents>
inline void find_continuum_cdf(Batch& batch, const Stage& stage, State& state, const double* places,
                               double* out, NeedsTails needs_tails = {}) {
  find_brackets<kPlace>(batch, stage, {&state}, places, needs_tails);
  for (Index event = 0; event < batch.size; ++event)
    out[event] =
        continuum_cdf(stage, *state.side, places[event], state.bracket(event), batch.below[event]);
}

// Sets `moved` to the data's quantile at the level that is nearest in the simulation.
template <class Batch>
inline void map_to_nearest(Batch& batch, const Stage& stage, const double* places) {
  find_brackets<kPlace>(batch, stage, {&batch.sim, &batch.data}, places,
                        [](Index) { return false; });
  const auto in_values = [&](const auto& state, Index event) {
    const Strided weights = batch.of_event(state.weights, event);
    return Bracket{value_at(*state.side, weights, state.lower[event]),
                   value_at(*state.side, weights, state.upper[event])};
  };
  for (Index event = 0; event < batch.size; ++event) {
    const double nearest =
        nearest_level(batch.value[event], in_values(batch.sim, event), in_values(batch.data, event),
                      batch.below[event], batch.plan.n_levels);
    batch.moved[event] = limited(stage.data.limits, nearest);
  }
}

// Sets `moved` by interpolating between the event's bracket in the simulation and that in the data.
template <class Batch>
inline void map_linearly(Batch& batch, const Stage& stage, const double* places) {
  using T = typename Batch::Lane;
  if (batch.is_placed)
    find_brackets<kLevel>(batch, stage, {&batch.data}, nullptr);
  else
    find_brackets<kPlace>(batch, stage, {&batch.sim, &batch.data}, places);
  const Index size = batch.size;
  const SearchArrays sim = batch.sim.search_arrays(), data = batch.data.search_arrays();
  const double* const values = batch.value;
  double* const moved = batch.moved;
  if (stage.step == 0) {
    for (Index i = 0; i < size; i += kWidthOf<T>)
      store(moved + i, linear(load<T>(places + i), sim.bracket<T>(i), data.bracket<T>(i)));
  } else {
    for (Index event = 0; event < size; ++event) {
      const Index below = batch.below[event];
      moved[event] = linear(places[event], sim.bracket(event), data.bracket(event),
                            bend_of(stage.sim, below) / bend_of(stage.data, below));
    }
  }
  to_results<T>(stage, batch.of_event(batch.data.weights, 0), values, moved, size, batch.nodes);
  // A value at or beyond an end of the support does not move.
  const Bracket support = stage.sim.support, limits = stage.data.limits;
  for (Index i = 0; i < size; i += kWidthOf<T>) {
    const T value = load<T>(values + i), result = limited(limits, load<T>(moved + i));
    store(moved + i, ((value <= support.lower) | (value >= support.upper)) ? value : result);
  }
  if (stage.step != 0)
    for (Index event = 0; event < size; ++event) moved[event] = on_grid(stage, moved[event]);
}

// Sets `out` to where the data's mixture of atoms and continuum has the same distribution
// function as the simulation's. `draws` may be `out`.
template <class Batch>
PYQMAP_ONE_COPY void map_with_atoms(Batch& batch, const Stage& stage, const double* y,
                                    const double* draws, const double* places, double* out) {
  const Index size = batch.size;
  auto &sim = batch.sim, &data = batch.data;
  double* const alphas = batch.moved;  // in the simulation's continuum, and later in the data's
  for (Index event = 0; event < size; ++event) batch.among[event] = among_atoms(stage, y[event]);
  // An event on an atom at an end would walk a whole tail, for an alpha that is then not used.
  find_continuum_cdf(batch, stage, sim, places, alphas, [&](Index event) {
    const AmongAtoms among = batch.among[event];
    return (among.n_below >= stage.first_inner) & (among.n_up_to <= stage.first_high);
  });
  for (Index atom = stage.first_inner; atom < stage.first_high; ++atom) {
    double* row = batch.alpha_at_atom + batch.stride * atom;
    fill(row, size, stage.atoms[atom].crossing);
    find_continuum_cdf(batch, stage, data, find_places(batch, data, row, row), row);
  }
  for (Index event = 0; event < size; ++event)
    batch.sim_cdfs[event] = drawn_cdf(stage, batch.among[event], draws[event], alphas[event],
                                      batch.of_event(sim.shares, event));
  bool needs_quantiles = false;
  for (Index event = 0; event < size; ++event) {
    const Goal goal = goal_in_data(stage, batch.sim_cdfs[event], batch.of_event(data.shares, event),
                                   batch.of_event(batch.alpha_at_atom, event));
    batch.goals[event] = goal;
    needs_quantiles |= !goal.is_atom();
    // An event that moves onto an atom needs no quantile, and so is kept out of the tails.
    alphas[event] = goal.is_atom() ? stage.alphas[1] : goal.alpha;
  }
  if (needs_quantiles) find_brackets<kAlpha>(batch, stage, {&data}, alphas);
  for (Index event = 0; event < size; ++event) {
    const InSim in_sim{y[event], batch.value[event], places[event], sim.bracket(event),
                       batch.among[event]};
    out[event] = atom_result(stage, in_sim, batch.goals[event], data.bracket(event),
                             batch.of_event(data.weights, event), batch.below[event]);
  }
}

// out[event] is where y[event] moves to, for the event `first + event`.
template <class Batch>
inline void map_values(Batch& batch, const Stage& stage, const Events& events, Index first,
                       const double* y, bool nearest, double* out) {
  const Index size = batch.size;
  double* draws = out;  // until the results replace them
  if (is_random(stage)) {
    for (Index event = 0; event < size; ++event) {
      draws[event] = draw(stage, events, first + event);
      batch.value[event] = continuum_value(stage, y[event], draws[event]);
    }
  } else {  // adding zero turns -0 into 0, as a dither of no width does
    for (Index event = 0; event < size; ++event) batch.value[event] = y[event] + 0.0;
  }
  const double* places = stage.sim.warp.n_tables > 0 ? batch.place : batch.value;
  if (!batch.is_placed) find_places(batch, batch.sim, batch.value, batch.place);

  if (stage.n_atoms > 0 && !nearest) {
    map_with_atoms(batch, stage, y, draws, places, out);
    return;
  }
  if (nearest)
    map_to_nearest(batch, stage, places);
  else
    map_linearly(batch, stage, places);
  // A value beyond the bounds comes back unchanged.
  const Bracket bounds{stage.low, stage.high};
  for (Index event = 0; event < size; ++event) {
    const double own = y[event], result = batch.moved[event];
    out[event] = ((own < bounds.lower) | (own > bounds.upper)) ? own : result;
  }
}

// Sets `framed` to the targets in the stage's frame, on one side. `draws` says whether a target
// with a step is dithered at random, or taken to the top of its cell.
template <class Batch>
PYQMAP_ONE_COPY const double* enter_frame(Batch& batch, const Stage& stage, const Events& events,
                                          Index first, bool data_side, bool draws) {
  const Frame& frame = *stage.frame;
  for (Index event = 0; event < batch.size; ++event) {
    const SideInputs inputs = own_inputs(batch.plan, events, first + event);
    const Anchor anchor = anchor_of(frame, frame.centres[data_side], inputs);
    const double drawn = draws && frame.step != 0 ? draw(stage, events, first + event) : 1;
    batch.framed[event] = into_frame(stage, anchor, inputs, drawn);
  }
  return batch.framed;
}

// Replaces the moved values in `out` by the targets' results.
template <class Batch>
PYQMAP_ONE_COPY void leave_frame(const Batch& batch, const Frame& frame, const Events& events,
                                 Index first, const double* corrected, double* out) {
  for (Index event = 0; event < batch.size; ++event) {
    const SideInputs sim = own_inputs(batch.plan, events, first + event);
    const SideInputs data{sim.controls, {corrected + first + event, events.size}, sim.n_controls};
    out[event] = result_of(frame, sim, data, batch.framed[event], out[event]);
  }
}

// out[event] is the result for the event `first + event`. Both sides have their inputs, and
// `corrected` has the results of the earlier stages, as [events.size * stage + event]. `beyond` is
// null unless these are events beyond the rows.
template <class Batch>
inline void map_stage(Batch& batch, const Stage& stage, const Events& events, Index first,
                      const double* corrected, Excursions* beyond, bool nearest, double* out) {
  // In this order, a single event's two scales are worked out side by side.
  if (batch.is_placed)
    batch.sim.side = &stage.sim;
  else
    locate(batch, stage.sim, batch.sim, false);
  locate(batch, stage.data, batch.data, !batch.is_placed);
  if (!batch.is_placed) prepare(batch, stage, batch.sim);
  prepare(batch, stage, batch.data);
  const double* y = stage.frame ? enter_frame(batch, stage, events, first, false, true)
                                : events.values_of(stage.n_inputs) + first;
  const double* mapped = y;
  if (beyond) {
    carry_to_borders(batch, stage, *beyond, first, 0, y);
    tilt_shares(batch, stage, 0, batch.sim);
    tilt_shares(batch, stage, 1, batch.data);
    if (!nearest) find_stand_ins(batch, stage, y);
    mapped = nearest ? batch.at_border : batch.stand_in;
  }
  map_values(batch, stage, events, first, mapped, nearest, out);
  if (beyond) carry_back(batch, stage, events, first, y, mapped, out);
  if (stage.frame) leave_frame(batch, *stage.frame, events, first, corrected, out);
  if (beyond) pass_results_on(batch, stage, *beyond, first, corrected);
}

// The last step of a map that is the identity: each result but NaN becomes the target as given.
PYQMAP_ONE_COPY void restore_targets(const Plan& plan, const Events& given, double* corrected) {
  const double* targets = given.values_of(plan.n_controls);
  for (Index i = 0; i < given.size * plan.n_stages; ++i)
    if (is_finite(corrected[i])) corrected[i] = targets[i];
}

}  // namespace
}  // namespace pyqmap
