// The kernels for any CPU: a row is eight integers, which compilers pair up in SSE2 or NEON.
#include "kernel/common.hpp"

namespace pyqmap {
namespace {

using Word = std::uint64_t;

inline Word splat(int byte) { return static_cast<Word>(byte) * 0x0101010101010101; }
inline Word both(Word a, Word b) { return a & b; }
inline Word either(Word a, Word b) { return a | b; }
inline Word differ(Word a, Word b) { return a ^ b; }
inline Word choose(Word mask, Word a, Word b) { return ((a ^ b) & mask) ^ b; }
template <int kBits>
inline Word shift_left(Word a) { return a << kBits; }
template <int kBits>
inline Word shift_right(Word a) { return a >> kBits; }

template <int kPlanes>
inline void add_leaves(const Sliced& sliced, Index first_segment, Index n_segments,
                       const std::uint8_t* codes, Index size, std::uint32_t* sums) {
  for (Index event = 0; event < size; event += 8) {
    std::uint32_t totals[8] = {};
    const std::uint32_t* table = sliced.tables + 32 * first_segment;
    for (Index segment = 0; segment < n_segments; ++segment, table += 32)
      for (Index i = 0; i < 8; ++i) totals[i] += table[codes[kBlock * segment + event + i]];
    for (Index i = 0; i < 8; ++i) sums[sum_index(event + i)] += totals[i];
  }
}

}  // namespace
}  // namespace pyqmap

#include "kernel/kernels.hpp"

namespace pyqmap {
extern const Kernels kBaseline = kernels_named("cpp-baseline");
}
