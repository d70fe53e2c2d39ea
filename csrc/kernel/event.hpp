// The entry point for single events. It keeps all its state on the stack, and does the arithmetic
// of chunk.hpp and batch.hpp in the same order.
#pragma once

#include "forest_event.hpp"
#include "link.hpp"
#include "network.hpp"
#include "rule.hpp"

namespace pyqmap {
namespace {

// One side of a stage, for one event.
struct EventSide : EventInputs {
  const Side* side;
  bool follows;  // whether the simulated side runs just before, so that shared jobs are done
  double* slots;
  const float* hidden;
  double location, scale, share;
  Bracket bracket;

  void set_input(const Stage& stage, Index input, double value) {
    values[input] = value;
    rank_values<1>(stage.grids[input], values + input, ranks + input);
  }

  void set_hidden(const Stage& stage, float* memory) {
    if (stage.n_trunks) apply_trunks<1>(stage, [&](Index, Index i) { return values[i]; }, memory);
    hidden = memory;
  }

  void prepare(const Stage& stage, const Side& of_side, bool follows_sim) {
    side = &of_side;
    follows = follows_sim;
    columns = nullptr;
    location = evaluate(side->location);
    scale = evaluate(side->scale);
    share = has_atom(stage) ? clamp(evaluate(side->share), 0, 1) : 0;
    bracket = {side->low, side->high};
  }

  double evaluate(const Sum& sum) {
    for (Index index = 0; index < sum.n_jobs; ++index) {
      const Job& job = sum.jobs[index];
      if (job.shared && follows) continue;
      slots[job.slot] = job.part->head ? apply_head(*job.part->head, hidden)
                                       : forest_for_event(*job.part, *this);
    }
    double total = sum.bias;
    for (Index index = 0; index < sum.n_terms; ++index)
      total += sum.terms[index].coefficient * slots[sum.terms[index].slot];
    return linked(sum.link, total);
  }

  double quantile(Index level) {
    const double q = through_link(*side, location + scale * evaluate(side->levels[level]));
    return clamp(q, bracket.lower, bracket.upper);
  }

  void narrow(double q, bool right) { (right ? bracket.lower : bracket.upper) = q; }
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

inline double map_stage(const Plan& plan, const Stage& stage, double y, double random, bool nearest,
                        EventSide& sim, EventSide& data) {
  const double value = dithered(stage, y, random);
  sim.prepare(stage, stage.sim, false);
  data.prepare(stage, stage.data, true);
  Index below = bisect(plan.n_levels, [&](Index mid) {
    const double q = sim.quantile(mid);
    const bool right = q <= value;
    if (!has_atom(stage)) data.narrow(data.quantile(mid), right);
    sim.narrow(q, right);
    return right;
  });
  if (!has_atom(stage))
    return plain_result(plan, stage, y, value, sim.bracket, data.bracket, below, nearest);

  const double continuum = continuum_cdf(plan, stage, value, sim.bracket, below);
  const double level = level_in_data(stage, y, random, continuum, sim.share, data.share);
  data.follows = false;
  below = bisect(plan.n_levels, [&](Index mid) {
    const bool right = plan.alphas[mid + 1] <= level;
    data.narrow(data.quantile(mid), right);
    return right;
  });
  return atom_result(plan, stage, y, value, sim.bracket, level, data.bracket, below);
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
      sim.set_hidden(stage, hidden[0]);
      data.hidden = sim.hidden;
      if (index > 0) data.set_hidden(stage, hidden[1]);
      const double y = inputs[size * stage.n_inputs + event];
      out[size * index + event] =
          is_finite(y) && conditions_usable(stage, events, event)
              ? map_stage(*plan, stage, y, draw(stage, events, event), nearest != 0, sim, data)
              : kNaN;
    }
}

}  // namespace
}  // namespace pyqmap
