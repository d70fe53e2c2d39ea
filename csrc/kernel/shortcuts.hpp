// The special forms of the kernels, which give the same bits as the general one in less time.
//
// A comment at each form says how many times as long a map takes without it, on an AMD Zen 5
// with GCC 12, unless it names another CPU. A form must save a tenth on some ordinary map.
// csrc/timing.cpp measures that, in a build that can turn them off one at a time. In any other
// build, `uses` is a constant.
#pragma once

#include "layout.hpp"

namespace pyqmap {

enum class Shortcut {
  kNone,
  kSingleEvents,
  kInPlace,
  kOrderedLevels,
  kSharedRanks,
  kFixedLocation
};

#ifdef PYQMAP_TIMING
inline Shortcut disabled_shortcut = Shortcut::kNone;
PYQMAP_INLINE bool uses(Shortcut shortcut) { return shortcut != disabled_shortcut; }
#else
PYQMAP_INLINE constexpr bool uses(Shortcut) { return true; }
#endif

}  // namespace pyqmap
