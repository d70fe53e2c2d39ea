// Casting results to the type of their column, as pyqmap/_engine/numba_engine/casts.py does.
#pragma once

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <limits>

#include "kernel/layout.hpp"

namespace pyqmap {

inline void cast_results(const ResultRange&, Index size, const double* results, double* out) {
  std::copy_n(results, size, out);
}

// Rounds results to finite float32s. If that takes one across a bound, it moves one float32 back
// inside, unless it is an atom.
inline void cast_results(const ResultRange& range, Index size, const double* results, float* out) {
  const auto rounded = [](double result) {  // an overflow gives infinity, and NaN passes through
    return std::min(std::max(static_cast<float>(result), -FLT_MAX), FLT_MAX);
  };
  for (Index event = 0; event < size; ++event) out[event] = rounded(results[event]);
  const auto round_inward = [&](double bound, float inward) {
    const float outside = rounded(bound);
    if (!(inward * outside < inward * bound)) return;
    const double* const last_atom = range.atoms + range.n_atoms;
    for (Index event = 0; event < size; ++event)
      if (out[event] == outside && inward * results[event] >= inward * bound &&
          std::find(range.atoms, last_atom, results[event]) == last_atom)
        out[event] = std::nextafter(outside, inward * HUGE_VALF);
  };
  if (std::fabs(range.low) < FLT_MAX) round_inward(range.low, 1);
  if (std::fabs(range.high) < FLT_MAX) round_inward(range.high, -1);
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
  cast_results(stage.result_range, size, results, out);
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
