// The quantiles of a chunk of events, evaluated only along each event's search path.
//
// The middle level is evaluated for all events, which splits them in two, and each half goes on to
// its own level. `order` lists the events so that every group is a dense run.
#pragma once

#include "atoms.hpp"
#include "forest_block.hpp"
#include "in_place.hpp"
#include "network.hpp"
#include "tail.hpp"

namespace pyqmap {
namespace {

constexpr Index kInPlaceEvents = 512;  // at a time, so that their arrays stay in cache

class Chunk {
 public:
  // Divides `workspace` among the arrays. With null it only counts `bytes`.
  Chunk(const Plan& of_plan, Index n_events, void* workspace)
      : capacity(of_plan.n_paths ? lesser(n_events, kInPlaceEvents) : n_events),
        stride(((capacity + kGroup - 1) & -kGroup) + 8),
        plan(of_plan),
        base(reinterpret_cast<std::uintptr_t>(workspace)) {
    scratch.rows = take<Word>(kWords * plan.n_rows);
    scratch.slots = take<Word>(kWords * plan.n_split_slots);
    scratch.codes = take<Word>(8 * kWords * kCodeSegments);
    order = take<std::uint32_t>(stride);
    spare = take<std::uint32_t>(stride);
    starts = take<Index>(plan.n_levels + 2);
    nodes = take<Index>(plan.n_paths ? stride : 0);
    below = take<std::int16_t>(stride);
    value = take<double>(stride);
    place = plan.n_tables ? take<double>(stride) : value;
    level = take<double>(stride);
    continuum_at = take<double>(stride * plan.n_atoms);
    levels = take<Level>(plan.n_atoms ? stride : 0);
    goals = take<Goal>(plan.n_atoms ? stride : 0);
    slots = take<double>(stride * plan.n_slots);
    ranks = take<Rank>(stride * (plan.n_controls + 2 * plan.n_stages));
    hidden = take<float>(capacity * plan.n_hidden * lesser(plan.n_stages, Index{2}));
    SideState* const states[] = {&sim, &data};
    for (SideState* state : states) {
      state->location = take<double>(stride);
      state->scale = take<double>(stride);
      state->middle = take<double>(stride);
      state->shares = take<double>(stride * plan.n_atoms);
      state->weights = take<double>(stride * plan.n_tables);
      state->stride = stride;
      state->raw = take<double>(plan.n_paths ? stride : 0);
      state->lower = take<double>(stride);
      state->upper = take<double>(stride);
    }
  }

  // Start a stage on one side, for as many events from `first` on as there is room for. It is
  // conditioned on their columns as they are.
  void begin(const Stage& stage, const Side& side, const Events& events, Index first) {
    size = lesser(events.size - first, capacity);
    sim.inputs.count = stage.n_inputs;
    for (Index input = 0; input < stage.n_inputs; ++input)
      set_input(stage, sim, input, events.inputs + events.size * input + first, input);
    n_hidden = stage.n_hidden;
    trunks_for_events(stage, &side == &stage.sim ? kSim : kData, sim.inputs.values, size, hidden);
    sim.hidden = data.hidden = hidden;
    for (Index word = 0; word < kWords; ++word) {
      scratch.slots[word] = splat(0);
      scratch.slots[kWords + word] = splat(0xff);
    }
    prepare(stage, sim, side, false);
  }

  // Then the data side, conditioned on the controls and on `corrected[n_events * stage + event]`.
  void begin_data(const Stage& stage, const double* corrected, Index n_events) {
    data.inputs.count = stage.n_inputs;
    for (Index input = 0; input < plan.n_controls; ++input) {
      data.inputs.values[input] = sim.inputs.values[input];
      data.inputs.ranks[input] = sim.inputs.ranks[input];
    }
    for (Index input = plan.n_controls; input < stage.n_inputs; ++input)
      set_input(stage, data, input, corrected + n_events * (input - plan.n_controls),
                input + plan.n_stages);
    const bool has_same_inputs = stage.n_inputs == plan.n_controls;
    float* const own = has_same_inputs ? hidden : hidden + size * n_hidden;
    trunks_for_events(stage, kData, data.inputs.values, size, own, has_same_inputs ? kSim : 0);
    data.hidden = own;
    prepare(stage, data, stage.data, true);
  }

  // out[event] is the place of values[event] on this side. They may be the same array.
  void find_places(const SideState& state, const double* values, double* out) const {
    const Warp& warp = state.side->warp;
    if (warp.n_tables == 0 && values == out) return;
    for (Index event = 0; event < size; ++event)
      out[event] = place_of(warp, state.weights_of(event), values[event]);
  }

  // Bracket `place` among the quantiles of `sim`, while `data` takes the same path.
  void search_both(const Stage& stage, bool with_tails) {
    search_levels_of_both();
    if (!with_tails) return;
    each_tail(stage, [&](int end, const std::uint32_t* events, Index count) {
      search_tails(stage, sim, end, kValue, place, events, count);
      for (Index i = 0; i < count; ++i) level[events[i]] = stage.alphas[below[events[i]]];
      search_tails(stage, data, end, kLevel, level, events, count);
    });
  }

  // Bracket `sought` on one side: among its quantiles or, for `data` alone, among the alphas.
  PYQMAP_ONE_COPY void search_one(const Stage& stage, SideState& state, Sought kind,
                                  const double* sought) {
    state.follows = false;
    reset_brackets(state);
    if (plan.n_paths)
      search_in_place([&](Index first_node) {
        raw_in_place(state, first_node);
        step_one(state, kind == kLevel ? plan.alpha_of_node : nullptr, sought, nodes, size);
      });
    else
      search([&](Index mid, const std::uint32_t* events, Index count, std::uint8_t* right) {
        if (kind == kValue) return compare(state, sought, mid, events, count, right);
        for (Index i = 0; i < count; ++i) right[i] = stage.alphas[mid + 1] <= sought[events[i]];
        follow(mid, events, count, right);
      });
    each_tail(stage, [&](int end, const std::uint32_t* events, Index count) {
      search_tails(stage, state, end, kind, sought, events, count);
    });
  }

  // out[n_levels * event + level], from the side given to `begin`.
  void all_levels(double* out) {
    const Index n_levels = plan.n_levels;
    for (Index first = 0; first < size; first += kBlock) {
      const Index count = lesser(size - first, kBlock);
      for (Index index = 0; index < n_levels; ++index) {
        const Node node = plan.nodes[index];
        alignas(64) double sums[kBlock];
        raw_quantiles(sim, node.mid, InOrder{first}, count, sums);
        for (Index event = first; event < first + count; ++event) {
          double* q = out + n_levels * event;
          q[node.mid] = clamp(sums[event - first], node.lo < 0 ? sim.side->low : q[node.lo],
                              node.hi == n_levels ? sim.side->high : q[node.hi]);
        }
      }
    }
  }

  const Index capacity, stride;
  Index size = 0;  // of the events at hand
  std::size_t bytes = 0;
  SideState sim, data;
  double* value;          // the target's, dithered if there is a step
  double *place, *level;  // what the searches look for
  std::int16_t* below;    // where the last search found each event: see Stage::alphas
  double* continuum_at;   // [stride * atom + event]; this and the next two are for atoms.hpp
  Level* levels;
  Goal* goals;

 private:
  template <class T>
  T* take(Index count) {
    const std::uintptr_t start = (base + bytes + 63) & ~std::uintptr_t{63};
    bytes = start - base + sizeof(T) * static_cast<std::size_t>(count);
    return reinterpret_cast<T*>(start);
  }

  PYQMAP_ONE_COPY void set_input(const Stage& stage, SideState& state, Index input,
                                 const double* values, Index rank_row) {
    state.inputs.values[input] = values;
    state.inputs.ranks[input] = ranks + stride * rank_row;
    rank_column(stage.grids[input], values, size, ranks + stride * rank_row);
  }

  PYQMAP_ONE_COPY void prepare(const Stage& stage, SideState& state, const Side& side,
                               bool follows) {
    state.side = &side;
    state.follows = follows;
    evaluate(state, side.location, InOrder{}, size, state.location);
    evaluate(state, side.scale, InOrder{}, size, state.scale);
    for (Index atom = 0; atom < stage.n_atoms; ++atom) {
      double* share = state.shares + stride * atom;
      evaluate(state, side.shares[atom], InOrder{}, size, share);
      for (Index event = 0; event < size; ++event) share[event] = clamp(share[event], 0, 1);
    }
    for (Index table = 0; table < side.warp.n_tables; ++table)
      evaluate(state, side.warp.weights[table], InOrder{}, size, state.weights + stride * table);
    if (side.warp.n_tables)
      for (Index event = 0; event < size; ++event)
        normalise(side.warp, state.weights + event, stride);
  }

  PYQMAP_ONE_COPY void reset_brackets(SideState& state) {
    fill(state.lower, size, state.side->low);
    fill(state.upper, size, state.side->high);
  }

  // out[i] for each of the listed events.
  template <class List>
  PYQMAP_ONE_COPY void evaluate(const SideState& state, const Sum& sum, List events, Index count,
                                double* __restrict out) {
    for (Index index = 0; index < sum.n_jobs; ++index) {
      const Job& job = sum.jobs[index];
      double* slot = slots + stride * job.slot;
      if (job.shared && state.follows) continue;
      if (const Head* head = job.part.head)
        for (Index i = 0; i < count; ++i)
          slot[i] = apply_head(*head, state.hidden + n_hidden * events[i]);
      else
        forest_for_events(job.part, state.inputs, events, count, scratch, slot);
    }
    if (sum.n_terms == 0) fill(out, count, sum.bias);
    const double bias = sum.bias;
    for (Index index = 0; index < sum.n_terms; ++index) {
      const Term term = sum.terms[index];
      const double* slot = slots + stride * term.slot;
      if (term.kept)
        for (Index i = 0; i < count; ++i)
          out[i] = (index ? out[i] : bias) + term.coefficient * slot[events[i]];
      else
        for (Index i = 0; i < count; ++i)
          out[i] = (index ? out[i] : bias) + term.coefficient * slot[i];
    }
    link_all(sum.link, 0, 1, out, count);
  }

  // out[i] for each of the listed events, before the crossing rule.
  template <class List>
  PYQMAP_ONE_COPY void raw_quantiles(const SideState& state, Index mid, List events, Index count,
                                     double* __restrict out) {
    const Side& side = *state.side;
    evaluate(state, side.levels[mid], events, count, out);
    if (side.location.n_terms == 0 && side.scale.n_terms == 0) {  // as with imported Boosters
      const double location = state.location[0], scale = state.scale[0];
      for (Index i = 0; i < count; ++i) out[i] = location + scale * out[i];
    } else {
      for (Index i = 0; i < count; ++i)
        out[i] = state.location[events[i]] + state.scale[events[i]] * out[i];
    }
    link_all(side.link, side.offset, side.factor, out, count);
  }

  // Sets `right` for the events whose quantile at level `mid` is at most what they seek.
  void compare(SideState& state, const double* sought, Index mid, const std::uint32_t* events,
               Index count, std::uint8_t* __restrict right) {
    alignas(64) double sums[kBlock];
    raw_quantiles(state, mid, events, count, sums);
    double* const upper = state.upper;
    const Index to_lower = state.lower - upper;
    for (Index i = 0; i < count; ++i) {
      const Index event = events[i];
      const double q = clamp(sums[i], upper[to_lower + event], upper[event]);
      right[i] = q <= sought[event];
      upper[(to_lower & -Index{right[i]}) + event] = q;  // a branch would often be mispredicted
    }
    if (mid == plan.nodes[0].mid) keep_middle(state, events[0], count, sums);
  }

  void follow(Index mid, const std::uint32_t* events, Index count, const std::uint8_t* right) {
    alignas(64) double sums[kBlock];
    raw_quantiles(data, mid, events, count, sums);
    double* const upper = data.upper;
    const Index to_lower = data.lower - upper;
    for (Index i = 0; i < count; ++i) {
      const Index event = events[i];
      upper[(to_lower & -Index{right[i]}) + event] =
          clamp(sums[i], upper[to_lower + event], upper[event]);
    }
    if (mid == plan.nodes[0].mid) keep_middle(data, events[0], count, sums);
  }

  // At the first level the events are still in their own order.
  static void keep_middle(SideState& state, Index first, Index count, const double* sums) {
    const double low = state.side->low, high = state.side->high;
    for (Index i = 0; i < count; ++i) state.middle[first + i] = clamp(sums[i], low, high);
  }

  // The events are at the nodes from `first_node` up to twice that.
  PYQMAP_ONE_COPY void raw_in_place(SideState& state, Index first_node) {
    const auto with = [&](auto pick) { raw_at_nodes(state, slots, stride, size, pick); };
    if (first_node == 1) {
      with([](const double* table, Index) { return repeated(table[1]); });
      return keep_middle(state, 0, size, state.raw);
    }
#ifdef PYQMAP_PERMUTES
    if (first_node <= kPermuted)
      return with([at = nodes, start = first_node & kPermuted](const double* table, Index i) {
        return permuted(table + start, load<Indices>(at + i));
      });
#endif
    with([at = nodes](const double* table, Index i) { return picked(table, at + i); });
  }

  void search_levels_of_both() {
#ifdef PYQMAP_PERMUTES
    if (plan.n_paths && fits_registers(*sim.side) && fits_registers(*data.side)) {
      search_in_registers(sim, data, slots, stride, place, nodes, size);
      return read_paths();
    }
#endif
    reset_brackets(sim);
    reset_brackets(data);
    if (plan.n_paths)
      search_in_place([&](Index first_node) {
        raw_in_place(sim, first_node);
        raw_in_place(data, first_node);
        step_both(sim, data, place, nodes, size);
      });
    else
      search([&](Index mid, const std::uint32_t* events, Index count, std::uint8_t* right) {
        compare(sim, place, mid, events, count, right);
        follow(mid, events, count, right);
      });
  }

  template <class Visit>
  void search_in_place(Visit visit) {
    fill(nodes, stride, Index{1});
    for (Index first_node = 1; first_node < plan.n_paths; first_node *= 2) visit(first_node);
    read_paths();
  }

  // Sets `below`, and lists the events beyond the outermost levels as `search` does.
  void read_paths() {
    const Index count = size, last = plan.n_paths - 1;
    Index n_low = 0, first_high = count;
    const std::int16_t* below_of_path = plan.below_of_path;
    for (Index event = 0; event < count; ++event) {
      const Index path = nodes[event] & last;
      below[event] = below_of_path[path];
      if (PYQMAP_RARELY(((path + 1) & last) < 2))
        order[path ? --first_high : n_low++] = static_cast<std::uint32_t>(event);
    }
    starts[0] = 0, starts[1] = n_low;
    starts[plan.n_levels] = first_high, starts[plan.n_levels + 1] = count;
  }

  // `visit` gets up to a block of the events that the last search left in a tail.
  template <class Visit>
  void each_tail(const Stage& stage, Visit visit) {
    for (int end = 0; end < 2; ++end) {
      if (stage.sim.tails[end].n_knots == 0) continue;
      const Index* group = starts + end * plan.n_levels;
      for (Index first = group[0]; first < group[1]; first += kBlock)
        visit(end, order + first, lesser(group[1] - first, kBlock));
    }
  }

  PYQMAP_ONE_COPY void search_tails(const Stage& stage, SideState& state, int end, Sought kind,
                                    const double* sought, const std::uint32_t* events,
                                    Index count) {
    alignas(64) double stretches[kBlock];
    evaluate(state, state.side->tails[end].stretch, events, count, stretches);
    for (Index i = 0; i < count; ++i) {
      const Index event = events[i];
      Bracket bracket = state.bracket(event);
      below[event] = static_cast<std::int16_t>(
          search_tail(stage, *state.side, end, state.middle[event], stretches[i], kind,
                      sought[event], end * plan.n_levels, bracket));
      state.lower[event] = bracket.lower, state.upper[event] = bracket.upper;
    }
  }

  // `visit` gets up to a block of the events that reach level `mid`, and says which go right.
  template <class Visit>
  void search(Visit visit) {
    for (Index event = 0; event < size; ++event) order[event] = static_cast<std::uint32_t>(event);
    starts[0] = 0;  // the events with `below` == k are order[starts[k] : starts[k + 1]]
    starts[plan.n_levels + 1] = size;
    for (Index index = 0; index < plan.n_levels; ++index) {
      const Node node = plan.nodes[index];
      const Index end = starts[node.hi + 1];
      Index left_end = starts[node.lo + 1], n_right = 0;
      for (Index first = left_end; first < end; first += kBlock) {
        const Index count = lesser(end - first, kBlock);
        std::uint8_t right[kBlock];
        visit(node.mid, order + first, count, right);
        for (Index i = 0; i < count; ++i) {
          order[left_end] = spare[n_right] = order[first + i];
          left_end += 1 - right[i];
          n_right += right[i];
        }
      }
      std::memcpy(order + left_end, spare, sizeof *order * static_cast<std::size_t>(n_right));
      starts[node.mid + 1] = left_end;
    }
    for (Index k = 0; k <= plan.n_levels; ++k)
      for (Index i = starts[k]; i < starts[k + 1]; ++i)
        below[order[i]] = static_cast<std::int16_t>(k);
  }

  const Plan& plan;
  const std::uintptr_t base;
  BlockScratch scratch;
  std::uint32_t *order, *spare;
  Index *starts, *nodes;
  double* slots;  // [stride * slot + event]
  Rank* ranks;
  float* hidden;
  Index n_hidden = 0;
};

}  // namespace
}  // namespace pyqmap
