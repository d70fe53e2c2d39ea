// The entry points for many events.
#pragma once

#include "chunk.hpp"

namespace pyqmap {
namespace {

std::size_t workspace_bytes(const Plan& plan, Index n_events) {
  return Chunk(plan, n_events, nullptr).bytes + 63;
}

void map_plain_stage(const Plan& plan, const Stage& stage, Index size, const double* y,
                     bool nearest, Chunk& chunk, double* out) {
  chunk.search_both(stage, !nearest);
  for (Index event = 0; event < size; ++event)
    out[event] = plain_result(plan, stage, y[event], chunk.value[event], chunk.sim.brackets[event],
                              chunk.data.brackets[event], chunk.below[event], nearest);
}

void map_atom_stage(const Stage& stage, Index size, const double* y, const double* draws,
                    Chunk& chunk, double* out) {
  SideState &sim = chunk.sim, &data = chunk.data;
  chunk.search_one(stage, sim, kValue, chunk.value);
  for (Index event = 0; event < size; ++event) {
    const double continuum = continuum_cdf(stage, stage.sim, chunk.value[event],
                                           sim.brackets[event], chunk.below[event]);
    chunk.levels[event] =
        level_in_sim(stage, y[event], draws[event], continuum, {sim.shares + event, size});
  }
  for (Index atom = stage.first_inner; atom < stage.first_high; ++atom) {
    double* at = chunk.continuum_at + size * atom;
    for (Index event = 0; event < size; ++event) at[event] = stage.atoms[atom].value;
    chunk.search_one(stage, data, kValue, at);
    for (Index event = 0; event < size; ++event)
      at[event] =
          continuum_cdf(stage, stage.data, at[event], data.brackets[event], chunk.below[event]);
  }
  for (Index event = 0; event < size; ++event) {
    chunk.goals[event] = goal_in_data(stage, chunk.levels[event], {data.shares + event, size},
                                      {chunk.continuum_at + event, size});
    // An event that moves onto an atom needs no quantile, and so is kept out of the tails.
    chunk.level[event] = chunk.goals[event].level < 0 ? stage.alphas[1] : chunk.goals[event].level;
  }
  chunk.search_one(stage, data, kLevel, chunk.level);
  for (Index event = 0; event < size; ++event)
    out[event] = atom_result(stage, y[event], chunk.value[event], sim.brackets[event],
                             chunk.goals[event], data.brackets[event], chunk.below[event]);
}

// NaN for each event that has a non-finite value among the inputs of a stage.
void blank_unusable(const Stage& stage, const Events& events, double* __restrict out) {
  for (Index input = stage.routes_missing ? stage.n_inputs : 0; input <= stage.n_inputs; ++input) {
    const double* values = events.inputs + events.size * input;
    for (Index event = 0; event < events.size; ++event)
      out[event] = is_finite(values[event]) ? out[event] : kNaN;
  }
}

void map_events(const Plan& plan, const Events& events, bool nearest, void* workspace,
                double* corrected) {
  const Index size = events.size;
  Chunk chunk(plan, size, workspace);
  for (Index index = 0; index < plan.n_stages; ++index) {
    const Stage& stage = plan.stages[index];
    const double* y = events.inputs + size * stage.n_inputs;
    double* out = corrected + size * index;
    double* draws = out;  // until the results replace them
    for (Index event = 0; event < size; ++event) {
      draws[event] = draw(stage, events, event);
      chunk.value[event] = dithered(stage, y[event], draws[event]);
    }
    chunk.begin(stage, stage.sim, events);
    chunk.begin_data(stage, corrected);
    if (stage.n_atoms && !nearest)
      map_atom_stage(stage, size, y, draws, chunk, out);
    else
      map_plain_stage(plan, stage, size, y, nearest, chunk, out);
    blank_unusable(stage, events, out);
  }
}

void cdf(const Plan& plan, const Events& events, bool data_side, void* workspace, double* out) {
  const Index size = events.size;
  Chunk chunk(plan, size, workspace);
  for (Index index = 0; index < plan.n_stages; ++index, out += size) {
    const Stage& stage = plan.stages[index];
    const double* y = events.inputs + size * stage.n_inputs;
    for (Index event = 0; event < size; ++event) chunk.value[event] = dithered(stage, y[event], 1);
    const Side& side = data_side ? stage.data : stage.sim;
    chunk.begin(stage, side, events);
    chunk.search_one(stage, chunk.sim, kValue, chunk.value);
    for (Index event = 0; event < size; ++event) {
      out[event] = continuum_cdf(stage, side, chunk.value[event], chunk.sim.brackets[event],
                                 chunk.below[event]);
      if (stage.n_atoms)
        out[event] = mixture_cdf(stage, y[event], out[event], {chunk.sim.shares + event, size});
    }
    blank_unusable(stage, events, out);
  }
}

void quantiles(const Plan& plan, const Events& events, bool data_side, void* workspace,
               double* out) {
  Chunk chunk(plan, events.size, workspace);
  for (Index index = 0; index < plan.n_stages; ++index, out += events.size * plan.n_levels) {
    const Stage& stage = plan.stages[index];
    chunk.begin(stage, data_side ? stage.data : stage.sim, events);
    chunk.all_levels(out);
    for (Index event = 0; event < events.size; ++event)
      if (!conditions_usable(stage, events, event))
        for (Index level = 0; level < plan.n_levels; ++level)
          out[plan.n_levels * event + level] = kNaN;
  }
}

}  // namespace
}  // namespace pyqmap
