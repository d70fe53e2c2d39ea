// Networks, as docs/file-format.md defines them.
//
// A stage's trunks are evaluated once for each event, and their numbers are kept side by side as
// the event's `hidden` values. Each level on the search path then costs only a head. The lanes of a
// vector hold a layer's units, and a few events share each load of the weights. Every sum runs in
// one fixed order however many events run together, with fused multiply-add on every instruction
// set. So an event's bits depend neither on other events nor on the CPU.
//
// The including file supplies `Floats`, its operations, and `kTrunkEvents`. `add_halves` adds the
// upper half of the lanes to the lower half, until one lane is left.
#pragma once

#include "doubles.hpp"

namespace pyqmap {
namespace {

constexpr Index kUnitRow = kMaxWidth + 80;  // rows 4096 bytes apart would share their cache sets
constexpr Index kFloats = sizeof(Floats) / sizeof(float);

// 0 below 0, t^2 / 2 up to 1, and t - 1/2 from there.
inline Floats rectified(Floats t) {
  const Floats s = lesser(greater(t, splat_float(0)), splat_float(1));
  return multiply(s, add(t, multiply(splat_float(-0.5f), s)));
}

// out[stride * event + unit] = bias + weights * in[event], rectified if that is asked for.
template <Index kEvents>
inline void apply_layer(const Layer layer, bool rectify, const float (*in)[kUnitRow], Index stride,
                        float* __restrict out) {
  constexpr Index kUnitVectors = kUnitGroup / kFloats;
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
      for (Index unit = 0; unit < layer.n_outputs; unit += kFloats)
        store(out + unit, rectified(load<Floats>(out + unit)));
}

// out[event][ramp], from value_of(event, input). A run's last vector reaches past its end, where
// the next run then writes its own numbers.
template <Index kEvents, class ValueOf>
inline void apply_ramps(const Ramps ramps, ValueOf value_of, float (*out)[kUnitRow]) {
  for (Index index = 0, ramp = 0; index < ramps.n_runs; ++index) {
    const RampRun run = ramps.runs[index];
    Doubles values[kEvents];
    for (Index event = 0; event < kEvents; ++event)
      values[event] = repeated<Doubles>(value_of(event, run.input));
    for (; ramp < run.end; ramp += kWidth) {
      const Doubles centre = load<Doubles>(ramps.centres + ramp);
      const Doubles slope = load<Doubles>(ramps.slopes + ramp);
      for (Index event = 0; event < kEvents; ++event) {
        const Doubles v = lesser(greater((values[event] - centre) * slope, repeated<Doubles>(-1)),
                                 repeated<Doubles>(1));
        store_floats(out[event] + ramp, v * (1.5 - 0.5 * v * v));
      }
    }
    ramp = run.end;
  }
}

// hidden[stage.n_hidden * event + unit], from value_of(event, input), for the trunks that `side`
// reads. Those that a side in `done` reads are there already.
template <Index kEvents, class ValueOf>
inline void apply_trunks(const Stage& stage, SideFlags side, SideFlags done, ValueOf value_of,
                         float* hidden) {
  alignas(64) float units[2][kEvents][kUnitRow];
  for (const Trunk* trunk = stage.trunks; trunk < stage.trunks + stage.n_trunks; ++trunk) {
    if (!(trunk->sides & side) || (trunk->sides & done)) continue;
    apply_ramps<kEvents>(trunk->ramps, value_of, units[0]);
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
  constexpr Index kSums = 16 / kFloats;
  Floats sums[kSums] = {};
  for (Index first = 0; first < head.width; first += 16)
    for (Index i = 0, unit = first; i < kSums; ++i, unit += kFloats) {
      const Floats shifted = add(load<Floats>(hidden + unit), load<Floats>(head.shift + unit));
      sums[i] = multiply_add(load<Floats>(head.weight + unit), rectified(shifted), sums[i]);
    }
  for (Index half = kSums / 2; half > 0; half /= 2)
    for (Index i = 0; i < half; ++i) sums[i] = add(sums[i], sums[i + half]);
  return add_halves(sums[0]);
}

}  // namespace
}  // namespace pyqmap
