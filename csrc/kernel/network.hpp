// Networks, as docs/file-format.md defines them.
//
// A stage's trunks are evaluated once for each event, and their numbers are kept side by side as
// the event's `hidden` values. Each level on the search path then costs only a head. The lanes of a
// vector hold a layer's units, and a few events share each load of the weights. Every sum runs in
// one fixed order however many events run together, with fused multiply-add on every instruction
// set. So an event's bits depend neither on other events nor on the CPU.
//
// The including file supplies `Floats`, its operations, and `kTrunkEvents`.
#pragma once

#include "common.hpp"

namespace pyqmap {
namespace {

constexpr Index kUnitRow = kMaxWidth + 80;  // rows 4096 bytes apart would share their cache sets

// 0 below 0, t^2 / 2 up to 1, and t - 1/2 from there.
inline float rectified(float t) {
  const float s = lesser(greater(t, 0.0f), 1.0f);
  return s * (t - 0.5f * s);
}

// out[stride * event + unit] = bias + weights * in[event], rectified if that is asked for.
template <Index kEvents>
inline void apply_layer(const Layer layer, bool rectify, const float (*in)[kUnitRow], Index stride,
                        float* __restrict out) {
  constexpr Index kUnitVectors = kUnitGroup * sizeof(float) / sizeof(Floats);
  for (Index first = 0; first < layer.n_outputs; first += kUnitGroup) {
    Floats sums[kEvents][kUnitVectors];
    for (Index event = 0; event < kEvents; ++event)
      for (Index i = 0; i < kUnitVectors; ++i)
        sums[event][i] = reinterpret_cast<const Floats*>(layer.biases + first)[i];
    for (Index input = 0; input < layer.n_inputs; ++input) {
      const auto* weights =
          reinterpret_cast<const Floats*>(layer.weights + layer.n_outputs * input + first);
      for (Index event = 0; event < kEvents; ++event)
        for (Index i = 0; i < kUnitVectors; ++i)
          sums[event][i] = multiply_add(weights[i], splat_float(in[event][input]), sums[event][i]);
    }
    for (Index event = 0; event < kEvents; ++event)
      for (Index i = 0; i < kUnitVectors; ++i)
        reinterpret_cast<Floats*>(out + stride * event + first)[i] = sums[event][i];
  }
  if (rectify)
    for (Index event = 0; event < kEvents; ++event, out += stride)
      for (Index unit = 0; unit < layer.n_outputs; ++unit) out[unit] = rectified(out[unit]);
}

// hidden[stage.n_hidden * event + unit], from value_of(event, input), for the trunks that `side`
// reads. Those that a side in `done` reads are there already.
template <Index kEvents, class ValueOf>
inline void apply_trunks(const Stage& stage, SideFlags side, SideFlags done, ValueOf value_of,
                         float* hidden) {
  alignas(64) float units[2][kEvents][kUnitRow];
  for (const Trunk* trunk = stage.trunks; trunk < stage.trunks + stage.n_trunks; ++trunk) {
    if (!(trunk->sides & side) || (trunk->sides & done)) continue;
    const Index n_ramps = trunk->layers[0].n_inputs;
    for (Index ramp = 0; ramp < n_ramps; ++ramp) {
      const Ramp shape = trunk->ramps[ramp];
      float values[kEvents];
      for (Index event = 0; event < kEvents; ++event) {
        const double v = clamp((value_of(event, shape.input) - shape.centre) * shape.slope, -1, 1);
        values[event] = static_cast<float>(v * (1.5 - 0.5 * v * v));
      }
      for (Index event = 0; event < kEvents; ++event) units[0][event][ramp] = values[event];
    }
    for (Index layer = 0; layer < trunk->n_layers; ++layer) {
      const bool last = layer + 1 == trunk->n_layers;
      apply_layer<kEvents>(trunk->layers[layer], !last, units[layer % 2],
                           last ? stage.n_hidden : kUnitRow,
                           last ? hidden + trunk->offset : units[(layer + 1) % 2][0]);
    }
  }
}

// The same for a chunk of events, from values[input][event].
inline void trunks_for_events(const Stage& stage, SideFlags side, SideFlags done,
                              const double* const* values, Index size, float* hidden) {
  if (stage.n_trunks == 0) return;
  Index first = 0;
  const auto value_of = [&](Index event, Index input) { return values[input][first + event]; };
  for (; first + kTrunkEvents <= size; first += kTrunkEvents)
    apply_trunks<kTrunkEvents>(stage, side, done, value_of, hidden + stage.n_hidden * first);
  for (; first < size; ++first)
    apply_trunks<1>(stage, side, done, value_of, hidden + stage.n_hidden * first);
}

// The sum of weight * rectified(hidden + shift) over a trunk's units, for one event's `hidden`.
inline double apply_head(const Head& head, const float* hidden) {
  hidden += head.offset;
  float sums[16] = {};
  for (Index first = 0; first < head.width; first += 16)
    for (Index i = 0; i < 16; ++i)
      sums[i] = multiply_add(head.weight[first + i],
                             rectified(hidden[first + i] + head.shift[first + i]), sums[i]);
  for (Index i = 0; i < 8; ++i) sums[i] += sums[i + 8];
  for (Index i = 0; i < 4; ++i) sums[i] += sums[i + 4];
  return (sums[0] + sums[2]) + (sums[1] + sums[3]);
}

}  // namespace
}  // namespace pyqmap
