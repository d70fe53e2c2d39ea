// The kernels for AVX-512 (F, BW, DQ, VL): a row is one register.
#include <immintrin.h>

#include "kernel/common.hpp"

namespace pyqmap {
namespace {

using Word = __m512i;

inline Word splat(int byte) { return _mm512_set1_epi8(static_cast<char>(byte)); }
inline Word both(Word a, Word b) { return _mm512_and_si512(a, b); }
inline Word either(Word a, Word b) { return _mm512_or_si512(a, b); }
inline Word differ(Word a, Word b) { return _mm512_xor_si512(a, b); }
inline Word choose(Word mask, Word a, Word b) { return _mm512_ternarylogic_epi64(mask, a, b, 0xca); }
template <int kBits>
inline Word shift_left(Word a) { return _mm512_slli_epi16(a, kBits); }
template <int kBits>
inline Word shift_right(Word a) { return _mm512_srli_epi16(a, kBits); }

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

}  // namespace
}  // namespace pyqmap

#include "kernel/kernels.hpp"

namespace pyqmap {
extern const Kernels kAvx512 = kernels_named("cpp-avx512");
}
