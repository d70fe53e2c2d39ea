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

using Floats = float;
constexpr Index kTrunkEvents = 1;

inline Floats spread(float value) { return value; }
inline float multiply_add(float a, float b, float c) { return a * b + c; }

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

inline void descend(const std::uint8_t* splits, Index n_steps, const std::uint8_t* piece_ranks,
                    Index n_pieces, std::uint8_t* reached) {
  using Byte = std::uint8_t;
  Byte low[kLanes] = {}, high[kLanes];
  std::memset(high, 0xff, kLanes);
  for (Index step = 0; step < n_steps; ++step, splits += 3 * kLanes) {
    Byte rank[kLanes] = {};
    if (n_pieces > 12)  // up to here, comparing vectors with each piece beats looking lanes up
      for (Index lane = 0; lane < kLanes; ++lane) rank[lane] = piece_ranks[splits[lane]];
    else
      for (Byte piece = 0; piece < n_pieces; ++piece)
        for (Index lane = 0; lane < kLanes; ++lane)
          rank[lane] |= static_cast<Byte>(-(splits[lane] == piece) & piece_ranks[piece]);
    for (Index lane = 0; lane < kLanes; ++lane) {
      const Byte middle = splits[2 * kLanes + lane];
      const bool here = (low[lane] < middle) & (middle < high[lane]);
      const bool right = rank[lane] > splits[kLanes + lane];
      low[lane] = here & right ? middle : low[lane];
      high[lane] = here & !right ? middle : high[lane];
    }
  }
  std::memcpy(reached, low, kLanes);
}

}  // namespace
}  // namespace pyqmap

#include "kernel/kernels.hpp"

namespace pyqmap {
extern const Kernels kBaseline = kernels_named("cpp-baseline");
}
