// The links of a sum. Libraries' exp differ in the last bit, so this one is our own.
#pragma once

#include "common.hpp"

namespace pyqmap {
namespace {

// exp(x) = 2^k exp(r) with |r| <= ln(2) / 2, good to a few ulp. x is clipped to +-300.
inline double portable_exp(double x) {
  constexpr double kRound = 0x1.8p52;  // adding it leaves the nearest integer in the low bits
  x = clamp(x, -300, 300);
  const double rounded = x * 1.4426950408889634 + kRound;
  const double k = rounded - kRound;
  const double r = x - k * 0x1.62e42fee00000p-1 - k * 0x1.a39ef35793c76p-33;
  double series = 1;
  for (int term = 12; term > 0; --term) series = 1 + series * (r * (1.0 / term));
  return series * bit_cast<double>((bit_cast<std::uint64_t>(rounded) + 1023) << 52);
}

inline double logistic(double x) { return 1 / (1 + portable_exp(-x)); }

inline double linked(Link link, double x) {
  return link == kIdentity ? x : link == kExp ? portable_exp(x) : logistic(x);
}

// The quantile whose value behind the side's link is `x`. Adding an offset of 0 would turn -0 to 0.
inline double through_link(const Side& side, double x) {
  return side.link == kIdentity ? x : side.offset + side.factor * linked(side.link, x);
}

}  // namespace
}  // namespace pyqmap
