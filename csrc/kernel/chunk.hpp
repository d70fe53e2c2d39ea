// A chunk of events, whose levels are evaluated only along each event's search path.
//
// A fitted map's levels come from tables: see in_place.hpp. For any other, `order_` lists the
// events by their node at each step of a search. So the events of one level are a dense span, which
// its forests take a block at a time.
#pragma once

#include "forest_block.hpp"
#include "network.hpp"
#include "stage.hpp"

namespace pyqmap {
namespace {

struct ManyEvents {
  using Lane = Doubles;
  using Inputs = ChunkInputs;
  template <class T, Index kRows>
  using Array = T*;
  static constexpr Index kLanesInGroup = kVectors;
  Index size, stride;
  bool is_placed = false;  // whether another map has worked out the simulated side
};

// The batch of many events: see stage.hpp.
class Chunk : public StageState<ManyEvents> {
 public:
  // Divides `workspace` among the arrays. With null it only counts `bytes`.
  Chunk(const Plan& of_plan, Index n_events, void* workspace)
      : plan(of_plan),
        capacity(plan.searches_in_place ? lesser(n_events, kSpan) : n_events),
        most_excursions(lesser(n_events, Index{4096})),
        base_(whole_lines(reinterpret_cast<std::uintptr_t>(workspace))) {
    size = 0;
    // The extra cache line keeps the rows of an array from sharing their cache sets.
    stride = (capacity + kGroup - 1) / kGroup * kGroup + 8;
    const Index atom_events = plan.n_atoms > 0 ? stride : 0;
    scratch_.rows = take<Word>(kWords * plan.n_rows);
    scratch_.sets = take<Word>(kWords * plan.n_leaf_sets);
    scratch_.codes = take<Word>(8 * kWords * kCodeSegments);
    wrapped_inputs = take<double>(plan.circles ? n_events * (plan.n_controls + plan.n_stages) : 0);
    order_ = take<std::uint32_t>(stride);
    tail_events = take<std::uint32_t>(stride);
    spans_ = take<Span>(plan.tree.n_paths);
    nodes = take<Index>(stride);
    below = take<std::int16_t>(stride);
    framed = take<double>(plan.has_frames ? stride : 0);
    if (plan.input_borders) {
      const Index n_inputs = plan.n_controls + plan.n_stages;
      listed_beyond = take<std::uint32_t>(n_events);
      excursion_room = take<double>(Excursions::kRoom * n_inputs * most_excursions);
      excursion_results = take<double>(plan.n_stages * greater(most_excursions, plan.n_levels));
      at_border = take<double>(stride);
      stand_in = take<double>(stride);
      carries = take<Carries>(lesser(capacity, most_excursions));
    }
    value = take<double>(stride);
    place = take<double>(plan.n_tables > 0 ? stride : 0);
    moved = take<double>(stride);
    alpha_at_atom = take<double>(stride * plan.n_atoms);
    among = take<AmongAtoms>(atom_events);
    sim_cdfs = take<DrawnCdf>(atom_events);
    goals = take<Goal>(atom_events);
    slots = take<double>(stride * plan.n_slots);
    rank_stride_ = n_events + 32;  // with a cache line more, as above
    ranks_ = take<Rank>(rank_stride_ * (plan.n_controls + 2 * plan.n_stages));
    hidden_ = take<float>(capacity * plan.n_hidden * lesser(plan.n_stages, Index{2}));
    SideState* const states[] = {&sim, &data};
    for (SideState* state : states) {
      state->location = take<double>(stride);
      state->scale = take<double>(stride);
      state->middle = take<double>(stride);
      state->shares = take<double>(stride * plan.n_atoms);
      state->weights = take<double>(stride * plan.n_tables);
      state->raw = take<double>(stride);
      state->lower = take<double>(stride);
      state->upper = take<double>(stride);
    }
    own_placement_ = {sim.lower, sim.upper, place, below, false};
  }

  // Takes as many events from `first` on as there is room for, and gives one side their own inputs.
  SideState& set_inputs(const Stage& stage, SideFlags side, const Events& events, Index first) {
    SideState& state = rank_inputs(stage, side, stage.n_inputs, events, first);
    set_hidden(stage, state, side, kNoSide, hidden_);
    return state;
  }

  // The same for the first `n_inputs` alone, and without the networks.
  SideState& rank_inputs(const Stage& stage, SideFlags side, Index n_inputs, const Events& events,
                         Index first) {
    size = lesser(events.size - first, capacity);
    first_ = first;
    pad_last_group(value, size);
    if (plan.n_tables > 0 && !is_placed) pad_last_group(place, size);
    if (stage.n_atoms > 0) pad_last_group(moved, size);
    for (Index atom = stage.first_inner; atom < stage.first_high; ++atom)
      pad_last_group(alpha_at_atom + stride * atom, size);
    SideState& state = side == kSim ? sim : data;
    state.inputs.count = stage.n_inputs;
    for (Index input = 0; input < n_inputs; ++input)
      set_input(stage, state, input, events.values_of(input) + first, input);
    n_hidden_ = stage.n_hidden;
    for (Index word = 0; word < kWords; ++word) {
      scratch_.sets[word] = splat(0);
      scratch_.sets[kWords + word] = splat(0xff);
    }
    return state;
  }

  // Lets the events from `first` on have their simulated side in a shared `Placement`, or in the
  // chunk's own arrays if that is empty.
  void share_placement(const Placement& shared, Index first) {
    const Placement& used = shared.lower ? shared : own_placement_;
    const Index start = shared.lower ? first : 0;
    sim.lower = used.lower + start;
    sim.upper = used.upper + start;
    place = used.place + start;
    below = used.below + start;
    is_placed = used.is_known;
  }

  // After the simulated side, gives the data side the same controls, and the earlier targets from
  // corrected[n_events * stage + event].
  void set_corrected_inputs(const Stage& stage, const double* corrected, Index n_events) {
    data.inputs.count = stage.n_inputs;
    for (Index input = 0; input < plan.n_controls; ++input) {
      data.inputs.values[input] = sim.inputs.values[input];
      data.inputs.ranks[input] = sim.inputs.ranks[input];
    }
    for (Index input = plan.n_controls; input < stage.n_inputs; ++input)
      set_input(stage, data, input, corrected + n_events * (input - plan.n_controls),
                input + plan.n_stages);
    if (stage.n_inputs == plan.n_controls)
      set_hidden(stage, data, kData, is_placed ? kNoSide : kSim, hidden_);
    else
      set_hidden(stage, data, kData, kNoSide, hidden_ + size * n_hidden_);
  }

  // out[i] is the value of `sum` for events[i].
  template <class List>
  PYQMAP_ONE_COPY void evaluate(const SideState& state, const Sum& sum, List events, Index count,
                                double* __restrict out) {
    for (Index index = 0; index < sum.n_jobs; ++index) {
      const Job& job = sum.jobs[index];
      double* slot = slots + stride * job.slot;
      if (job.shared && state.follows_sim) continue;
      pad_last_group(slot, count);
      if (const Head* head = job.part.head)
        for (Index i = 0; i < count; ++i)
          slot[i] = apply_head(*head, state.hidden + n_hidden_ * events[i]);
      else
        forest_for_events(job.part, state.inputs, events, count, scratch_, slot);
    }
    pad_last_group(out, count);
    if (sum.n_terms == 0) fill(out, count, sum.bias);
    const double bias = sum.bias;
    for (Index index = 0; index < sum.n_terms; ++index) {
      const Term term = sum.terms[index];
      const double* slot = slots + stride * term.slot;
      if (term.kept)
        for (Index i = 0; i < count; ++i)
          out[i] = (index == 0 ? bias : out[i]) + term.coefficient * slot[events[i]];
      else
        for (Index i = 0; i < count; ++i)
          out[i] = (index == 0 ? bias : out[i]) + term.coefficient * slot[i];
    }
    link_all(sum.link, 0, 1, out, count);
  }

  // out[i] is the quantile of one level for events[i], before the crossing rule.
  template <class List>
  PYQMAP_ONE_COPY void raw_quantiles(const SideState& state, Index level, List events, Index count,
                                     double* __restrict out) {
    const Side& side = *state.side;
    evaluate(state, side.levels[level], events, count, out);
    // Shortcut::kFixedLocation: imported Boosters have one location and scale for all events. Read
    // for each event, they make 100 trees a level take 1.09 times as long, and 30 trees 1.13 times,
    // on an Intel Ice Lake.
    if (side.location.n_terms == 0 && side.scale.n_terms == 0 && uses(Shortcut::kFixedLocation)) {
      const double location = state.location[0], scale = state.scale[0];
      for (Index i = 0; i < count; ++i) out[i] = location + scale * out[i];
    } else {
      for (Index i = 0; i < count; ++i)
        out[i] = state.location[events[i]] + state.scale[events[i]] * out[i];
    }
    link_all(side.link, side.offset, side.factor, out, count);
  }

  template <Sought kKind, Index kSides>
  PYQMAP_ONE_COPY void search_levels(SideState* const (&states)[kSides], const double* sought,
                                     Index first, Index count) {
    sought += first;
    Index* const at = nodes + first;
    TableInputs inputs[kSides];
    SearchArrays arrays[kSides];
    const Side* sides[kSides];
    for (Index k = 0; k < kSides; ++k) {
      sides[k] = states[k]->side;
      inputs[k] = table_inputs(*states[k], sides[k]->table, first);
      arrays[k] = states[k]->search_arrays(first);
    }
    search<Doubles, kKind>(plan.tree, arrays, sought, count, at, [&](Index first_node) {
      if (plan.searches_in_place)
        for (Index k = 0; k < kSides; ++k)
          raw_in_place(*sides[k], inputs[k], at, count, arrays[k].raw);
      else
        raw_by_node(states, kSides, first_node);
    });
  }

  const Plan& plan;
  const Index capacity;
  const Index most_excursions;  // events beyond the rows that are mapped at once
  std::size_t bytes = 0;
  double* wrapped_inputs;  // room for those of all events, if some input is periodic
  std::uint32_t* listed_beyond = nullptr;
  double *excursion_room = nullptr, *excursion_results = nullptr;

 private:
  // The events at one node are order_[begin : end].
  struct Span {
    Index begin, end;
  };

  // Rounds up to a multiple of a cache line.
  static std::uintptr_t whole_lines(std::uintptr_t n_bytes) { return (n_bytes + 63) / 64 * 64; }

  template <class T>
  T* take(Index count) {
    const std::uintptr_t start = base_ + bytes;
    bytes += whole_lines(sizeof(T) * static_cast<std::size_t>(count));
    return reinterpret_cast<T*>(start);
  }

  PYQMAP_ONE_COPY void set_input(const Stage& stage, SideState& state, Index input,
                                 const double* values, Index rank_row) {
    state.inputs.values[input] = values;
    Rank* const ranks = ranks_ + rank_stride_ * rank_row + first_;
    state.inputs.ranks[input] = ranks;
    if (stage.rankings[input].n_points > 0) rank_column(stage.rankings[input], values, size, ranks);
  }

  void set_hidden(const Stage& stage, SideState& state, SideFlags side, SideFlags done,
                  float* hidden) {
    each_trunk(stage, side, done, [&](const Trunk& trunk) {
      trunk_for_events(trunk, state.inputs.values, size, n_hidden_, hidden);
    });
    state.hidden = hidden;
  }

  // Divides the span of `parent` between its two children, to which its events have just moved.
  void split_span(Index parent) {
    const auto [begin, end] = spans_[parent];
    std::uint32_t* const right_events = tail_events;  // which is not in use until the search ends
    Index left_end = begin, n_right = 0;
    for (Index i = begin; i < end; ++i) {
      // The event goes into both lists, and one of them grows. A branch would be mispredicted.
      const std::uint32_t event = order_[i];
      const Index went_right = nodes[event] & 1;
      order_[left_end] = right_events[n_right] = event;
      left_end += 1 - went_right;
      n_right += went_right;
    }
    std::memcpy(order_ + left_end, right_events,
                sizeof *order_ * static_cast<std::size_t>(n_right));
    spans_[2 * parent] = {begin, left_end};
    spans_[2 * parent + 1] = {left_end, end};
  }

  // The `find_raw` of search.hpp, for any map: it evaluates each node's level for the events at
  // that node. The sides take each block in turn, since they may share its jobs.
  PYQMAP_ONE_COPY void raw_by_node(SideState* const* states, Index n_sides, Index first_node) {
    if (first_node == 1) {
      for (Index event = 0; event < size; ++event)
        order_[event] = static_cast<std::uint32_t>(event);
      spans_[1] = {0, size};
    }
    const Node* const tree = plan.tree.nodes;
    for (Index node = first_node; node < 2 * first_node; ++node) {
      const bool is_left_child = node % 2 == 0;
      if (is_left_child && !(tree[node].has_ended() && tree[node + 1].has_ended()))
        split_span(node / 2);
      if (tree[node].has_ended()) continue;
      for (Index first = spans_[node].begin; first < spans_[node].end; first += kBlock) {
        const Index count = lesser(spans_[node].end - first, kBlock);
        const std::uint32_t* events = order_ + first;
        for (Index k = 0; k < n_sides; ++k) {
          alignas(64) double block[kBlock];
          raw_quantiles(*states[k], tree[node].mid, events, count, block);
          double* const raw = states[k]->raw;
          for (Index i = 0; i < count; ++i) raw[events[i]] = block[i];
        }
      }
    }
  }

  const std::uintptr_t base_;
  Placement own_placement_;
  BlockScratch scratch_;
  std::uint32_t* order_;
  Span* spans_;  // [node]
  Rank* ranks_;  // of all events, since later stages read them too
  Index rank_stride_, first_ = 0;
  float* hidden_;
  Index n_hidden_ = 0;
};

}  // namespace
}  // namespace pyqmap
