// The kernels for AVX-512 (F, BW, DQ, VL): a row is one register.
#include <immintrin.h>

#include "common.hpp"

#ifndef _MSC_VER  // where `Doubles` is no vector
#define PYQMAP_PERMUTES
#endif

namespace pyqmap {
namespace {

using Word = __m512i;
constexpr int kVectorBytes = 64;

inline Word splat(int byte) { return _mm512_set1_epi8(static_cast<char>(byte)); }
inline Word both(Word a, Word b) { return _mm512_and_si512(a, b); }
inline Word either(Word a, Word b) { return _mm512_or_si512(a, b); }
inline Word differ(Word a, Word b) { return _mm512_xor_si512(a, b); }
inline Word choose(Word mask, Word a, Word b) {
  return _mm512_ternarylogic_epi64(mask, a, b, 0xca);
}
template <int kBits>
inline Word shift_left(Word a) {
  return _mm512_slli_epi16(a, kBits);
}
template <int kBits>
inline Word shift_right(Word a) {
  return _mm512_srli_epi16(a, kBits);
}

using Floats = __m512;
constexpr Index kTrunkEvents = 8;

inline Floats splat_float(float value) { return _mm512_set1_ps(value); }
inline Floats multiply_add(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
inline Floats add(Floats a, Floats b) { return _mm512_add_ps(a, b); }
inline Floats multiply(Floats a, Floats b) { return _mm512_mul_ps(a, b); }

inline float add_halves(Floats sixteen) {
  const __m256 eight = _mm256_add_ps(_mm512_maskz_extractf32x8_ps(0xff, sixteen, 0),
                                     _mm512_maskz_extractf32x8_ps(0xff, sixteen, 1));
  const __m128 four = _mm_add_ps(_mm256_castps256_ps128(eight), _mm256_extractf128_ps(eight, 1));
  const __m128 two = _mm_add_ps(four, _mm_movehl_ps(four, four));
  return _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)));
}

// As in common.hpp. Where one argument is a constant, GCC would compare and blend.
inline __m512 lesser(__m512 a, __m512 b) { return _mm512_maskz_min_ps(0xffff, a, b); }
inline __m512 greater(__m512 a, __m512 b) { return _mm512_maskz_max_ps(0xffff, a, b); }
inline __m512d lesser(__m512d a, __m512d b) { return _mm512_maskz_min_pd(0xff, a, b); }
inline __m512d greater(__m512d a, __m512d b) { return _mm512_maskz_max_pd(0xff, a, b); }

// A segment's table fills two registers. The permute reads only the low bits of each 32-bit lane,
// so four shifts of 64 codes serve as its indices.
template <int kPlanes>
inline void add_leaves(const Sliced& sliced, Index first_segment, Index n_segments,
                       const std::uint8_t* codes, Index size, std::uint32_t* sums) {
  for (Index event = 0; event < size; event += 64) {
    Word totals[4];
    for (int i = 0; i < 4; ++i) totals[i] = _mm512_load_si512(sums + event + 16 * i);
    for (Index segment = 0; segment < n_segments; ++segment) {
      const std::uint32_t* table = sliced.tables + 32 * (first_segment + segment);
      const Word low = _mm512_loadu_si512(table), high = _mm512_loadu_si512(table + 16);
      const Word code = _mm512_load_si512(codes + kBlock * segment + event);
      const Word upper = _mm512_bsrli_epi128(code, 2);
      const Word indices[4] = {code, shift_right<8>(code), upper, shift_right<8>(upper)};
      for (int i = 0; i < 4; ++i)
        totals[i] = _mm512_add_epi32(totals[i], _mm512_permutex2var_epi32(low, indices[i], high));
    }
    for (int i = 0; i < 4; ++i) _mm512_store_si512(sums + event + 16 * i, totals[i]);
  }
}

inline void descend(const Tile& tile, const std::uint8_t* piece_ranks, Index n_pieces,
                    std::uint8_t* reached) {
  const auto load = [](const std::uint8_t* bytes) { return _mm512_loadu_si512(bytes); };
  const auto complements = [=](Index first) {  // 255 - rank, for 16 pieces
    const __m128i sixteen = _mm_loadu_si128(reinterpret_cast<const __m128i*>(piece_ranks + first));
    return differ(_mm512_maskz_broadcast_i32x4(0xffff, sixteen), splat(0xff));
  };
  const Word piece_mask = splat(tile.piece_mask);
  Word split_leaf = splat(tile.leaf_offset + tile.one_leaf - 1), low = split_leaf,
       high = split_leaf;
  const auto all_steps = [&](auto advance) {
    for (Index split = 0; split < tile.stride * tile.n_steps; split += tile.stride) {
      split_leaf = _mm512_add_epi8(split_leaf, splat(tile.one_leaf));
      low = advance(low, split);
      if (tile.width > 64) high = advance(high, split + 64);
    }
  };
  const auto among_pieces = [&](Index n_looked_up) {
    all_steps([&, first_complements = complements(0)](Word leaf, Index split) {
      const Word piece = both(load(tile.pieces + split), piece_mask);
      Word complement = _mm512_shuffle_epi8(first_complements, piece);
      for (int first = 16; first < n_looked_up; first += 16)
        complement =
            _mm512_mask_shuffle_epi8(complement, _mm512_cmpge_epu8_mask(piece, splat(first)),
                                     complements(first), both(piece, splat(15)));
      const __mmask64 above = _mm512_cmpge_epu8_mask(load(tile.rooms + split), complement);
      return _mm512_mask_mov_epi8(
          leaf, _mm512_mask_cmpge_epi8_mask(above, leaf, load(tile.first_leaves + split)),
          split_leaf);
    });
  };
  if (tile.piece_mask < 16 && tile.leaf_offset == 0) {
    // The leaf less the split's byte is negative if the split is too early, and a shuffle then
    // gives zero. So each step waits for only three instructions of the last.
    const Word bytes = _mm512_set4_epi32(0x0f0e0d0c, 0x0b0a0908, 0x07060504, 0x03020100);
    const Word table = _mm512_shuffle_epi8(complements(0), both(bytes, piece_mask));
    all_steps([&](Word leaf, Index split) {
      Word byte = load(tile.pieces + split);
      PYQMAP_IN_REGISTER(byte);
      const __mmask64 above =
          _mm512_cmple_epu8_mask(_mm512_shuffle_epi8(table, byte), load(tile.rooms + split));
      const Word moved = _mm512_maskz_shuffle_epi8(above, split_leaf, _mm512_sub_epi8(leaf, byte));
      return _mm512_max_epu8(leaf, moved);
    });
  } else if (n_pieces <= 16) {
    among_pieces(16);  // the constant removes a loop
  } else {
    among_pieces(n_pieces);
  }
  _mm512_store_si512(reached, differ(low, splat(tile.leaf_offset)));
  _mm512_store_si512(reached + 64, differ(high, splat(tile.leaf_offset)));
}

}  // namespace
}  // namespace pyqmap

#include "kernels.hpp"

namespace pyqmap {
extern const Kernels kAvx512 = kernels_named("cpp-avx512", 192);
}
