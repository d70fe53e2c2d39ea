// The kernels for any CPU: a row is eight integers, which compilers pair up in SSE2 or NEON.
#include "common.hpp"

namespace pyqmap {
namespace {

using Word = std::uint64_t;
constexpr int kVectorBytes = 16;

inline Word splat(int byte) { return static_cast<Word>(byte) * 0x0101010101010101; }
inline Word both(Word a, Word b) { return a & b; }
inline Word either(Word a, Word b) { return a | b; }
inline Word differ(Word a, Word b) { return a ^ b; }
inline Word choose(Word mask, Word a, Word b) { return ((a ^ b) & mask) ^ b; }
template <int kBits>
inline Word shift_left(Word a) {
  return a << kBits;
}
template <int kBits>
inline Word shift_right(Word a) {
  return a >> kBits;
}

using Floats = float;
constexpr Index kTrunkEvents = 1;

inline Floats splat_float(float value) { return value; }
inline Floats add(Floats a, Floats b) { return a + b; }
inline Floats multiply(Floats a, Floats b) { return a * b; }
inline float add_halves(Floats one) { return one; }

// Fused. Without an instruction for that, fmaf is slow. But the product is exact as a double, and
// rounding the sum twice differs from rounding it once only if it lands halfway between two floats.
inline float multiply_add(float a, float b, float c) {
#ifndef FP_FAST_FMAF
  const double sum = double{a} * b + c;
  const bool is_halfway = (bit_cast<std::uint64_t>(sum) & 0x1fffffff) == 0x10000000;
  if (!is_halfway && (::fabs(sum) >= FLT_MIN || sum == 0)) return static_cast<float>(sum);
#endif
  return ::fmaf(a, b, c);
}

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

inline void descend(const Tile& tile, const std::uint8_t* piece_ranks, Index n_pieces,
                    std::uint8_t* reached) {
  using Byte = std::uint8_t;
  using Signed = std::int8_t;
  constexpr Index kTrees = 64;
  const auto piece_mask = static_cast<Byte>(tile.piece_mask);
  std::memset(reached, 0, kTreeLanes);
  for (Index first = 0; first < tile.width; first += kTrees) {
    Byte split_leaf = static_cast<Byte>(tile.leaf_offset + tile.one_leaf - 1), leaf[kTrees];
    std::memset(leaf, split_leaf, kTrees);
    for (Index step = 0, split = first; step < tile.n_steps; ++step, split += tile.stride) {
      Byte pieces[kTrees], rank[kTrees] = {};
      for (Index i = 0; i < kTrees; ++i) pieces[i] = tile.pieces[split + i] & piece_mask;
      if (n_pieces > 12)  // up to here, comparing vectors with each piece beats looking lanes up
        for (Index i = 0; i < kTrees; ++i) rank[i] = piece_ranks[pieces[i]];
      else
        for (Byte piece = 0; piece < n_pieces; ++piece)
          for (Index i = 0; i < kTrees; ++i)
            rank[i] |= static_cast<Byte>(-(pieces[i] == piece) & piece_ranks[piece]);
      split_leaf = static_cast<Byte>(split_leaf + tile.one_leaf);
      for (Index i = 0; i < kTrees; ++i) {
        const bool above = tile.rooms[split + i] >= Byte(255 - rank[i]);
        const bool reaches = Signed(leaf[i]) >= Signed(tile.first_leaves[split + i]);
        leaf[i] = (above & reaches) ? split_leaf : leaf[i];
      }
    }
    for (Index i = 0; i < kTrees; ++i) reached[first + i] = leaf[i] ^ tile.leaf_offset;
  }
}

}  // namespace
}  // namespace pyqmap

#include "kernels.hpp"

namespace pyqmap {
extern const Kernels kBaseline = kernels_named("cpp-baseline", 64);
}
