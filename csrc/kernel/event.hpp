// The entry point for single events. It keeps all its state on the stack, and does the arithmetic
// of chunk.hpp and batch.hpp in the same order.
#pragma once

#include "atoms.hpp"
#include "forest_event.hpp"
#include "link.hpp"
#include "network.hpp"
#include "tail.hpp"

namespace pyqmap {
namespace {

// One side of a stage, for one event.
struct EventSide : EventInputs {
  const Side* side;
  bool follows;  // whether the simulated side runs just before, so that shared jobs are done
  double* slots;
  const float* hidden;
  double location, scale, middle, shares[kMaxAtoms], weights[kMaxWarpTables];
  Bracket bracket;

  void set_input(const Stage& stage, Index input, double value) {
    values[input] = value;
    ranks[input] = rank_of(stage.grids[input], value);
  }

  void set_hidden(const Stage& stage, Sides of_side, int done, float* memory) {
    if (stage.n_trunks)
      apply_trunks<1>(
          stage, of_side, done, [&](Index, Index i) { return values[i]; }, memory);
    hidden = memory;
  }

  void prepare(const Stage& stage, const Side& of_side, bool follows_sim) {
    side = &of_side;
    follows = follows_sim;
    columns = nullptr;
    location = evaluate(side->location);
    scale = evaluate(side->scale);
    for (Index atom = 0; atom < stage.n_atoms; ++atom)
      shares[atom] = clamp(evaluate(side->shares[atom]), 0, 1);
    for (Index table = 0; table < side->warp.n_tables; ++table)
      weights[table] = evaluate(side->warp.weights[table]);
    normalise(side->warp, weights, 1);
    bracket = {side->low, side->high};
  }

  double place(double value) const { return place_of(side->warp, {weights, 1}, value); }
  Found found() const { return {bracket, {weights, 1}}; }

  double evaluate(const Sum& sum) {
    for (Index index = 0; index < sum.n_jobs; ++index) {
      const Job& job = sum.jobs[index];
      if (job.shared && follows) continue;
      slots[job.slot] =
          job.part.head ? apply_head(*job.part.head, hidden) : forest_for_event(job.part, *this);
    }
    double total = sum.bias;
    for (Index index = 0; index < sum.n_terms; ++index)
      total += sum.terms[index].coefficient * slots[sum.terms[index].slot];
    return linked(sum.link, total);
  }

  double quantile(const Plan& plan, Index level) {
    const double raw = through_link(*side, location + scale * evaluate(side->levels[level]));
    const double q = clamp(raw, bracket.lower, bracket.upper);
    if (level == plan.nodes[0].mid) middle = q;
    return q;
  }

  void narrow(double q, bool right) { (right ? bracket.lower : bracket.upper) = q; }

  // Goes on from a search that ended with `below`, if that is in a tail.
  Index into_tail(const Plan& plan, const Stage& stage, Sought kind, double sought, Index below) {
    const int end = below > 0;
    if (below != end * plan.n_levels || side->tails[end].n_knots == 0) return below;
    const double stretch = evaluate(side->tails[end].stretch);
    return search_tail(stage, *side, end, middle, stretch, kind, sought, below, bracket);
  }
};

// Returns how many levels lie at or below the event. `visit` says whether level `mid` does.
template <class Visit>
inline Index bisect(Index n_levels, Visit visit) {
  Index lo = -1, hi = n_levels;
  while (hi - lo > 1) {
    const Index mid = (lo + hi) >> 1;
    (visit(mid) ? lo : hi) = mid;
  }
  return hi;
}

inline Index search_one(const Plan& plan, const Stage& stage, EventSide& state, Sought kind,
                        double sought) {
  state.follows = false;
  state.bracket = {state.side->low, state.side->high};
  const Index below = bisect(plan.n_levels, [&](Index mid) {
    const double q = state.quantile(plan, mid);
    const bool right = (kind == kValue ? q : stage.alphas[mid + 1]) <= sought;
    state.narrow(q, right);
    return right;
  });
  return state.into_tail(plan, stage, kind, sought, below);
}

inline double map_with_atoms(const Plan& plan, const Stage& stage, Start start, double random,
                             EventSide& sim, EventSide& data) {
  const auto cdf = [&](EventSide& state, double at) {
    const Index below = search_one(plan, stage, state, kValue, at);
    return continuum_cdf(stage, &state == &sim ? stage.sim : stage.data, at, state.bracket, below);
  };
  const Level level = level_in_sim(stage, start.y, random, cdf(sim, start.place), {sim.shares, 1});
  double continuum_at[kMaxAtoms] = {};
  for (Index atom = stage.first_inner; atom < stage.first_high; ++atom)
    continuum_at[atom] = cdf(data, data.place(stage.atoms[atom].crossing));
  const Goal goal = goal_in_data(stage, level, {data.shares, 1}, {continuum_at, 1});
  const Index below = goal.level < 0 ? 0 : search_one(plan, stage, data, kLevel, goal.level);
  return atom_result(stage, start, sim.bracket, goal, data.found(), below);
}

inline double map_stage(const Plan& plan, const Stage& stage, double y, double random, bool nearest,
                        EventSide& sim, EventSide& data) {
  const double value = spread_value(stage, y, random);
  sim.prepare(stage, stage.sim, false);
  data.prepare(stage, stage.data, true);
  const Start start{y, value, sim.place(value)};
  if (stage.n_atoms && !nearest) return map_with_atoms(plan, stage, start, random, sim, data);
  const Index below = bisect(plan.n_levels, [&](Index mid) {
    const double q = sim.quantile(plan, mid);
    const bool right = q <= start.place;
    data.narrow(data.quantile(plan, mid), right);
    sim.narrow(q, right);
    return right;
  });
  if (!nearest) {
    const double level = stage.alphas[sim.into_tail(plan, stage, kValue, start.place, below)];
    data.into_tail(plan, stage, kLevel, level, below);
  }
  return plain_result(plan, stage, start, sim.found(), data.found(), below, nearest);
}

void map_singly(const Plan* plan, Index size, const double* inputs, Index n_keys,
                const std::uint64_t* keys, Index nearest, double* out) {
  const Events events{size, inputs, n_keys, keys};
  double slots[2 * kMaxParts];
  alignas(64) float hidden[2][kMaxTrunks * kMaxWidth];
  EventSide sim, data;
  sim.slots = data.slots = slots;
  for (Index event = 0; event < size; ++event)
    for (Index index = 0; index < plan->n_stages; ++index) {
      const Stage& stage = plan->stages[index];
      for (Index input = 0; input < stage.n_inputs; ++input) {
        sim.set_input(stage, input, inputs[size * input + event]);
        if (input < plan->n_controls) {
          data.values[input] = sim.values[input];
          data.ranks[input] = sim.ranks[input];
        } else {
          data.set_input(stage, input, out[size * (input - plan->n_controls) + event]);
        }
      }
      const bool has_same_inputs = index == 0;
      sim.set_hidden(stage, kSim, 0, hidden[0]);
      data.set_hidden(stage, kData, has_same_inputs ? kSim : 0, hidden[!has_same_inputs]);
      const double y = inputs[size * stage.n_inputs + event];
      out[size * index + event] =
          is_finite(y) && conditions_usable(stage, events, event)
              ? map_stage(*plan, stage, y, draw(stage, events, event), nearest != 0, sim, data)
              : kNaN;
    }
}

}  // namespace
}  // namespace pyqmap
