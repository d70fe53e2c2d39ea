// Choose instruction sets at run time. This file is compiled for the baseline.
#include "layout.hpp"

#if defined(PYQMAP_X86) && defined(_MSC_VER)
#include <immintrin.h>
#include <intrin.h>
#endif

namespace pyqmap {

extern const Kernels kBaseline;

#ifdef PYQMAP_X86
extern const Kernels kAvx2, kAvx512;

namespace {
#ifdef _MSC_VER
// Whether the CPU has these bits of CPUID leaf 7, and the system saves these registers.
bool supports(unsigned features, unsigned registers) {
  constexpr int kFmaXsaveAvx = 1 << 12 | 1 << 27 | 1 << 28;
  int basic[4], extended[4];
  __cpuid(basic, 1);
  __cpuidex(extended, 7, 0);
  return (basic[2] & kFmaXsaveAvx) == kFmaXsaveAvx && (_xgetbv(0) & registers) == registers &&
         (static_cast<unsigned>(extended[1]) & features) == features;
}
bool has_avx2() { return supports(1u << 3 | 1u << 5 | 1u << 8, 0x06); }
bool has_avx512() { return supports(1u << 16 | 1u << 17 | 1u << 30 | 1u << 31, 0xe6); }
#else
bool has_avx2() {
  __builtin_cpu_init();  // a global's constructor may load a map before the runtime has run this
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
         __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
}
bool has_avx512() {
  return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
         __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
}
#endif
}  // namespace
#endif

const Kernels* supported_kernels(int index) {
#ifdef PYQMAP_X86
  if (has_avx2() && has_avx512() && index-- == 0) return &kAvx512;
  if (has_avx2() && index-- == 0) return &kAvx2;
#endif
  return index == 0 ? &kBaseline : nullptr;
}

}  // namespace pyqmap
