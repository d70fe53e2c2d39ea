// The entry points for many events.
#pragma once

#include "chunk.hpp"

namespace pyqmap {
namespace {

std::size_t workspace_bytes(const Plan& plan, Index n_events) {
  return Chunk(plan, n_events, nullptr).bytes + 63;
}

// `plain_result` within the bounds of a target without a step or a warp, on vectors.
void move_linearly(const SideState& sim, const SideState& data, const double* values, Index size,
                   double* out) {
  const double low = sim.side->low, high = sim.side->high;
  for (Index i = 0; i < size; i += kWidth) {
    const Doubles x = load(values + i), x0 = load(sim.lower + i), x1 = load(sim.upper + i);
    const Doubles y0 = load(data.lower + i), y1 = load(data.upper + i);
    Doubles y = x < x1 ? lesser(y0 + (x - x0) / (x1 - x0) * (y1 - y0), y1) : y1;
    y = x1 == kInfinity ? lesser(y0 + (x - x0), repeated(DBL_MAX)) : y;
    y = x0 == -kInfinity ? greater(y1 + (x - x1), repeated(-DBL_MAX)) : y;
    store(out + i, ((x <= low) | (x >= high)) ? x : y);
  }
}

void map_plain_stage(const Plan& plan, const Stage& stage, const double* y, bool nearest,
                     Chunk& chunk, double* __restrict out) {
  chunk.search_both(stage, !nearest);
  const Index size = chunk.size;
  const SideState &sim = chunk.sim, &data = chunk.data;
  if (nearest || stage.step != 0 || stage.sim.warp.n_tables) {
    for (Index event = 0; event < size; ++event)
      out[event] = plain_result(plan, stage, {y[event], chunk.value[event], chunk.place[event]},
                                sim.found(event), data.found(event), chunk.below[event], nearest);
    return;
  }
  double* moved = chunk.level;
  move_linearly(sim, data, chunk.value, size, moved);
  const double low = stage.low, high = stage.high;
  for (Index event = 0; event < size; ++event) {
    const double value = y[event], result = moved[event];
    out[event] = ((value < low) | (value > high)) ? value : result;
  }
}

void map_atom_stage(const Stage& stage, const double* y, const double* draws, Chunk& chunk,
                    double* out) {
  const Index size = chunk.size, stride = chunk.stride;
  SideState &sim = chunk.sim, &data = chunk.data;
  chunk.search_one(stage, sim, kValue, chunk.place);
  for (Index event = 0; event < size; ++event) {
    const double continuum =
        continuum_cdf(stage, stage.sim, chunk.place[event], sim.bracket(event), chunk.below[event]);
    chunk.levels[event] =
        level_in_sim(stage, y[event], draws[event], continuum, {sim.shares + event, stride});
  }
  for (Index atom = stage.first_inner; atom < stage.first_high; ++atom) {
    double* at = chunk.continuum_at + stride * atom;
    fill(at, size, stage.atoms[atom].crossing);
    chunk.find_places(data, at, at);
    chunk.search_one(stage, data, kValue, at);
    for (Index event = 0; event < size; ++event)
      at[event] =
          continuum_cdf(stage, stage.data, at[event], data.bracket(event), chunk.below[event]);
  }
  for (Index event = 0; event < size; ++event) {
    chunk.goals[event] = goal_in_data(stage, chunk.levels[event], {data.shares + event, stride},
                                      {chunk.continuum_at + event, stride});
    // An event that moves onto an atom needs no quantile, and so is kept out of the tails.
    chunk.level[event] = chunk.goals[event].level < 0 ? stage.alphas[1] : chunk.goals[event].level;
  }
  chunk.search_one(stage, data, kLevel, chunk.level);
  for (Index event = 0; event < size; ++event)
    out[event] = atom_result(stage, {y[event], chunk.value[event], chunk.place[event]},
                             sim.bracket(event), chunk.goals[event], data.found(event),
                             chunk.below[event]);
}

// It is finite only if all of them are.
inline double sum_of(const double* values, Index size) {
  Doubles sums[kVectors] = {};
  Index first = 0;
  for (; first + kGroup <= size; first += kGroup)
    for (Index i = 0; i < kVectors; ++i) sums[i] += load(values + first + kWidth * i);
  double lanes[kWidth], sum = 0;
  for (Index i = 1; i < kVectors; ++i) sums[0] += sums[i];
  store(lanes, sums[0]);
  for (const double lane : lanes) sum += lane;
  for (; first < size; ++first) sum += values[first];
  return sum;
}

// NaN for each of `size` events that has a non-finite value among the inputs of a stage.
void blank_unusable(const Stage& stage, const Events& events, Index first, Index size,
                    double* __restrict out) {
  for (Index input = stage.routes_missing ? stage.n_inputs : 0; input <= stage.n_inputs; ++input) {
    const double* values = events.inputs + events.size * input + first;
    if (is_finite(sum_of(values, size))) continue;
    for (Index event = 0; event < size; ++event)
      out[event] = is_finite(values[event]) ? out[event] : kNaN;
  }
}

// Stage by stage, so that the tables of one stay in cache.
template <class Visit>
void each_stage_and_chunk(const Plan& plan, const Events& events, void* workspace, Visit visit) {
  Chunk chunk(plan, events.size, workspace);
  for (Index index = 0; index < plan.n_stages; ++index)
    for (Index first = 0; first < events.size; first += chunk.capacity)
      visit(plan.stages[index], chunk, first, events.size * index + first);
}

void map_events(const Plan& plan, const Events& events, bool nearest, void* workspace,
                double* corrected) {
  const auto map = [&](const Stage& stage, Chunk& chunk, Index first, Index place) {
    chunk.begin(stage, stage.sim, events, first);
    chunk.begin_data(stage, corrected + first, events.size);
    const double* y = events.inputs + events.size * stage.n_inputs + first;
    double* out = corrected + place;
    double* draws = out;  // until the results replace them
    const Index size = chunk.size;
    if (is_random(stage))
      for (Index event = 0; event < size; ++event) {
        draws[event] = draw(stage, events, first + event);
        chunk.value[event] = spread_value(stage, y[event], draws[event]);
      }
    else
      for (Index event = 0; event < size; ++event) chunk.value[event] = y[event] + 0.0;
    chunk.find_places(chunk.sim, chunk.value, chunk.place);
    if (stage.n_atoms && !nearest)
      map_atom_stage(stage, y, draws, chunk, out);
    else
      map_plain_stage(plan, stage, y, nearest, chunk, out);
    blank_unusable(stage, events, first, size, out);
  };
  each_stage_and_chunk(plan, events, workspace, map);
}

void cdf(const Plan& plan, const Events& events, bool data_side, void* workspace, double* all) {
  const auto find = [&](const Stage& stage, Chunk& chunk, Index first, Index place) {
    const Side& side = data_side ? stage.data : stage.sim;
    chunk.begin(stage, side, events, first);
    const double* y = events.inputs + events.size * stage.n_inputs + first;
    double* out = all + place;
    const Index size = chunk.size;
    for (Index event = 0; event < size; ++event)
      chunk.value[event] = spread_value(stage, y[event], 1);
    chunk.find_places(chunk.sim, chunk.value, chunk.place);
    chunk.search_one(stage, chunk.sim, kValue, chunk.place);
    for (Index event = 0; event < size; ++event) {
      out[event] = continuum_cdf(stage, side, chunk.place[event], chunk.sim.bracket(event),
                                 chunk.below[event]);
      if (const Warp& warp = side.warp; warp.n_tables) {
        if (chunk.value[event] <= warp.values[0]) out[event] = 0;
        if (chunk.value[event] >= warp.values[warp.n_values - 1]) out[event] = 1;
      }
      if (stage.n_atoms)
        out[event] =
            mixture_cdf(stage, y[event], out[event], {chunk.sim.shares + event, chunk.stride});
    }
    blank_unusable(stage, events, first, size, out);
  };
  each_stage_and_chunk(plan, events, workspace, find);
}

void quantiles(const Plan& plan, const Events& events, bool data_side, void* workspace,
               double* all) {
  const auto find = [&](const Stage& stage, Chunk& chunk, Index first, Index place) {
    double* out = all + plan.n_levels * place;
    const Side& side = data_side ? stage.data : stage.sim;
    chunk.begin(stage, side, events, first);
    chunk.all_levels(out);
    for (Index event = 0; event < chunk.size; ++event, out += plan.n_levels) {
      for (Index level = 0; level < plan.n_levels; ++level)
        out[level] = value_at(side, chunk.sim.weights_of(event), out[level]);
      if (!conditions_usable(stage, events, first + event)) fill(out, plan.n_levels, kNaN);
    }
  };
  each_stage_and_chunk(plan, events, workspace, find);
}

}  // namespace
}  // namespace pyqmap
