// Lane types: `double` holds one event's number, and `Doubles` that of a few events.
//
// The search and the rule are templates over the lane type T. Arithmetic, comparisons and `?:` work
// lane by lane on both, so both give the same bits. The vectors are explicit because compilers
// vectorise plain loops with choices in them badly.
//
// The including file supplies `kVectorBytes`, and defines PYQMAP_PERMUTES if it is for AVX-512, or
// PYQMAP_PAIRS if it is for AVX2.
#pragma once

#include <type_traits>
#include <utility>

#include "common.hpp"

namespace pyqmap {
namespace {

#ifdef _MSC_VER
using Doubles = double;
using Indices = Index;
using Singles = float;
using Counts = std::int32_t;
#else
using Doubles = double __attribute__((vector_size(kVectorBytes)));
using Indices = Index __attribute__((vector_size(kVectorBytes)));
using Singles = float __attribute__((vector_size(kVectorBytes)));  // for guesses, twice as many
using Counts = std::int32_t __attribute__((vector_size(kVectorBytes)));
#endif

// How many events a T holds, and the type that holds an Index for each.
template <class T>
constexpr Index kWidthOf = sizeof(T) / sizeof(double);
template <class T>
using IndicesOf = std::conditional_t<kWidthOf<T> == 1, Index, Indices>;

constexpr Index kWidth = kWidthOf<Doubles>;

// Long calculations work on this many vectors side by side, which hides their latency. So an array
// of events has room up to the next multiple of kGroup, and junk there.
constexpr Index kVectors = 4, kGroup = kVectors * kWidth;
static_assert(kMaxGroup % kGroup == 0);

template <class T, class Number>
inline T load(const Number* numbers) {
  if constexpr (std::is_same_v<T, Number>) {
    return *numbers;
  } else {
    T lanes;
    std::memcpy(&lanes, numbers, sizeof lanes);
    return lanes;
  }
}

template <class Number, class T>
inline void store(Number* numbers, T lanes) {
  if constexpr (std::is_same_v<T, Number>)
    *numbers = lanes;
  else
    std::memcpy(numbers, &lanes, sizeof lanes);
}

inline void store_floats(float* numbers, Doubles lanes) {
  double doubles[kWidth];
  store(doubles, lanes);
  for (Index lane = 0; lane < kWidth; ++lane) numbers[lane] = static_cast<float>(doubles[lane]);
}

// `value` in every lane. Unlike adding zero, subtracting it keeps the sign of -0.
template <class T>
inline T repeated(double value) {
  return value - T{};
}

// Adds 1 to the lanes in which a comparison holds. A vector's comparison gives -1 there.
template <class Mask, class Integers>
inline Integers plus_one_if(Mask holds, Integers integers) {
  if constexpr (std::is_same_v<Mask, bool>)
    return holds ? integers + 1 : integers;
  else
    return integers - bit_cast<Integers>(holds);
}

template <class Integers>
inline Index sum_of_lanes(Integers integers) {
  Index lanes[kWidthOf<Integers>], sum = 0;
  store(lanes, integers);
  for (const Index lane : lanes) sum += lane;
  return sum;
}

template <class T>
inline T absolute(T lanes) {
  return bit_cast<T>(bit_cast<IndicesOf<T>>(lanes) & INT64_MAX);
}

// Call this before writing values[:size], to leave ones in the lanes after them. Junk there may be
// subnormal, and is then very slow to multiply.
inline void pad_last_group(double* values, Index size) {
  double* const last = values + ((size - 1) & -kGroup);
  for (Index i = 0; i < kGroup; i += kWidth) store(last + i, repeated<Doubles>(1));
}

// x - x is 0 for a finite x and NaN for any other, and a sum keeps a NaN.
inline bool all_finite(const double* values, Index size) {
  Doubles sums[kVectors] = {};
  Index first = 0;
  for (; first + kGroup <= size; first += kGroup)
    for (Index i = 0; i < kVectors; ++i) {
      const Doubles x = load<Doubles>(values + first + kWidth * i);
      sums[i] += x - x;
    }
  double lanes[kWidth], sum = 0;
  for (Index i = 1; i < kVectors; ++i) sums[0] += sums[i];
  store(lanes, sums[0]);
  for (const double lane : lanes) sum += lane;
  for (; first < size; ++first) sum += values[first] - values[first];
  return sum == 0;
}

template <class T, class OfLane, Index... kLane>
inline T from_lanes(OfLane of_lane, std::integer_sequence<Index, kLane...>) {
  return T{of_lane(kLane)...};
}

// of_lane(0), of_lane(1)... by plain loads, since gather instructions are slow on many CPUs.
template <class T, class OfLane>
inline T from_lanes(OfLane of_lane) {
  return from_lanes<T>(of_lane, std::make_integer_sequence<Index, kWidthOf<T>>{});
}

// table[indices[lane]] in each lane.
template <class T>
inline T picked(const double* table, const Index* indices) {
  return from_lanes<T>([=](Index lane) { return table[indices[lane]]; });
}

#ifdef PYQMAP_PERMUTES
// table[indices[lane] % kPermuted] in each lane, in one instruction.
inline Doubles permuted(const double* table, const Index* indices) {
  return _mm512_permutex2var_pd(load<Doubles>(table), load<__m512i>(indices),
                                load<Doubles>(table + kWidth));
}
#endif

// table[indices[lane]] and the number after it, in each lane. `kIsShort` promises that the indices
// are below 2 * kPermuted, and that the table has room for them all.
template <class T, bool kIsShort>
PYQMAP_INLINE BracketOf<T> picked_pairs(const double* table, const Index* indices) {
#if defined(PYQMAP_PERMUTES)
  if constexpr (kWidthOf<T> != 1 && kIsShort) {
    const auto is_first = load<Indices>(indices) < kPermuted;
    const auto pick = [&](const double* from) {
      const Doubles first = permuted(from, indices), second = permuted(from + kPermuted, indices);
      return is_first ? first : second;
    };
    return {pick(table), pick(table + 1)};
  }
#elif defined(PYQMAP_PAIRS)
  if constexpr (kWidthOf<T> != 1) {
    const auto pairs = [=](Index lane) {
      return _mm256_insertf128_pd(_mm256_castpd128_pd256(_mm_loadu_pd(table + indices[lane])),
                                  _mm_loadu_pd(table + indices[lane + 2]), 1);
    };
    return {_mm256_unpacklo_pd(pairs(0), pairs(1)), _mm256_unpackhi_pd(pairs(0), pairs(1))};
  }
#endif
  return {picked<T>(table, indices), picked<T>(table + 1, indices)};
}

}  // namespace
}  // namespace pyqmap
