// What every kernel shares.
//
// The headers of this folder are compiled once for each instruction set, by isa_*.cpp. All
// their code has internal linkage and calls no inline function of the standard library: the linker
// would keep one copy of such a function, and it might be the AVX-512 one.
#pragma once

#include <cfloat>
#include <cmath>
#include <cstring>

#include "layout.hpp"

// PYQMAP_ONE_COPY keeps a large loop out of its callers, which shortens the build and spares their
// registers. PYQMAP_INLINE_LAMBDA does for a lambda what PYQMAP_INLINE does for a function.
// PYQMAP_IN_REGISTER keeps a vector from being loaded again for each use. PYQMAP_NO_VECTORS keeps a
// loop of scattered loads scalar, since compilers would assemble vectors from them, which is
// slower.
#ifdef _MSC_VER
#define PYQMAP_UNROLL(times)
#define PYQMAP_ONE_COPY __declspec(noinline)
#define PYQMAP_INLINE_LAMBDA
#define PYQMAP_RARELY(condition) (condition)
#define PYQMAP_IN_REGISTER(vector)
#define PYQMAP_NO_VECTORS(integer)
#else
#define PYQMAP_PRAGMA(text) _Pragma(#text)
#define PYQMAP_UNROLL(times) PYQMAP_PRAGMA(GCC unroll times)
#define PYQMAP_ONE_COPY __attribute__((noinline))
#define PYQMAP_INLINE_LAMBDA __attribute__((always_inline))
#define PYQMAP_RARELY(condition) __builtin_expect(condition, false)
#define PYQMAP_IN_REGISTER(vector) asm("" : "+v"(vector))
#define PYQMAP_NO_VECTORS(integer) asm("" : "+r"(integer))
#endif

namespace pyqmap {
namespace {

constexpr double kInfinity = HUGE_VAL;
constexpr double kNaN = NAN;

// Where add_leaves keeps the sum of event i: each 64 events are stored as [i % 4][i / 4].
constexpr Index sum_index(Index i) { return (i & ~Index{63}) | (i & 3) << 4 | (i >> 2 & 15); }

// Up to kTreeLanes trees of a `TreeLanes`. Leaves are counted in the bits above `leaf_shift`, and
// the lower bits of the leaf reached so far are set, so that it compares with a first leaf as it is
// stored.
struct Tile {
  const std::uint8_t *rooms, *pieces, *first_leaves;  // [stride * step + tree]
  Index n_steps, stride, width;
  int piece_mask, one_leaf, leaf_offset;
};

// One event's numbers, such as a share for each atom, in an array for many events.
struct Strided {
  const double* first;
  Index stride;
  double operator[](Index index) const { return first[stride * index]; }
};

// Both give their second argument if either is NaN.
template <class T>
inline T lesser(T a, T b) {
  return a < b ? a : b;
}
template <class T>
inline T greater(T a, T b) {
  return a > b ? a : b;
}

inline double clamp(double value, double low, double high) {
  return lesser(greater(value, low), high);
}

// `amount` if the condition holds, and else 0. Unlike `?:`, it never becomes a branch, which a
// bisection would mispredict half the time.
inline Index zero_unless(bool condition, Index amount) { return amount & -Index{condition}; }

template <class T>
inline void fill(T* values, Index count, T value) {
  for (Index i = 0; i < count; ++i) values[i] = value;
}

// out[i] = table[indices[i]]
template <class Entry, class Integer>
inline void read_entries(const Entry* table, const Integer* indices, Index count, Entry* out) {
  PYQMAP_UNROLL(8)
  for (Index i = 0; i < count; ++i) {
    Entry entry = table[indices[i]];
    PYQMAP_NO_VECTORS(entry);
    out[i] = entry;
  }
}

inline bool is_finite(double value) { return ::fabs(value) <= DBL_MAX; }

template <class To, class From>
inline To bit_cast(From from) {
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

// Calls visit(i) for each i below `count` that is_marked(i), in order. Few are, so this tests them
// in vectors, and branches only for those that it finds.
template <class IsMarked, class Visit>
PYQMAP_INLINE void each_marked(Index count, IsMarked is_marked, Visit visit) {
  for (Index begin = 0; begin < count; begin += kBlock) {
    const Index size = lesser(count - begin, kBlock);
    alignas(64) bool marks[kBlock + 64];
    for (Index i = 0; i < size; ++i) marks[i] = is_marked(begin + i);
    fill(marks + size, 64, false);
    for (Index first = 0; first < size; first += 64) {
      std::uint64_t words[8], bits = 0;
      std::memcpy(words, marks + first, sizeof words);
      // The product has a word's eight marks in its top byte.
      for (int word = 0; word < 8; ++word)
        bits |= words[word] * 0x0102040810204080 >> 56 << 8 * word;
      for (; bits != 0; bits &= bits - 1) {
        const auto lowest_bit = static_cast<double>(bits & (0 - bits));
        visit(begin + first + (bit_cast<Index>(lowest_bit) >> 52) - 1023);
      }
    }
  }
}

}  // namespace
}  // namespace pyqmap
