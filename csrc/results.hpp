// Casting results to the type of their column, as pyqmap/_engine/outputs.py does.
#pragma once

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <limits>

#include "kernel/layout.hpp"

namespace pyqmap {

inline void store_result(const ResultRange&, double result, double& out) { out = result; }

// Rounds a result to a finite float32. If that takes it across a bound, it moves one float32 back
// inside, unless it is an atom.
inline void store_result(const ResultRange& range, double result, float& out) {
  result = std::clamp<double>(result, -FLT_MAX, FLT_MAX);
  out = static_cast<float>(result);
  for (Index atom = 0; atom < range.n_atoms; ++atom)
    if (result == range.atoms[atom]) return;
  if (out < range.low && result >= range.low) out = std::nextafter(out, HUGE_VALF);
  if (out > range.high && result <= range.high) out = std::nextafter(out, -HUGE_VALF);
}

// Mends an order that held between `result` and `limit`, once they are `out` and `stored_limit`.
template <class T>
void keep_order(double sign, double result, double limit, double stored_limit, T& out) {
  constexpr double kLargest = std::numeric_limits<T>::max();
  const bool has_broken = sign * (result - limit) >= 0 && sign * (out - stored_limit) < 0;
  const bool has_parted = result == limit && out != stored_limit;
  if (!has_broken && !has_parted) return;
  out = static_cast<T>(std::clamp(stored_limit, -kLargest, kLargest));
  if (sign * (out - stored_limit) < 0) out = std::nextafter(out, static_cast<T>(sign * kLargest));
}

// Casts the results of one stage, after those of the stages before it. `columns` has the inputs of
// `size` events, and each target's results replace it there as they were cast.
template <class T>
void store_results(const Plan& plan, Index index, Index size, double* columns,
                   const double* corrected, T* out) {
  const Stage& stage = plan.stages[index];
  const double* results = corrected + size * index;
  for (Index event = 0; event < size; ++event)
    store_result(stage.result_range, results[event], out[event]);
  for (Index number = 0; stage.frame && number < stage.frame->n_orders; ++number) {
    const Order order = stage.frame->orders[number];
    const double* stored = columns + size * order.input;
    const double* limits =
        order.input < plan.n_controls ? stored : corrected + size * (order.input - plan.n_controls);
    for (Index event = 0; event < size; ++event)
      keep_order(order.sign, results[event], limits[event], stored[event], out[event]);
  }
  if (plan.has_frames) std::copy_n(out, size, columns + size * stage.n_inputs);
}

}  // namespace pyqmap
