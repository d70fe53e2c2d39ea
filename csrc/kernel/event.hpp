// The entry point for single events. It keeps all its state on the stack.
//
// Shortcut::kSingleEvents: as a chunk of one, an event takes 2 to 5 times as long with a default
// fit, and 11 to 41 times with imported Boosters.
#pragma once

#include "circle.hpp"
#include "forest_event.hpp"
#include "network.hpp"
#include "stage.hpp"

namespace pyqmap {
namespace {

struct OneEvent {
  using Lane = double;
  using Inputs = EventInputs;
  template <class T, Index kRows>
  using Array = T[kRows];
  static constexpr Index kLanesInGroup = 1, size = 1, stride = 1;
  static constexpr bool is_placed = false;
};

// The batch of one event: see stage.hpp.
class SingleEvent : public StageState<OneEvent> {
 public:
  explicit SingleEvent(const Plan& of_plan) : plan(of_plan) {}

  // The simulated side reads the event's own inputs. The data side reads the controls, and the
  // earlier targets from corrected[events.size * stage + event]. Call this for each stage in
  // turn, since values and ranks stay from one to the next.
  void set_inputs(const Stage& stage, const Events& events, const double* corrected, Index event) {
    const Index n_controls = plan.n_controls, n_inputs = stage.n_inputs;
    for (Index input = n_inputs == n_controls ? 0 : n_inputs - 1; input < n_inputs; ++input) {
      sim.inputs.values[input] = data.inputs.values[input] = events.values_of(input)[event];
      if (input >= n_controls)
        data.inputs.values[input] = corrected[events.size * (input - n_controls) + event];
    }
    for (Index input = 0; input < n_inputs; ++input) {
      const Ranking& ranking = stage.rankings[input];
      if (ranking.n_points == 0) continue;
      const auto set_rank = [&](EventInputs& inputs, Rank rank) {
        inputs.ranks[input] = rank;
        inputs.rows[input] = ranking.offsets + ranking.row_length * rank;
      };
      const Rank rank = rank_of(ranking, sim.inputs.values[input]);
      set_rank(sim.inputs, rank);
      set_rank(data.inputs,
               input < n_controls ? rank : rank_of(ranking, data.inputs.values[input]));
    }
    sim.inputs.columns = data.inputs.columns = nullptr;
    if (stage.n_trunks == 0) return;
    set_hidden(stage, sim, kSim, kNoSide, hidden_[0]);
    if (stage.n_inputs == plan.n_controls)
      set_hidden(stage, data, kData, kSim, hidden_[0]);
    else
      set_hidden(stage, data, kData, kNoSide, hidden_[1]);
  }

  template <class List>
  PYQMAP_INLINE void evaluate(SideState& state, const Sum& sum, List, Index, double* out) {
    *out = value_of(state, sum);
  }

  template <Sought kKind, Index kSides>
  PYQMAP_ONE_COPY void search_levels(SideState* const (&states)[kSides], const double* sought,
                                     Index, Index) {
    SearchArrays arrays[kSides];
    for (Index k = 0; k < kSides; ++k) arrays[k] = states[k]->search_arrays();
    const SearchTree tree = plan.tree;
    Index node;
    const auto find_raw = [&](Index) PYQMAP_INLINE_LAMBDA {
      PYQMAP_UNROLL(2)
      for (Index k = 0; k < kSides; ++k) *arrays[k].raw = raw_quantile(*states[k], node);
    };
    search<double, kKind>(tree, arrays, sought, 1, &node, find_raw);
    nodes[0] = node;
  }

  const Plan& plan;

 private:
  static void set_hidden(const Stage& stage, SideState& state, SideFlags side, SideFlags done,
                         float* hidden) {
    const auto input_of = [&](Index input) { return state.inputs.values[input]; };
    each_trunk(stage, side, done,
               [&](const Trunk& trunk) { trunk_for_event(trunk, input_of, hidden); });
    state.hidden = hidden;
  }

  PYQMAP_ONE_COPY void run_jobs(SideState& state, const Sum& sum) {
    for (Index index = 0; index < sum.n_jobs; ++index) {
      const Job& job = sum.jobs[index];
      if (job.shared && state.follows_sim) continue;
      slots[job.slot] = job.part.head ? apply_head(*job.part.head, state.hidden)
                                      : forest_for_event(job.part, state.inputs);
    }
  }

  PYQMAP_INLINE double value_of(SideState& state, const Sum& sum) {
    if (sum.n_jobs > 0) run_jobs(state, sum);
    double total = sum.bias;
    for (Index index = 0; index < sum.n_terms; ++index)
      total += sum.terms[index].coefficient * slots[sum.terms[index].slot];
    return linked(sum.link, 0, 1, total);
  }

  PYQMAP_INLINE double raw_quantile(SideState& state, Index node) {
    const Side& side = *state.side;
    double sum;
    if (plan.searches_in_place)
      sum = sum_from_table<double>(table_inputs(state, side.table), 0, &node);
    else
      sum = state.location[0] +
            state.scale[0] * value_of(state, side.levels[plan.tree.nodes[node].mid]);
    return linked(side.link, side.offset, side.factor, sum);
  }

  alignas(64) float hidden_[2][kMaxTrunks * kMaxWidth];
};

// Sets corrected[events.size * stage + event] for each stage.
void map_chain(const Plan& plan, const Events& events, Index event, Excursions* beyond,
               bool nearest, double* corrected) {
  SingleEvent batch(plan);
  const Index n_inputs = plan.n_controls + plan.n_stages;
  Index n_finite = 0;
  while (n_finite < n_inputs && is_finite(events.values_of(n_finite)[event])) ++n_finite;
  for (Index index = 0; index < plan.n_stages; ++index) {
    const Stage& stage = plan.stages[index];
    double* out = corrected + events.size * index + event;
    if (beyond)
      batch.set_inputs(stage, beyond->seen_events(), beyond->seen_results, event);
    else
      batch.set_inputs(stage, events, corrected, event);
    const bool is_usable = stage.n_inputs < n_finite
                               ? has_valid_codes(stage, events, event)
                               : is_finite(events.values_of(stage.n_inputs)[event]) &&
                                     conditions_usable(stage, events, event);
    if (is_usable) {
      map_stage(batch, stage, events, event, corrected, beyond, nearest, out);
    } else {
      *out = kNaN;
      if (beyond) beyond->seen_results[events.size * index + event] = kNaN;
    }
  }
}

// The same for an event that needs wrapping, or is beyond the rows.
PYQMAP_ONE_COPY void map_with_copies(const Plan& plan, const Events& given, Index event,
                                     bool nearest, double* corrected) {
  double wrapped_inputs[kMaxInputs], room[Excursions::kRoom * kMaxInputs], results[kMaxInputs];
  const Events events =
      plan.circles ? wrapped_events(plan, given, event, 1, wrapped_inputs) : given;
  const auto listed = static_cast<std::uint32_t>(plan.circles ? 0 : event);
  if (plan.input_borders && is_beyond_rows(plan, events, listed)) {
    Excursions beyond(plan, events, &listed, 1, false, room);
    map_chain(plan, beyond.events, 0, &beyond, nearest, results);
  } else {
    map_chain(plan, events, 0, nullptr, nearest, results);
  }
  for (Index index = 0; index < plan.n_stages; ++index)
    corrected[given.size * index + event] = results[index];
}

void map_singly(const Plan* plan, Index size, const double* inputs, Index n_keys,
                const std::uint64_t* keys, Index nearest, double* corrected) {
  const Events events{size, inputs, n_keys, keys};
  for (Index event = 0; event < size; ++event) {
    if (needs_wrapping(*plan, events, event, 1) ||
        (plan->input_borders && is_beyond_rows(*plan, events, event)))
      map_with_copies(*plan, events, event, nearest != 0, corrected);
    else
      map_chain(*plan, events, event, nullptr, nearest != 0, corrected);
  }
  if (plan->circles) into_data_intervals(*plan, size, corrected);
  if (plan->is_identity) restore_targets(*plan, events, corrected);
}

}  // namespace
}  // namespace pyqmap
