#include "borders.hpp"

#include <cfloat>

namespace pyqmap {
namespace {

// The widest span of an input's rows, which ends at its borders or at `scales_from`.
Bracket inside_of(const std::vector<Border>& borders, const InputBorders& own) {
  Bracket widest{DBL_MAX, -DBL_MAX};
  double lower = -DBL_MAX;
  const auto close_at = [&](double upper) {
    upper = std::min(upper, own.scales_from);
    if (upper / 2 - lower / 2 > widest.upper / 2 - widest.lower / 2) widest = {lower, upper};
  };
  for (Index index = own.begin; index < own.end; ++index) {
    const Border& border = borders[index];
    close_at(std::max(border.low, -DBL_MAX));
    lower = std::min(border.first_above, DBL_MAX);
  }
  close_at(DBL_MAX);
  return widest;
}

}  // namespace

void lay_out_borders(Arena& arena, const model::Model& model, std::vector<Stage>& stages,
                     Plan& plan) {
  const auto scales = [](const Stage& stage) { return stage.sim.scales_from < HUGE_VAL; };
  if (model.borders.empty() && std::none_of(stages.begin(), stages.end(), scales)) return;
  std::vector<Border> borders;
  std::vector<std::vector<Trend>> trends(stages.size());
  for (const model::Border& from : model.borders) {
    for (const model::Trend& own : from.trends)
      trends[own.stage].push_back({length(borders),
                                   {arena.copy(own.shifts[0]), arena.copy(own.shifts[1])},
                                   {arena.copy(own.scales[0]), arena.copy(own.scales[1])},
                                   {arena.copy(own.odds[0]), arena.copy(own.odds[1])},
                                   arena.copy(own.doubts),
                                   own.is_passed_on});
    const double above = from.at == from.high ? from.at : std::nextafter(from.high, HUGE_VAL);
    borders.push_back({from.input, from.low, from.high, from.at, above, length(from.distances),
                       arena.copy(from.distances)});
  }
  for (Index index = 0; index < length(stages); ++index) {
    stages[index].n_trends = length(trends[index]);
    stages[index].trends = arena.copy(trends[index]);
  }
  std::vector<InputBorders> of_inputs;
  for (Index input = 0, end = 0; input < length(model.inputs); ++input) {
    InputBorders own{end, end, HUGE_VAL, {}};
    while (end < length(borders) && borders[end].input == input) own.end = ++end;
    if (input >= model.n_controls)
      own.scales_from = stages[input - model.n_controls].sim.scales_from;
    own.inside = inside_of(borders, own);
    of_inputs.push_back(own);
  }
  plan.borders = arena.copy(borders);
  plan.input_borders = arena.copy(of_inputs);
  plan.inverted = model.inverted;
}

}  // namespace pyqmap
