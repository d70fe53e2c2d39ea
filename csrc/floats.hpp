// Compute with IEEE's default settings, whatever the calling program has chosen.
//
// A program may trap floating-point exceptions, read their flags, round in another direction, or
// flush subnormal numbers to zero, as one that is linked with -Ofast does. The kernels raise
// exceptions by design: they compute both sides of a choice, and the unused lanes of a vector. And
// their bits depend on the rounding. So every entry point holds one of these guards, which puts the
// thread's settings and flags back when it ends. pyqmap/_floats.py does the same for Python.
#pragma once

#include <atomic>
#include <cfenv>

#if defined(__x86_64__) || defined(_M_X64)
#include <xmmintrin.h>
#endif

namespace pyqmap {

// For loading, where strtod takes its rounding from the x87 unit. It costs some 200 ns on x86.
class DefaultEnvironment {
 public:
  DefaultEnvironment() {
    std::fegetenv(&host_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultEnvironment() { std::fesetenv(&host_); }
  DefaultEnvironment(const DefaultEnvironment&) = delete;
  DefaultEnvironment& operator=(const DefaultEnvironment&) = delete;

 private:
  std::fenv_t host_;
};

#if defined(__x86_64__) || defined(_M_X64)

// For mapping, whose arithmetic obeys MXCSR alone. It costs a few nanoseconds. The flags are left
// as they are on entry, since raising one that is clear is slow. The fences keep the compiler from
// moving loads and stores, and with them the arithmetic, out of the guard's life.
class DefaultArithmetic {
 public:
  DefaultArithmetic() : host_(_mm_getcsr()) {
    if ((host_ & ~kFlags) != kDefault) _mm_setcsr(kDefault | (host_ & kFlags));
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
  ~DefaultArithmetic() {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    _mm_setcsr(host_);
  }
  DefaultArithmetic(const DefaultArithmetic&) = delete;
  DefaultArithmetic& operator=(const DefaultArithmetic&) = delete;

 private:
  static constexpr unsigned kFlags = 0x3f;
  static constexpr unsigned kDefault = 0x1f80;  // no traps, round to nearest, keep subnormals
  const unsigned host_;
};

#else

using DefaultArithmetic = DefaultEnvironment;

#endif

}  // namespace pyqmap
