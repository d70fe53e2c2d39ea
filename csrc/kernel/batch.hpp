// The entry points for many events.
#pragma once

#include "chunk.hpp"
#include "circle.hpp"

namespace pyqmap {
namespace {

std::size_t workspace_bytes(const Plan& plan, Index n_events) {
  return Chunk(plan, n_events, nullptr).bytes + 63;
}

// Sets out[event] to NaN where the stage's target is not finite, or an input that it cannot route,
// and where a category's code is not valid.
void blank_unusable(const Stage& stage, const Events& events, Index first, Index size,
                    double* __restrict out) {
  const Index first_checked = stage.routes_missing ? stage.n_inputs : 0;
  for (Index input = first_checked; input <= stage.n_inputs; ++input) {
    const double* values = events.values_of(input) + first;
    if (all_finite(values, size)) continue;
    for (Index event = 0; event < size; ++event)
      out[event] = is_finite(values[event]) ? out[event] : kNaN;
  }
  if (stage.n_categories == 0) return;
  for (Index event = 0; event < size; ++event)
    if (!has_valid_codes(stage, events, first + event)) out[event] = kNaN;
}

// Calls visit(stage, chunk, the wrapped events, the chunk's first event, the index of that event's
// result). It goes stage by stage, so that the tables of one stay in cache.
template <class Visit>
void each_stage_and_chunk(const Plan& plan, Events events, void* workspace, Visit visit) {
  Chunk chunk(plan, events.size, workspace);
  if (plan.circles) events = wrapped_events(plan, events, 0, events.size, chunk.wrapped_inputs);
  for (Index index = 0; index < plan.n_stages; ++index)
    for (Index first = 0; first < events.size; first += chunk.capacity)
      visit(plan.stages[index], chunk, events, first, events.size * index + first);
}

void map_events(const Plan& plan, const Events& given, bool nearest, void* workspace,
                double* corrected) {
  const auto map = [&](const Stage& stage, Chunk& chunk, const Events& events, Index first,
                       Index first_result) {
    chunk.set_inputs(stage, kSim, events, first);
    chunk.set_corrected_inputs(stage, corrected + first, events.size);
    map_stage(chunk, stage, events, first, corrected, nearest, corrected + first_result);
    blank_unusable(stage, events, first, chunk.size, corrected + first_result);
  };
  each_stage_and_chunk(plan, given, workspace, map);
  if (plan.circles) into_data_intervals(plan, given.size, corrected);
}

// Starts a stage on one side alone, with the events' own inputs.
Chunk::SideState& begin_one_side(Chunk& chunk, const Stage& stage, bool data_side,
                                 const Events& events, Index first) {
  Chunk::SideState& state = chunk.set_inputs(stage, data_side ? kData : kSim, events, first);
  prepare(chunk, stage, data_side ? stage.data : stage.sim, state, false);
  return state;
}

void cdf(const Plan& plan, const Events& given, bool data_side, void* workspace, double* results) {
  const auto find = [&](const Stage& stage, Chunk& chunk, const Events& events, Index first,
                        Index first_result) {
    Chunk::SideState& state = begin_one_side(chunk, stage, data_side, events, first);
    const double* y = stage.frame ? enter_frame(chunk, stage, events, first, data_side, false)
                                  : events.values_of(stage.n_inputs) + first;
    double* out = results + first_result;
    const Index size = chunk.size;
    for (Index event = 0; event < size; ++event)
      chunk.value[event] = continuum_value(stage, y[event], 1);
    find_continuum_cdf(chunk, stage, state, find_places(chunk, state, chunk.value, chunk.place),
                       out);
    if (const Warp& warp = state.side->warp; warp.n_tables > 0)
      for (Index event = 0; event < size; ++event) {
        if (chunk.value[event] <= warp.values[0]) out[event] = 0;
        if (chunk.value[event] >= warp.values[warp.n_values - 1]) out[event] = 1;
      }
    if (stage.n_atoms > 0)
      for (Index event = 0; event < size; ++event)
        out[event] = mixture_cdf(stage, y[event], out[event], chunk.of_event(state.shares, event));
    blank_unusable(stage, events, first, size, out);
  };
  each_stage_and_chunk(plan, given, workspace, find);
}

// out[n_levels * event + level], as places. No search is needed, since every event visits every
// node. A node comes after the two whose quantiles bracket its own.
void quantiles_at_all_nodes(Chunk& chunk, const Chunk::SideState& state, double* out) {
  const SearchTree tree = chunk.plan.tree;
  const Index n_levels = chunk.plan.n_levels;
  const Bracket bounds = state.side->place_bounds;
  for (Index first = 0; first < chunk.size; first += kBlock) {
    const Index count = lesser(chunk.size - first, kBlock);
    for (Index index = 1; index < tree.n_paths; ++index) {
      const Node node = tree.nodes[index];
      if (node.has_ended()) continue;
      alignas(64) double raw[kBlock];
      chunk.raw_quantiles(state, node.mid, InOrder{first}, count, raw);
      for (Index i = 0; i < count; ++i) {
        double* row = out + n_levels * (first + i);
        row[node.mid] = uncrossed(raw[i], {node.lo < 0 ? bounds.lower : row[node.lo],
                                           node.hi == n_levels ? bounds.upper : row[node.hi]});
      }
    }
  }
}

void quantiles(const Plan& plan, const Events& given, bool data_side, void* workspace,
               double* results) {
  const auto find = [&](const Stage& stage, Chunk& chunk, const Events& events, Index first,
                        Index first_result) {
    const Chunk::SideState& state = begin_one_side(chunk, stage, data_side, events, first);
    const Side& side = *state.side;
    double* row = results + plan.n_levels * first_result;
    quantiles_at_all_nodes(chunk, state, row);
    for (Index event = 0; event < chunk.size; ++event, row += plan.n_levels) {
      if (side.warp.n_tables > 0)
        for (Index level = 0; level < plan.n_levels; ++level)
          row[level] = value_at(side, chunk.of_event(state.weights, event), row[level]);
      if (const Frame* frame = stage.frame)
        quantiles_out_of_frame(*frame, frame->centres[data_side],
                               own_inputs(plan, events, first + event), row, plan.n_levels);
      if (!conditions_usable(stage, events, first + event)) fill(row, plan.n_levels, kNaN);
    }
  };
  each_stage_and_chunk(plan, given, workspace, find);
}

}  // namespace
}  // namespace pyqmap
