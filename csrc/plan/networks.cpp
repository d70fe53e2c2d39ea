// Lay out the networks of a stage: see kernel/network.hpp.
#include "parts.hpp"

namespace pyqmap {
namespace {

Index padded(Index n_units) { return kUnitGroup * ceil_div(n_units, kUnitGroup); }

Layer layer_layout(Arena& arena, const model::Layer& layer) {
  const Index n_outputs = padded(layer.biases.size);
  float* weights = arena.make<float>(n_outputs * layer.n_inputs);
  for (Index output = 0; output < layer.biases.size; ++output)
    for (Index input = 0; input < layer.n_inputs; ++input)
      weights[n_outputs * input + output] = layer.weights[layer.n_inputs * output + input];
  return {layer.n_inputs, n_outputs, weights, arena.copy(layer.biases, n_outputs)};
}

Ramps ramps_layout(Arena& arena, const model::Trunk& trunk) {
  std::vector<RampRun> runs;
  for (Index ramp = 0; ramp < trunk.feature.size; ++ramp) {
    if (runs.empty() || runs.back().input != trunk.feature[ramp])
      runs.push_back({trunk.feature[ramp], ramp});
    ++runs.back().end;
  }
  const Index size = trunk.feature.size + kMaxLanes;
  return {length(runs), arena.copy(runs), arena.copy(trunk.centre, size),
          arena.copy(trunk.slope, size)};
}

Trunk trunk_layout(Arena& arena, const model::Trunk& trunk, Index offset) {
  std::vector<Layer> layers;
  for (const model::Layer& layer : trunk.layers) layers.push_back(layer_layout(arena, layer));
  return {ramps_layout(arena, trunk), length(layers), arena.copy(layers), offset, 0, true};
}

}  // namespace

void lay_out_networks(Arena& arena, const model::Stage& from, Part* parts, Stage& stage) {
  std::vector<Trunk> trunks;
  for (const model::Trunk& trunk : from.trunks) {
    trunks.push_back(trunk_layout(arena, trunk, stage.n_hidden));
    stage.n_hidden += padded(trunk.layers.back().biases.size);
  }
  for (const SideFlags side : {kSim, kData})
    for (const model::Sum& sum : (side == kSim ? from.sim : from.data).sums)
      for (const model::Term term : sum.terms)
        if (const auto& network = from.parts[term.part].network)
          trunks[network->trunk].sides |= side;
  for (const model::Part& part : from.parts)
    for (Index unit = 0; part.network && unit < part.network->shift.size; ++unit)
      if (part.network->shift[unit] != 0) trunks[part.network->trunk].is_rectified = false;
  stage.n_trunks = length(trunks);
  stage.trunks = arena.copy(trunks);

  for (Index part = 0; part < length(from.parts); ++part)
    if (const auto& network = from.parts[part].network) {
      const Index width = padded(network->shift.size);
      const Trunk& trunk = trunks[network->trunk];
      const float* shift = trunk.is_rectified ? nullptr : arena.copy(network->shift, width);
      parts[part].head =
          arena.hold(Head{trunk.offset, width, shift, arena.copy(network->weight, width)});
    }
}

}  // namespace pyqmap
