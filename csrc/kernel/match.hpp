// The matching rule on tables of quantiles from any model.
#pragma once

#include "rule.hpp"
#include "search.hpp"

namespace pyqmap {
namespace {

constexpr Index kMatchEvents = 32;  // at a time, so that their rows stay in cache

void match(const SearchTree& tree, Index size, const double* y, const double* q_sim,
           const double* q_data, bool nearest, double* out) {
  const Index n_levels = tree.nodes[1].hi;
  const Node* const tree_nodes = tree.nodes;
  alignas(64) double values[kMatchEvents] = {}, moved[kMatchEvents], arrays[2][4][kMatchEvents];
  alignas(64) Index nodes[kMatchEvents];
  const Bracket unbounded{-kInfinity, kInfinity};
  const SearchArrays sim{unbounded, arrays[0][0], arrays[0][1], arrays[0][2], arrays[0][3]};
  const SearchArrays data{unbounded, arrays[1][0], arrays[1][1], arrays[1][2], arrays[1][3]};
  for (Index first = 0; first < size; first += kMatchEvents) {
    const Index count = lesser(size - first, kMatchEvents);
    const double *sim_rows = q_sim + n_levels * first, *data_rows = q_data + n_levels * first;
    const auto is_usable = [&](Index event, Index n_events) {
      return all_finite(y + first + event, n_events) &&
             all_finite(sim_rows + n_levels * event, n_levels * n_events) &&
             all_finite(data_rows + n_levels * event, n_levels * n_events);
    };
    const bool all_usable = is_usable(0, count);
    for (Index event = 0; event < count; ++event) values[event] = y[first + event];

    search<Doubles, kPlace>(tree, {sim, data}, values, count, nodes, [&](Index) {
      for (Index i = 0; i < count; i += kWidth) {
        Index cells[kWidth];  // lanes past the last event read its row
        for (Index lane = 0; lane < kWidth; ++lane)
          cells[lane] = n_levels * lesser(i + lane, count - 1) + tree_nodes[nodes[i + lane]].mid;
        store(sim.raw + i, picked<Doubles>(sim_rows, cells));
        store(data.raw + i, picked<Doubles>(data_rows, cells));
      }
    });
    if (nearest)
      for (Index event = 0; event < count; ++event)
        moved[event] = nearest_level(values[event], sim.bracket(event), data.bracket(event),
                                     tree_nodes[nodes[event]].hi, n_levels);
    else
      for (Index i = 0; i < count; i += kWidth)
        store(moved + i,
              linear(load<Doubles>(values + i), sim.bracket<Doubles>(i), data.bracket<Doubles>(i)));
    for (Index event = 0; event < count; ++event)
      out[first + event] = all_usable || is_usable(event, 1) ? moved[event] : kNaN;
  }
}

}  // namespace
}  // namespace pyqmap
