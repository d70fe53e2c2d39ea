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

// out[stride * event + unit] = bias + weights * in(event, input), rectified if that is asked for.
template <Index kEvents, class In>
inline void apply_layer(const Layer layer, bool rectify, In in, Index stride,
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
          sums[event][i] = multiply_add(weights[i], splat_float(in(event, input)), sums[event][i]);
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

template <class T>
inline T ramp_at(T value, T centre, T slope) {
  const T v = lesser(greater((value - centre) * slope, repeated<T>(-1)), repeated<T>(1));
  return v * (1.5 - 0.5 * v * v);
}

// hidden[stride * event + unit], from the events' ramps, which are ramp_of(event, ramp).
template <Index kEvents, class RampOf>
inline void apply_layers(const Trunk& trunk, RampOf ramp_of, Index stride, float* hidden) {
  alignas(64) float units[2][kEvents][kUnitRow];
  for (Index layer = 0; layer < trunk.n_layers; ++layer) {
    const auto apply = [&](auto in) {
      const bool last = layer + 1 == trunk.n_layers;
      apply_layer<kEvents>(trunk.layers[layer], !last || trunk.is_rectified, in,
                           last ? stride : kUnitRow,
                           last ? hidden + trunk.offset : units[layer % 2][0]);
    };
    if (layer == 0)
      apply(ramp_of);
    else
      apply([in = units[1 - layer % 2]](Index event, Index unit) { return in[event][unit]; });
  }
}

// For one event, whose inputs are value_of(input). The lanes hold its ramps. A run's last vector
// reaches past its end, where the next run then writes its own numbers.
template <class ValueOf>
inline void trunk_for_event(const Trunk& trunk, ValueOf value_of, float* hidden) {
  const Ramps ramps = trunk.ramps;
  alignas(64) float values[kUnitRow];
  for (Index index = 0, ramp = 0; index < ramps.n_runs; ramp = ramps.runs[index++].end) {
    const Doubles value = repeated<Doubles>(value_of(ramps.runs[index].input));
    for (; ramp < ramps.runs[index].end; ramp += kWidth)
      store_floats(values + ramp, ramp_at(value, load<Doubles>(ramps.centres + ramp),
                                          load<Doubles>(ramps.slopes + ramp)));
  }
  apply_layers<1>(
      trunk, [&](Index, Index ramp) { return values[ramp]; }, 0, hidden);
}

// For `size` events, from values[input][event]. The lanes hold a ramp of several events.
PYQMAP_ONE_COPY void trunk_for_events(const Trunk& trunk, const double* const* values, Index size,
                                      Index stride, float* hidden) {
  constexpr Index kEvents = kTrunkEvents % kWidth == 0 ? kTrunkEvents : kTrunkEvents * kWidth;
  const Ramps ramps = trunk.ramps;
  Index first = 0;
  for (alignas(64) float found[kMaxWidth][kEvents]; first + kEvents <= size; first += kEvents) {
    for (Index index = 0, ramp = 0; index < ramps.n_runs; ++index) {
      const RampRun run = ramps.runs[index];
      const double* const own = values[run.input] + first;
      for (; ramp < run.end; ++ramp)
        for (Index i = 0; i < kEvents; i += kWidth)
          store_floats(found[ramp] + i,
                       ramp_at(load<Doubles>(own + i), repeated<Doubles>(ramps.centres[ramp]),
                               repeated<Doubles>(ramps.slopes[ramp])));
    }
    for (Index i = 0; i < kEvents; i += kTrunkEvents)
      apply_layers<kTrunkEvents>(
          trunk, [&](Index event, Index ramp) { return found[ramp][i + event]; }, stride,
          hidden + stride * (first + i));
  }
  for (; first < size; ++first)
    trunk_for_event(
        trunk, [&](Index input) { return values[input][first]; }, hidden + stride * first);
}

// Calls apply(trunk) for those that `side` reads. Those that a side in `done` reads are left out.
template <class Apply>
inline void each_trunk(const Stage& stage, SideFlags side, SideFlags done, Apply apply) {
  for (const Trunk* trunk = stage.trunks; trunk < stage.trunks + stage.n_trunks; ++trunk)
    if ((trunk->sides & side) && !(trunk->sides & done)) apply(*trunk);
}

// The sum of weight * rectified(hidden + shift) over a trunk's units, for one event's `hidden`.
inline double apply_head(const Head& head, const float* hidden) {
  hidden += head.offset;
  constexpr Index kSums = 16 / kFloats;
  Floats sums[kSums] = {};
  for (Index first = 0; first < head.width; first += 16)
    for (Index i = 0, unit = first; i < kSums; ++i, unit += kFloats) {
      Floats value = load<Floats>(hidden + unit);
      if (head.shift) value = rectified(add(value, load<Floats>(head.shift + unit)));
      sums[i] = multiply_add(load<Floats>(head.weight + unit), value, sums[i]);
    }
  for (Index half = kSums / 2; half > 0; half /= 2)
    for (Index i = 0; i < half; ++i) sums[i] = add(sums[i], sums[i + half]);
  return add_halves(sums[0]);
}

}  // namespace
}  // namespace pyqmap
