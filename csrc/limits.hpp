// The largest map that pyqmap accepts, as in pyqmap/_model/limits.py and docs/file-format.md.
#pragma once

#include <cstdint>

// A stack's own flags must not change the bits, or drop the checks for NaN.
#if defined(__FAST_MATH__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "pyqmap must be compiled without fast-math"
#endif
#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "pyqmap needs a little-endian CPU"
#endif

namespace pyqmap {

using Index = std::int64_t;

constexpr Index kFormat = 3;  // the newest that can be read

constexpr Index kMaxFileBytes = Index{1} << 31;
constexpr Index kMaxManifestBytes = Index{1} << 27;  // and of the header
constexpr Index kMaxNesting = 100;                   // of JSON's lists and objects
constexpr Index kMaxDigits = 4300;                   // of an integer there, with its sign
constexpr Index kMaxInputs = 256;
constexpr Index kMaxLabels = 10000;  // of one category
constexpr Index kMaxLevels = 1000;
constexpr Index kMaxParts = 4096;  // of one target
constexpr Index kMaxTreeLeaves = 131072;
constexpr Index kMaxAtoms = 8;   // of one target
constexpr Index kMaxBorders = 4096;
constexpr Index kMaxBorderPoints = 256;
constexpr Index kMaxKnots = 40;  // of a tail
constexpr Index kMaxWarpValues = 2048;
constexpr Index kMaxWarpTables = 16;
constexpr Index kMaxReplicas = 1000;
constexpr Index kMaxVariations = 1000;
constexpr Index kMaxNameLength = 100;  // of a variation
constexpr Index kMaxTrunks = 12;  // of one target
constexpr Index kMaxLayers = 8;
constexpr Index kMaxWidth = 1024;        // of a trunk's layer, and the number of its ramps
constexpr double kMaxMagnitude = 1e150;  // of a leaf or a coefficient
constexpr double kMaxActivation = 1e37;  // that a network's float32 values could reach
constexpr double kMaxQuantile = 1e305;   // that a quantile could reach

}  // namespace pyqmap
