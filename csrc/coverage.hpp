// Which values of each input both training samples had, as in pyqmap/_model/coverage.py.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "kernel/circle.hpp"

namespace pyqmap {

// The covered values of one input.
class Intervals {
 public:
  // `ends` are low, high, low, high and so on, in increasing order.
  Intervals(const std::vector<double>& ends, Circle circle) : circle_(circle) {
    for (std::size_t index = 0; index + 1 < ends.size(); index += 2) {
      const double low = ends[index], high = ends[index + 1] + slack(ends[index + 1]);
      lows_.push_back(low - slack(low));
      highs_.push_back(highs_.empty() ? high : std::max(high, highs_.back()));
    }
    for (std::size_t index = lows_.size(); index-- > 1;)  // the search needs them in order too
      lows_[index - 1] = std::min(lows_[index - 1], lows_[index]);
  }

  bool hold(double value) const {
    if (circle_.period > 0) value = wrapped(circle_, value);
    const auto high = std::lower_bound(highs_.begin(), highs_.end(), value);
    return high != highs_.end() && value >= lows_[static_cast<std::size_t>(high - highs_.begin())];
  }

 private:
  // What a cast to float32 can change. Whole numbers stay.
  static double slack(double end) { return end == std::floor(end) ? 0 : std::fabs(end) * 0x1p-23; }

  Circle circle_;
  std::vector<double> lows_, highs_;
};

}  // namespace pyqmap
