// The matching rule on tables of quantiles from any model.
#pragma once

#include "rule.hpp"

namespace pyqmap {
namespace {

constexpr Index kMatchGroup = 8;  // searches side by side, which hides the latency of each

inline bool all_finite(const double* values, Index count) {
  constexpr std::uint64_t kExponent = 0x7ff0000000000000, kOne = 0x0010000000000000;
  std::uint64_t carries = 0;  // only the largest exponent carries into the sign
  for (Index i = 0; i < count; ++i)
    carries |= (bit_cast<std::uint64_t>(values[i]) & kExponent) + kOne;
  return carries >> 63 == 0;
}

void match(Index size, Index n_levels, const double* y, const double* q_sim, const double* q_data,
           bool nearest, double* out) {
  for (Index first = 0; first < size; first += kMatchGroup) {
    const Index count = lesser(size - first, kMatchGroup);
    const double *sim_rows = q_sim + n_levels * first, *data_rows = q_data + n_levels * first;
    const bool finite =
        all_finite(sim_rows, n_levels * count) && all_finite(data_rows, n_levels * count);
    // Each pair is indexed by whether the event goes left, so that nothing branches on it.
    Index ends[kMatchGroup][2];
    double sim[kMatchGroup][2], data[kMatchGroup][2];
    for (Index i = 0; i < count; ++i) {
      ends[i][0] = -1, ends[i][1] = n_levels;
      sim[i][0] = data[i][0] = -kInfinity, sim[i][1] = data[i][1] = kInfinity;
    }
    // A search that has ended visits its lower level again, which changes nothing.
    for (Index left = n_levels; left; left >>= 1)
      for (Index i = 0; i < count; ++i) {
        const Index mid = greater((ends[i][0] + ends[i][1]) >> 1, Index{0});
        const double q = clamp(sim_rows[n_levels * i + mid], sim[i][0], sim[i][1]);
        const bool goes_left = y[first + i] < q;
        data[i][goes_left] = clamp(data_rows[n_levels * i + mid], data[i][0], data[i][1]);
        sim[i][goes_left] = q;
        ends[i][goes_left] = mid;
      }
    for (Index i = 0; i < count; ++i) {
      const double value = y[first + i];
      const Bracket s{sim[i][0], sim[i][1]}, d{data[i][0], data[i][1]};
      const bool usable = finite || (all_finite(sim_rows + n_levels * i, n_levels) &&
                                     all_finite(data_rows + n_levels * i, n_levels));
      out[first + i] = !(usable && is_finite(value)) ? kNaN
                       : nearest ? nearest_level(value, s, d, ends[i][1], n_levels)
                                 : linear(value, s, d);
    }
  }
}

}  // namespace
}  // namespace pyqmap
