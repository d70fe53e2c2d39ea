#include "frames.hpp"

namespace pyqmap {
namespace {

// A step such as 0.1 as 1 / 10, so that three steps make 0.3 and not 0.30000000000000004.
std::pair<double, double> as_ratio(double step) {
  for (double power = 1; step < 1e15 && power <= 1e15; power *= 10)
    if (std::rint(step * power) / power == step) return {std::rint(step * power), power};
  return {step, 1};
}

// Of a stage or a frame.
template <class From>
Grid grid_layout(const From& from) {
  const auto [numerator, denominator] = as_ratio(from.step.value_or(1));
  const double precision = from.mantissa ? std::ldexp(1.0, -static_cast<int>(*from.mantissa)) : 0;
  return {from.step.value_or(0), from.origin, numerator, denominator, precision};
}

Centre centre_layout(Arena& arena, const model::Centre& from) {
  std::vector<Line> lines;
  for (const auto& [input, points, values] : from.lines)
    lines.push_back({input, length(points), arena.copy(points), arena.copy(values)});
  return {from.start, from.offset, length(lines), arena.copy(lines)};
}

Frame frame_layout(Arena& arena, const model::Stage& stage, Index n_inputs) {
  const model::Frame& from = *stage.frame;
  std::vector<CodedAtom> coded;
  for (Index index = 0; index < length(from.atoms); ++index)
    if (const auto code = from.codes[index])
      coded.push_back({from.atoms[index], static_cast<float>(from.atoms[index]), *code});
  std::vector<Sentinel> sentinels;
  for (const auto& [input, value] : from.sentinels)
    sentinels.push_back({input, value, static_cast<float>(value)});
  Frame frame{};
  static_cast<Grid&>(frame) = grid_layout(from);
  frame.own_input = n_inputs;
  frame.subtracted = from.subtracted;
  frame.far_input = from.far_input;
  frame.transforms = from.subtracted >= 0 || from.circle.period > 0;
  frame.is_fraction = from.far || from.far_input >= 0;
  frame.has_equality = std::count(stage.atoms.begin(), stage.atoms.end(), 0.0) > 0;
  frame.low = from.far && from.sign < 0 ? std::max(from.low, *from.far) : from.low;
  frame.high = from.far && from.sign > 0 ? std::min(from.high, *from.far) : from.high;
  frame.limits = {from.limits[1][0], from.limits[1][1]};
  frame.sign = from.sign;
  frame.far = from.far.value_or(0);
  frame.stand_in = from.stand_in;
  frame.tolerance = from.tolerance;
  frame.n_coded = length(coded);
  frame.coded = arena.copy(coded);
  frame.n_orders = length(from.orders);
  frame.orders = arena.copy(from.orders);
  frame.n_sentinels = length(sentinels);
  frame.sentinels = arena.copy(sentinels);
  frame.circle = from.circle;
  for (Index side = 0; side < length(from.centres); ++side)
    frame.centres[side] = centre_layout(arena, from.centres[side]);
  return frame;
}

// The bounds and the atoms of the target's own column. Its bounds may be the data's interval.
ResultRange result_range_of(Arena& arena, const model::Stage& stage) {
  if (!stage.frame) return {stage.low, stage.high, length(stage.atoms), arena.copy(stage.atoms)};
  const model::Frame& frame = *stage.frame;
  ResultRange range{frame.low, frame.high, length(frame.atoms), arena.copy(frame.atoms)};
  if (frame.circle.period > 0) {
    range.low = frame.centres[1].start;
    range.high = std::nextafter(range.low + frame.circle.period, -HUGE_VAL);
  }
  return range;
}

}  // namespace

void lay_out_values(Arena& arena, const model::Stage& from, Stage& stage) {
  static_cast<Grid&>(stage) = grid_layout(from);
  if (from.frame) stage.frame = arena.hold(frame_layout(arena, from, stage.n_inputs));
  stage.result_range = result_range_of(arena, from);
}

}  // namespace pyqmap
