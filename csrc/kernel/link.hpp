// The links of a sum. Libraries' exp differ in the last bit, so this one is our own.
#pragma once

#include "doubles.hpp"

namespace pyqmap {
namespace {

// exp(x) = 2^k exp(r) with |r| <= ln(2) / 2, good to a few ulp. x is clipped to +-300.
template <class Integers, class T, Index kCount>
inline void exponentiate(T (&values)[kCount]) {
  constexpr double kRound = 0x1.8p52;  // adding it leaves the nearest integer in the low bits
  constexpr double kInverses[] = {1.0 / 11, 1.0 / 10, 1.0 / 9, 1.0 / 8, 1.0 / 7,
                                  1.0 / 6,  1.0 / 5,  1.0 / 4, 1.0 / 3, 1.0 / 2};
  T r[kCount], series[kCount];
  for (Index i = 0; i < kCount; ++i) {
    const T x = lesser(greater(values[i], repeated<T>(-300)), repeated<T>(300));
    const T rounded = x * 1.4426950408889634 + kRound, k = rounded - kRound;
    r[i] = x - k * 0x1.62e42fee00000p-1 - k * 0x1.a39ef35793c76p-33;
    series[i] = 1 + r[i] * (1.0 / 12);
    values[i] = bit_cast<T>(((bit_cast<Integers>(rounded) + 1023) & 2047) << 52);
  }
  PYQMAP_UNROLL(1)
  for (const double inverse : kInverses)
    for (Index i = 0; i < kCount; ++i) series[i] = 1 + series[i] * (r[i] * inverse);
  for (Index i = 0; i < kCount; ++i) values[i] *= 1 + series[i] * r[i];
}

inline double portable_exp(double x) {
  double values[] = {x};
  exponentiate<Index>(values);
  return values[0];
}

inline double logistic(double x) { return 1 / (1 + portable_exp(-x)); }

inline double linked(Link link, double x) {
  return link == kIdentity ? x : link == kExp ? portable_exp(x) : logistic(x);
}

// offset + factor * `linked`, on an array of events, unless the link is the identity.
PYQMAP_ONE_COPY void link_all(Link link, double offset, double factor, double* values, Index size) {
  for (Index first = 0; link != kIdentity && first < size; first += kGroup) {
    Doubles group[kVectors];
    for (Index i = 0; i < kVectors; ++i) group[i] = load(values + first + kWidth * i);
    if (link == kLogistic)
      for (Doubles& x : group) x = -x;
    exponentiate<Indices>(group);
    if (link == kLogistic)
      for (Doubles& x : group) x = 1 / (1 + x);
    for (Index i = 0; i < kVectors; ++i)
      store(values + first + kWidth * i, offset + factor * group[i]);
  }
}

// The quantile whose value behind the side's link is `x`. Adding an offset of 0 would turn -0 to 0.
inline double through_link(const Side& side, double x) {
  return side.link == kIdentity ? x : side.offset + side.factor * linked(side.link, x);
}

}  // namespace
}  // namespace pyqmap
