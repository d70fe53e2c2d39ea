// One float64 for each of a few events. Compilers vectorise plain loops with choices in them badly.
//
// The including file supplies `kVectorBytes`, and defines PYQMAP_PERMUTES if it is for AVX-512.
#pragma once

#include <utility>

#include "common.hpp"

namespace pyqmap {
namespace {

#ifdef _MSC_VER
using Doubles = double;
using Indices = Index;
#else
using Doubles = double __attribute__((vector_size(kVectorBytes)));
using Indices = Index __attribute__((vector_size(kVectorBytes)));
#endif

constexpr Index kWidth = sizeof(Doubles) / sizeof(double);

// Long calculations work on this many vectors side by side, which hides their latency. So an array
// of events has room up to the next multiple of kGroup, and junk there.
constexpr Index kVectors = 4, kGroup = kVectors * kWidth;

template <class Vector = Doubles, class Number>
inline Vector load(const Number* numbers) {
  Vector vector;
  std::memcpy(&vector, numbers, sizeof vector);
  return vector;
}

template <class Number, class Vector>
inline void store(Number* numbers, Vector vector) {
  std::memcpy(numbers, &vector, sizeof vector);
}

template <class Vector = Doubles>
inline Vector repeated(double value) {
  return value - Vector{};
}

template <Index... kLane>
inline Doubles picked(const double* table, const Index* indices,
                      std::integer_sequence<Index, kLane...>) {
  return Doubles{table[indices[kLane]]...};
}

// By plain loads, since the instructions that gather are slow on many CPUs.
inline Doubles picked(const double* table, const Index* indices) {
  return picked(table, indices, std::make_integer_sequence<Index, kWidth>{});
}

#ifdef PYQMAP_PERMUTES
// The same in one instruction, from a table of kPermuted numbers, by the low bits of the indices.
inline Doubles permuted(const double* table, Indices indices) {
  return _mm512_permutex2var_pd(load(table), (__m512i)indices, load(table + kWidth));
}
#endif

}  // namespace
}  // namespace pyqmap
