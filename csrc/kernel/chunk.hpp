// The quantiles of a chunk of events, evaluated only along each event's search path.
//
// The middle level is evaluated for all events, which splits them in two, and each half goes on to
// its own level. `order` lists the events so that every group is a dense run.
#pragma once

#include "atoms.hpp"
#include "forest_block.hpp"
#include "link.hpp"
#include "network.hpp"
#include "tail.hpp"

namespace pyqmap {
namespace {

// One side of a stage, for a chunk. Each array is indexed by event.
struct SideState {
  const Side* side;
  bool follows;  // whether the simulated side runs just before, so that shared jobs are done
  Inputs inputs;
  const float* hidden;  // [n_hidden * event + unit]
  double *location, *scale;
  double* middle;  // the quantile at which a search begins
  double* shares;  // [size * atom + event]
  Bracket* brackets;
};

class Chunk {
 public:
  // Divides `workspace` among the arrays. With null it only counts `bytes`.
  Chunk(const Plan& of_plan, Index n_events, void* workspace)
      : plan(of_plan),
        size(n_events),
        stride((n_events + 63) & ~Index{63}),
        base(reinterpret_cast<std::uintptr_t>(workspace)) {
    scratch.rows = take<Word>(kWords * plan.n_rows);
    scratch.slots = take<Word>(kWords * plan.n_split_slots);
    scratch.codes = take<Word>(8 * kWords * kCodeSegments);
    order = take<std::uint32_t>(size);
    spare = take<std::uint32_t>(size);
    starts = take<Index>(plan.n_levels + 2);
    below = take<std::int16_t>(size);
    value = take<double>(size);
    level = take<double>(size);
    continuum_at = take<double>(size * plan.n_atoms);
    levels = take<Level>(plan.n_atoms ? size : 0);
    goals = take<Goal>(plan.n_atoms ? size : 0);
    slots = take<double>(stride * plan.n_slots);
    ranks = take<Rank>(size * (plan.n_controls + 2 * plan.n_stages));
    hidden = take<float>(size * plan.n_hidden * lesser(plan.n_stages, Index{2}));
    SideState* const states[] = {&sim, &data};
    for (SideState* state : states) {
      state->location = take<double>(size);
      state->scale = take<double>(size);
      state->middle = take<double>(size);
      state->shares = take<double>(size * plan.n_atoms);
      state->brackets = take<Bracket>(size);
    }
  }

  // Start a stage on one side, conditioned on the events' columns as they are.
  void begin(const Stage& stage, const Side& side, const Events& events) {
    sim.inputs.count = stage.n_inputs;
    for (Index input = 0; input < stage.n_inputs; ++input)
      set_input(stage, sim, input, events.inputs + size * input, input);
    n_hidden = stage.n_hidden;
    trunks_for_events(stage, sim.inputs.values, size, hidden);
    sim.hidden = data.hidden = hidden;
    for (Index word = 0; word < kWords; ++word) {
      scratch.slots[word] = splat(0);
      scratch.slots[kWords + word] = splat(0xff);
    }
    prepare(stage, sim, side, false);
  }

  // Then the data side, conditioned on the controls and on `corrected[size * stage + event]`.
  void begin_data(const Stage& stage, const double* corrected) {
    data.inputs.count = stage.n_inputs;
    for (Index input = 0; input < plan.n_controls; ++input) {
      data.inputs.values[input] = sim.inputs.values[input];
      data.inputs.ranks[input] = sim.inputs.ranks[input];
    }
    for (Index input = plan.n_controls; input < stage.n_inputs; ++input)
      set_input(stage, data, input, corrected + size * (input - plan.n_controls),
                input + plan.n_stages);
    if (stage.n_inputs > plan.n_controls) {
      trunks_for_events(stage, data.inputs.values, size, hidden + size * n_hidden);
      data.hidden = hidden + size * n_hidden;
    }
    prepare(stage, data, stage.data, true);
  }

  // Bracket `value` among the quantiles of `sim`, while `data` takes the same path.
  void search_both(const Stage& stage, bool with_tails) {
    search([&](Index mid, const std::uint32_t* events, Index count, std::uint8_t* right) {
      compare(sim, value, mid, events, count, right);
      follow(mid, events, count, right);
    });
    if (!with_tails) return;
    each_tail(stage, [&](int end, const std::uint32_t* events, Index count) {
      search_tails(stage, sim, end, kValue, value, events, count);
      for (Index i = 0; i < count; ++i) level[events[i]] = stage.alphas[below[events[i]]];
      search_tails(stage, data, end, kLevel, level, events, count);
    });
  }

  // Bracket `sought` on one side: among its quantiles or, for `data` alone, among the alphas.
  void search_one(const Stage& stage, SideState& state, Sought kind, const double* sought) {
    state.follows = false;
    reset_brackets(state);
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
        raw_quantiles(sim, node.mid, order + first, count, sums);
        for (Index event = first; event < first + count; ++event) {
          double* q = out + n_levels * event;
          q[node.mid] = clamp(sums[event - first],
                              node.lo < 0 ? sim.side->low : q[node.lo],
                              node.hi == n_levels ? sim.side->high : q[node.hi]);
        }
      }
    }
  }

  std::size_t bytes = 0;
  SideState sim, data;
  double *value, *level;  // what the searches look for
  std::int16_t* below;    // where the last search found each event: see Stage::alphas
  double* continuum_at;   // [size * atom + event]; this and the next two are for atoms.hpp
  Level* levels;
  Goal* goals;

 private:
  template <class T>
  T* take(Index count) {
    const std::uintptr_t start = (base + bytes + 63) & ~std::uintptr_t{63};
    bytes = start - base + sizeof(T) * static_cast<std::size_t>(count);
    return reinterpret_cast<T*>(start);
  }

  void set_input(const Stage& stage, SideState& state, Index input, const double* values,
                 Index rank_row) {
    state.inputs.values[input] = values;
    state.inputs.ranks[input] = ranks + size * rank_row;
    rank_column(stage.grids[input], values, size, ranks + size * rank_row);
  }

  void reset_order() {
    for (Index event = 0; event < size; ++event) order[event] = static_cast<std::uint32_t>(event);
  }

  void prepare(const Stage& stage, SideState& state, const Side& side, bool follows) {
    state.side = &side;
    state.follows = follows;
    reset_order();
    evaluate(state, side.location, order, size, state.location);
    evaluate(state, side.scale, order, size, state.scale);
    for (Index atom = 0; atom < stage.n_atoms; ++atom) {
      double* share = state.shares + size * atom;
      evaluate(state, side.shares[atom], order, size, share);
      for (Index event = 0; event < size; ++event) share[event] = clamp(share[event], 0, 1);
    }
    reset_brackets(state);
  }

  void reset_brackets(SideState& state) {
    const Bracket whole{state.side->low, state.side->high};
    for (Index event = 0; event < size; ++event) state.brackets[event] = whole;
  }

  // out[i] for each of the listed events.
  void evaluate(const SideState& state, const Sum& sum, const std::uint32_t* events, Index count,
                double* __restrict out) {
    for (Index index = 0; index < sum.n_jobs; ++index) {
      const Job& job = sum.jobs[index];
      double* slot = slots + stride * job.slot;
      if (job.shared && state.follows) continue;
      if (const Head* head = job.part->head)
        for (Index i = 0; i < count; ++i)
          slot[i] = apply_head(*head, state.hidden + n_hidden * events[i]);
      else
        forest_for_events(*job.part, state.inputs, events, count, scratch, slot);
    }
    for (Index i = 0; i < count; ++i) out[i] = sum.bias;
    for (Index index = 0; index < sum.n_terms; ++index) {
      const Term term = sum.terms[index];
      const double* slot = slots + stride * term.slot;
      if (term.kept)
        for (Index i = 0; i < count; ++i) out[i] += term.coefficient * slot[events[i]];
      else
        for (Index i = 0; i < count; ++i) out[i] += term.coefficient * slot[i];
    }
    if (sum.link == kExp)
      for (Index i = 0; i < count; ++i) out[i] = portable_exp(out[i]);
    if (sum.link == kLogistic)
      for (Index i = 0; i < count; ++i) out[i] = logistic(out[i]);
  }

  // out[i] for each of the listed events, before the crossing rule.
  void raw_quantiles(const SideState& state, Index mid, const std::uint32_t* events, Index count,
                     double* __restrict out) {
    const Side& side = *state.side;
    evaluate(state, side.levels[mid], events, count, out);
    for (Index i = 0; i < count; ++i)
      out[i] = state.location[events[i]] + state.scale[events[i]] * out[i];
    if (side.link == kExp)
      for (Index i = 0; i < count; ++i) out[i] = side.offset + side.factor * portable_exp(out[i]);
    if (side.link == kLogistic)
      for (Index i = 0; i < count; ++i) out[i] = side.offset + side.factor * logistic(out[i]);
  }

  static double quantile(const SideState& state, Index event, double raw) {
    const Bracket bracket = state.brackets[event];
    return clamp(raw, bracket.lower, bracket.upper);
  }

  // By address, since a branch here would be mispredicted half of the time.
  static void narrow(Bracket& bracket, double q, std::uint8_t right) {
    std::memcpy(reinterpret_cast<char*>(&bracket) + sizeof q * (1u - right), &q, sizeof q);
  }

  // Sets `right` for the events whose quantile at level `mid` is at most what they seek.
  void compare(SideState& state, const double* sought, Index mid, const std::uint32_t* events,
               Index count, std::uint8_t* right) {
    alignas(64) double sums[kBlock];
    raw_quantiles(state, mid, events, count, sums);
    Bracket* const brackets = state.brackets;
    for (Index i = 0; i < count; ++i) {
      const Index event = events[i];
      const double q = clamp(sums[i], brackets[event].lower, brackets[event].upper);
      const bool goes_right = q <= sought[event];
      right[i] = goes_right;
      narrow(brackets[event], q, goes_right);
    }
    keep_middle(state, mid, events[0], count, sums);
  }

  void follow(Index mid, const std::uint32_t* events, Index count, const std::uint8_t* right) {
    alignas(64) double sums[kBlock];
    raw_quantiles(data, mid, events, count, sums);
    for (Index i = 0; i < count; ++i)
      narrow(data.brackets[events[i]], quantile(data, events[i], sums[i]), right[i]);
    keep_middle(data, mid, events[0], count, sums);
  }

  // At the first level the events are still in their own order.
  void keep_middle(SideState& state, Index mid, Index first, Index count, const double* sums) {
    if (mid != plan.nodes[0].mid) return;
    const double low = state.side->low, high = state.side->high;
    for (Index i = 0; i < count; ++i) state.middle[first + i] = clamp(sums[i], low, high);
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

  void search_tails(const Stage& stage, SideState& state, int end, Sought kind,
                    const double* sought, const std::uint32_t* events, Index count) {
    alignas(64) double stretches[kBlock];
    evaluate(state, state.side->tails[end].stretch, events, count, stretches);
    for (Index i = 0; i < count; ++i) {
      const Index event = events[i];
      below[event] = static_cast<std::int16_t>(
          search_tail(stage, *state.side, end, state.middle[event], stretches[i], kind,
                      sought[event], end * plan.n_levels, state.brackets[event]));
    }
  }

  // `visit` gets up to a block of the events that reach level `mid`, and says which go right.
  template <class Visit>
  void search(Visit visit) {
    reset_order();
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
  const Index size, stride;
  const std::uintptr_t base;
  BlockScratch scratch;
  std::uint32_t *order, *spare;
  Index* starts;
  double* slots;  // [stride * slot + event]
  Rank* ranks;
  float* hidden;
  Index n_hidden = 0;
};

}  // namespace
}  // namespace pyqmap
