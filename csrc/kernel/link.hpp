// The links of a sum. Libraries' exp differ in the last bit, so this one is our own.
#pragma once

#include "doubles.hpp"

namespace pyqmap {
namespace {

// Replaces each x, clipped to +-300, with exp(x) = 2^k exp(r), where k is the integer nearest to
// x / ln(2). exp(r) is its Taylor series up to r^12, by Horner's rule. That is good to a few ulp.
template <class T, Index kCount>
PYQMAP_INLINE void exponentiate(T (&values)[kCount]) {
  constexpr double kRound = 0x1.8p52;  // adding it leaves the nearest integer in the low bits
  constexpr double kLn2High = 0x1.62e42fee00000p-1, kLn2Low = 0x1.a39ef35793c76p-33;
  static constexpr double kInverses[] = {1.0 / 11, 1.0 / 10, 1.0 / 9, 1.0 / 8, 1.0 / 7,
                                         1.0 / 6,  1.0 / 5,  1.0 / 4, 1.0 / 3, 1.0 / 2};
  T r[kCount], series[kCount];
  for (Index i = 0; i < kCount; ++i) {
    const T x = lesser(greater(values[i], repeated<T>(-300)), repeated<T>(300));
    const T rounded = x * 1.4426950408889634 + kRound, k = rounded - kRound;
    r[i] = x - k * kLn2High - k * kLn2Low;
    series[i] = 1 + r[i] * (1.0 / 12);
    values[i] = bit_cast<T>(((bit_cast<IndicesOf<T>>(rounded) + 1023) & 2047) << 52);  // 2^k
  }
  const auto add_term = [&](double inverse) {
    for (Index i = 0; i < kCount; ++i) series[i] = 1 + series[i] * (r[i] * inverse);
  };
  if constexpr (kCount == 1) {
    PYQMAP_UNROLL(10)
    for (const double inverse : kInverses) add_term(inverse);
  } else {
    PYQMAP_UNROLL(1)  // unrolled, the group would not fit the registers
    for (const double inverse : kInverses) add_term(inverse);
  }
  for (Index i = 0; i < kCount; ++i) values[i] *= 1 + series[i] * r[i];
}

// Replaces each x with offset + factor * link(x), where the link is not the identity.
template <class T, Index kCount>
PYQMAP_INLINE void apply_link(Link link, double offset, double factor, T (&values)[kCount]) {
  if (link == kLogistic)
    for (T& x : values) x = -x;
  exponentiate(values);
  if (link == kLogistic)
    for (T& x : values) x = 1 / (1 + x);
  for (T& x : values) x = offset + factor * x;
}

// offset + factor * link(x). The identity has neither, and leaves `x` as it is.
PYQMAP_INLINE double linked(Link link, double offset, double factor, double x) {
  if (link == kIdentity) return x;
  double values[] = {x};
  apply_link(link, offset, factor, values);
  return values[0];
}

// `linked` for both ends of a bracket, side by side.
PYQMAP_INLINE Bracket linked(Link link, double offset, double factor, Bracket bracket) {
  if (link == kIdentity) return bracket;
  constexpr Index kCount = kWidth == 1 ? 2 : 1;
  double ends[kCount * kWidth];
  Doubles values[kCount];
  for (Index i = 0; i < kCount; ++i)
    values[i] = from_lanes<Doubles>(
        [=](Index lane) { return i + lane == 0 ? bracket.lower : bracket.upper; });
  apply_link(link, offset, factor, values);
  std::memcpy(ends, values, sizeof ends);
  return {ends[0], ends[1]};
}

template <Index kCount>
PYQMAP_INLINE void link_vectors(Link link, double offset, double factor, double* values) {
  Doubles group[kCount];
  for (Index i = 0; i < kCount; ++i) group[i] = load<Doubles>(values + kWidth * i);
  apply_link(link, offset, factor, group);
  for (Index i = 0; i < kCount; ++i) store(values + kWidth * i, group[i]);
}

// `linked` for each of an array of events. It takes two groups to hide the series' latency.
PYQMAP_ONE_COPY void link_all(Link link, double offset, double factor, double* values, Index size) {
  if (link == kIdentity) return;
  for (; size > kGroup; size -= 2 * kGroup, values += 2 * kGroup)
    link_vectors<2 * kVectors>(link, offset, factor, values);
  if (size > 0) link_vectors<kVectors>(link, offset, factor, values);
}

}  // namespace
}  // namespace pyqmap
