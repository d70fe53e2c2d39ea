// The kernels for AVX2: a row is two registers.
#include <immintrin.h>

#include "common.hpp"

#ifndef _MSC_VER  // where `Doubles` is no vector
#define PYQMAP_PAIRS
#endif

namespace pyqmap {
namespace {

using Word = __m256i;
constexpr int kVectorBytes = 32;

inline Word splat(int byte) { return _mm256_set1_epi8(static_cast<char>(byte)); }
inline Word both(Word a, Word b) { return _mm256_and_si256(a, b); }
inline Word either(Word a, Word b) { return _mm256_or_si256(a, b); }
inline Word differ(Word a, Word b) { return _mm256_xor_si256(a, b); }
inline Word choose(Word mask, Word a, Word b) { return differ(both(differ(a, b), mask), b); }
template <int kBits>
inline Word shift_left(Word a) {
  return _mm256_slli_epi16(a, kBits);
}
template <int kBits>
inline Word shift_right(Word a) {
  return _mm256_srli_epi16(a, kBits);
}

using Floats = __m256;
constexpr Index kTrunkEvents = 3;

inline Floats splat_float(float value) { return _mm256_set1_ps(value); }
inline Floats multiply_add(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
inline Floats add(Floats a, Floats b) { return _mm256_add_ps(a, b); }
inline Floats multiply(Floats a, Floats b) { return _mm256_mul_ps(a, b); }

inline float add_halves(Floats eight) {
  const __m128 four = _mm_add_ps(_mm256_castps256_ps128(eight), _mm256_extractf128_ps(eight, 1));
  const __m128 two = _mm_add_ps(four, _mm_movehl_ps(four, four));
  return _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)));
}

// As in common.hpp. Where one argument is a constant, GCC would compare and blend.
inline __m256 lesser(__m256 a, __m256 b) { return _mm256_min_ps(a, b); }
inline __m256 greater(__m256 a, __m256 b) { return _mm256_max_ps(a, b); }
inline __m256d lesser(__m256d a, __m256d b) { return _mm256_min_pd(a, b); }
inline __m256d greater(__m256d a, __m256d b) { return _mm256_max_pd(a, b); }

inline Word look_up(const std::uint8_t* sixteen, Word indices) {
  const __m128i table = _mm_loadu_si128(reinterpret_cast<const __m128i*>(sixteen));
  return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(table), indices);
}

// The 32-bit sums of the even and of the odd 16-bit lanes' events, from each byte's own sum.
inline void add_bytes(Word byte0, Word byte1, Word byte2, Word byte3, std::uint32_t* even,
                      std::uint32_t* odd) {
  const Word low = _mm256_set1_epi32(0xffff);
  const Word top = _mm256_add_epi16(byte2, shift_left<8>(byte3));
  const auto add = [](std::uint32_t* sums, Word a, Word b, Word c) {
    Word& total = *reinterpret_cast<Word*>(sums);
    total = _mm256_add_epi32(_mm256_add_epi32(total, a),
                             _mm256_add_epi32(_mm256_slli_epi32(b, 8), _mm256_slli_epi32(c, 16)));
  };
  add(even, both(byte0, low), both(byte1, low), top);
  add(odd, _mm256_srli_epi32(byte0, 16), _mm256_srli_epi32(byte1, 16), _mm256_srli_epi32(top, 16));
}

// A byte shuffle looks up 32 events in 16 entries, so each byte of a leaf is looked up and summed
// on its own. `pairs` adds two events' bytes as one 16-bit number and `odds` the upper one alone,
// which leaves the lower one as their difference. The top byte may wrap, as the whole sum does.
template <int kPlanes>
inline void add_leaves(const Sliced& sliced, Index first_segment, Index n_segments,
                       const std::uint8_t* codes, Index size, std::uint32_t* sums) {
  for (Index event = 0; event < size; event += 32) {
    Word pairs[3] = {}, odds[3] = {}, tops = {};
    PYQMAP_UNROLL(4)
    for (Index segment = 0; segment < n_segments; ++segment) {
      const std::uint8_t* table = sliced.table_bytes + 128 * (first_segment + segment);
      const Word code = *reinterpret_cast<const Word*>(codes + kBlock * segment + event);
      // The shuffle gives zero where an index has its top bit set, and ignores the fifth.
      const Word in_high = _mm256_sub_epi8(code, splat(0x10));
      for (int byte = 0; byte < 4; ++byte, table += 32) {
        const Word found = kPlanes < 5 ? look_up(table, code)
                                       : differ(look_up(table, code), look_up(table + 16, in_high));
        if (byte == 3) {
          tops = _mm256_add_epi8(tops, found);
        } else {
          pairs[byte] = _mm256_add_epi16(pairs[byte], found);
          odds[byte] = _mm256_add_epi16(odds[byte], shift_right<8>(found));
        }
      }
    }
    Word evens[3];
    for (int byte = 0; byte < 3; ++byte)
      evens[byte] = _mm256_sub_epi16(pairs[byte], shift_left<8>(odds[byte]));
    std::uint32_t* out = sums + (event & ~Index{63}) + (event & 32) / 4;
    add_bytes(evens[0], evens[1], evens[2], tops, out, out + 32);
    add_bytes(odds[0], odds[1], odds[2], shift_right<8>(tops), out + 16, out + 48);
  }
}

// A split that comes too early for a lane gets the rank 0, which lies above no threshold. The top
// bit of an average then says whether `rank + room` reaches 255.
inline void descend(const Tile& tile, const std::uint8_t* piece_ranks, Index n_pieces,
                    std::uint8_t* reached) {
  const auto load = [](const std::uint8_t* bytes) {
    return _mm256_loadu_si256(reinterpret_cast<const Word*>(bytes));
  };
  Word split_leaf = splat(tile.leaf_offset + tile.one_leaf - 1),
       leaves[] = {split_leaf, split_leaf, split_leaf, split_leaf};
  const Word piece_mask = splat(tile.piece_mask), one_leaf = splat(tile.one_leaf);
  const auto all_steps = [&](auto rank_of) {
    for (Index split = 0; split < tile.stride * tile.n_steps; split += tile.stride) {
      split_leaf = _mm256_add_epi8(split_leaf, one_leaf);
      PYQMAP_UNROLL(32)
      for (Index tree = 0; tree < kTreeLanes; tree += 32) {
        if (tree >= tile.width) break;
        Word& leaf = leaves[tree / 32];
        const Word rank = rank_of(leaf, split + tree);
        leaf = _mm256_blendv_epi8(leaf, split_leaf,
                                  _mm256_avg_epu8(rank, load(tile.rooms + split + tree)));
      }
    }
  };
  const auto among_pieces = [&](Index n_looked_up) {
    all_steps([&](Word leaf, Index split) {
      const Word piece = both(load(tile.pieces + split), piece_mask);
      Word rank = look_up(piece_ranks, piece);
      for (int first = 16; first < n_looked_up; first += 16)
        rank = choose(_mm256_cmpeq_epi8(both(piece, splat(0xf0)), splat(first)),
                      look_up(piece_ranks + first, both(piece, splat(15))), rank);
      return _mm256_andnot_si256(_mm256_cmpgt_epi8(load(tile.first_leaves + split), leaf), rank);
    });
  };
  if (tile.piece_mask < 16 && tile.leaf_offset == 0) {
    // The leaf less the split's byte is negative if the split is too early, and a shuffle then
    // gives zero. Its low bits are those of the piece, inverted.
    const Word bytes =
        _mm256_broadcastsi128_si256(_mm_set_epi64x(0x0f0e0d0c0b0a0908, 0x0706050403020100));
    const Word table = look_up(piece_ranks, _mm256_andnot_si256(bytes, piece_mask));
    all_steps([&](Word leaf, Index split) {
      return _mm256_shuffle_epi8(table, _mm256_sub_epi8(leaf, load(tile.pieces + split)));
    });
  } else if (n_pieces <= 16) {
    among_pieces(16);  // the constant removes a loop
  } else {
    among_pieces(n_pieces);
  }
  for (Index vector = 0; vector < 4; ++vector)
    reinterpret_cast<Word*>(reached)[vector] = differ(leaves[vector], splat(tile.leaf_offset));
}

}  // namespace
}  // namespace pyqmap

#include "kernels.hpp"

namespace pyqmap {
extern const Kernels kAvx2 = kernels_named("cpp-avx2", 192);
}
