// The entry points for many events.
#pragma once

#include "chunk.hpp"
#include "circle.hpp"

namespace pyqmap {
namespace {

std::size_t workspace_bytes(const Plan& plan, Index n_events) {
  return Chunk(plan, n_events, nullptr).bytes + 63;
}

// One chunk of some events at one stage.
struct Visit {
  const Stage& stage;
  Chunk& chunk;
  const Events& events;    // wrapped
  const bool* are_finite;  // for each input, whether all its values are
  Excursions* beyond;      // null unless these are events beyond the rows
  Index first;
  double *results, *out;  // of all these events and stages, and of this chunk and stage

  Events seen() const { return beyond ? beyond->seen_events() : events; }
};

// Sets a result to NaN where the stage's target is not finite, or an input that it cannot route,
// and where a category's code is not valid.
void blank_unusable(const Visit& visit) {
  const auto& [stage, chunk, events, are_finite, beyond, first, results, out] = visit;
  const Index first_checked = stage.routes_missing ? stage.n_inputs : 0, size = chunk.size;
  for (Index input = first_checked; input <= stage.n_inputs; ++input) {
    if (are_finite[input]) continue;
    const double* values = events.values_of(input) + first;
    double* __restrict blanked = out;
    for (Index event = 0; event < size; ++event)
      blanked[event] = is_finite(values[event]) ? blanked[event] : kNaN;
  }
  if (stage.n_categories == 0) return;
  for (Index event = 0; event < size; ++event)
    if (!has_valid_codes(stage, events, first + event)) out[event] = kNaN;
}

// Calls work(visit) until each event has its `width` results of each stage. `data_side` says which
// side reads the events' own inputs. With `visits_all`, the first pass is made even if every event
// is beyond the rows, since other maps read the placements that it fills.
template <class Work>
void each_stage_and_chunk(const Plan& plan, Events all, bool data_side, void* workspace,
                          Index width, double* all_results, Work work, bool visits_all = false) {
  Chunk chunk(plan, all.size, workspace);
  // This goes stage by stage, so that the tables of one stay in cache.
  const auto visit = [&](const Events& events, Excursions* beyond, double* results) {
    bool are_finite[kMaxInputs];
    for (Index input = 0; input < plan.n_controls + plan.n_stages; ++input)
      are_finite[input] = all_finite(events.values_of(input), events.size);
    for (Index index = 0; index < plan.n_stages; ++index)
      for (Index first = 0; first < events.size; first += chunk.capacity)
        work(Visit{plan.stages[index], chunk, events, are_finite, beyond, first, results,
                   results + width * (events.size * index + first)});
  };
  if (needs_wrapping(plan, all, 0, all.size))
    all = wrapped_events(plan, all, 0, all.size, chunk.wrapped_inputs);
  const Index n_beyond = plan.input_borders ? list_beyond_rows(plan, all, chunk.listed_beyond) : 0;
  if (n_beyond < all.size || visits_all) visit(all, nullptr, all_results);

  const Index most = greater(chunk.most_excursions / width, Index{1});
  for (Index begin = 0; begin < n_beyond; begin += most) {
    const std::uint32_t* listed = chunk.listed_beyond + begin;
    const Index count = lesser(n_beyond - begin, most);
    Excursions beyond(plan, all, listed, count, data_side, chunk.excursion_room);
    visit(beyond.events, &beyond, chunk.excursion_results);
    const double* found = chunk.excursion_results;
    for (Index index = 0; index < plan.n_stages; ++index)
      for (Index i = 0; i < count; ++i)
        for (Index k = 0; k < width; ++k)
          all_results[width * (all.size * index + listed[i]) + k] = *found++;
  }
}

void map_events(const Plan& plan, const Events& given, bool nearest, const Placement* placements,
                void* workspace, double* corrected) {
  // The stages from this one on are all placed, so they need no ranks of the simulated targets.
  Index n_to_place = plan.n_stages;
  while (placements && n_to_place > 0 && placements[n_to_place - 1].is_known) --n_to_place;
  const auto map = [&](const Visit& visit) {
    const auto& [stage, chunk, events, are_finite, beyond, first, results, out] = visit;
    const double* earlier = beyond ? beyond->seen_results : results;
    const Index index = &stage - plan.stages;
    chunk.share_placement(placements && !beyond ? placements[index] : Placement{}, first);
    if (chunk.is_placed)
      chunk.rank_inputs(stage, kSim, index < n_to_place ? stage.n_inputs : plan.n_controls, events,
                        first);
    else
      chunk.set_inputs(stage, kSim, visit.seen(), first);
    chunk.set_corrected_inputs(stage, earlier + first, events.size);
    map_stage(chunk, stage, events, first, results, beyond, nearest, out);
    blank_unusable(visit);
  };
  each_stage_and_chunk(plan, given, false, workspace, 1, corrected, map, placements != nullptr);
  if (plan.circles) into_data_intervals(plan, given.size, corrected);
  if (plan.is_identity) restore_targets(plan, given, corrected);
}

// Starts a stage on one side alone, with the events' own inputs.
Chunk::SideState& begin_one_side(const Visit& visit, bool data_side) {
  const Stage& stage = visit.stage;
  Chunk::SideState& state =
      visit.chunk.set_inputs(stage, data_side ? kData : kSim, visit.seen(), visit.first);
  locate(visit.chunk, data_side ? stage.data : stage.sim, state, false);
  prepare(visit.chunk, stage, state);
  return state;
}

// The events' own targets, in the stage's frame and at the borders.
const double* targets_on_side(const Visit& visit, bool data_side) {
  const auto& [stage, chunk, events, are_finite, beyond, first, results, out] = visit;
  const double* y = stage.frame ? enter_frame(chunk, stage, events, first, data_side, false)
                                : events.values_of(stage.n_inputs) + first;
  if (!beyond) return y;
  carry_to_borders(chunk, stage, *beyond, first, data_side, y);
  return chunk.at_border;
}

void cdf(const Plan& plan, const Events& given, bool data_side, void* workspace, double* cdfs) {
  const auto find = [&](const Visit& visit) {
    const auto& [stage, chunk, events, are_finite, beyond, first, results, out] = visit;
    Chunk::SideState& state = begin_one_side(visit, data_side);
    const double* y = targets_on_side(visit, data_side);
    if (beyond) tilt_shares(chunk, stage, data_side, state);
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
    blank_unusable(visit);
  };
  each_stage_and_chunk(plan, given, data_side, workspace, 1, cdfs, find);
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
               double* table) {
  const auto find = [&](const Visit& visit) {
    const auto& [stage, chunk, events, are_finite, beyond, first, results, out] = visit;
    const Chunk::SideState& state = begin_one_side(visit, data_side);
    if (beyond) targets_on_side(visit, data_side);  // for the carries, and the later stages
    const Side& side = *state.side;
    double* row = out;
    quantiles_at_all_nodes(chunk, state, row);
    for (Index event = 0; event < chunk.size; ++event, row += plan.n_levels) {
      if (side.warp.n_tables > 0)
        for (Index level = 0; level < plan.n_levels; ++level)
          row[level] = value_at(side, chunk.of_event(state.weights, event), row[level]);
      if (beyond) {
        const Carry& carry = chunk.carries[event].whole[data_side];
        for (Index level = 0; carry.moves && level < plan.n_levels; ++level)
          row[level] = within_range(stage, data_side, carry.shift + carry.scale * row[level]);
      }
      if (const Frame* frame = stage.frame)
        quantiles_out_of_frame(*frame, frame->centres[data_side],
                               own_inputs(plan, events, first + event), row, plan.n_levels);
      if (!conditions_usable(stage, events, first + event)) fill(row, plan.n_levels, kNaN);
    }
  };
  each_stage_and_chunk(plan, given, data_side, workspace, plan.n_levels, table, find);
}

}  // namespace
}  // namespace pyqmap
