#include "frame.hpp"

#include <algorithm>

#include "checks.hpp"
#include "invalid.hpp"

namespace pyqmap::model {
namespace {

std::vector<double> numbers_of(Json json) {
  std::vector<double> numbers;
  json.each([&](Json number) { numbers.push_back(number.number()); });
  return numbers;
}

Index input_of(Json json, Index n_inputs) {
  const Index input = json.natural();
  require(input >= 0 && input < n_inputs, "a frame reads an input that it lacks");
  return input;
}

Index optional_input(Json json, Index n_inputs) {
  return json.is_null() ? -1 : input_of(json, n_inputs);
}

void check_size(double number) {
  require(std::fabs(number) <= kMaxMagnitude,
          "a number of a centre is not finite, or exceeds 1e+150");
}

Line read_line(Json json, Index n_inputs) {
  Line line{input_of(json["input"], n_inputs), numbers_of(json["points"]),
            numbers_of(json["values"])};
  require(line.points.size() >= 2 && line.points.size() == line.values.size(),
          "a line needs two or more points, and a value for each");
  require(is_increasing(line.points), "the points of a line are not increasing");
  std::for_each(line.points.begin(), line.points.end(), check_size);
  std::for_each(line.values.begin(), line.values.end(), check_size);
  return line;
}

Centre read_centre(Json json, Index n_inputs) {
  Centre centre{json["start"].number(), json["offset"].number(), {}};
  check_size(centre.offset);
  json["lines"].each([&](Json line) { centre.lines.push_back(read_line(line, n_inputs)); });
  return centre;
}

// The bounds, the atoms and the grid of the target's column.
void read_range(Json json, Frame& frame) {
  const auto [low, high] = json["bounds"].pair();
  frame.low = optional_number(low).value_or(-HUGE_VAL);
  frame.high = optional_number(high).value_or(HUGE_VAL);
  require(frame.low < frame.high, "the bounds of a frame are out of order");
  check_count(json["atoms"].size(), kMaxAtoms, "the frame", "atoms");
  frame.atoms = numbers_of(json["atoms"]);
  json["codes"].each([&](Json code) { frame.codes.push_back(optional_number(code)); });
  require(is_increasing(frame.atoms) && frame.codes.size() == frame.atoms.size(),
          "the atoms of a frame are not increasing, or do not match its codes");
  optional_number(json["atom"]);  // which only Python needs
  const Json grid = json["grid"];
  if (grid.is_null()) return;
  frame.step = grid["step"].number();
  frame.origin = grid["origin"].number();
  if (!grid["mantissa"].is_null()) frame.mantissa = grid["mantissa"].natural();
  const auto bits = frame.mantissa;
  require(*frame.step > 0 && (!bits || (frame.origin == 0 && *bits >= 1 && *bits <= 52)),
          "the grid of a frame needs a positive step, and a sound mantissa");
}

void read_limits(Json json, const Frame& frame, double* limits) {
  const auto [low_json, high_json] = json.pair();
  const std::optional<double> low = optional_number(low_json), high = optional_number(high_json);
  const double ends[] = {frame.low, low.value_or(frame.low), high.value_or(frame.high), frame.high};
  require(std::is_sorted(ends, ends + 4),
          "the limits of a frame are out of order or outside its bounds");
  limits[0] = low.value_or(-HUGE_VAL);
  limits[1] = high.value_or(HUGE_VAL);
}

void read_orders(Json json, Index n_inputs, Frame& frame) {
  const Index relative_to = optional_input(json["relative_to"], n_inputs);
  if (json["subtracts"].boolean()) {
    require(relative_to >= 0, "a frame subtracts no input");
    frame.subtracted = relative_to;
  }
  json["orders"].each([&](Json about) {
    const auto [input, sign] = about.pair();
    const Order order{input_of(input, n_inputs), sign.number()};
    require(std::fabs(order.sign) == 1, "the sign of an order is not 1 or -1");
    if (order.input == frame.subtracted && frame.sign == 0) frame.sign = order.sign;
    frame.orders.push_back(order);
  });
  frame.far = optional_number(json["far"]);
  frame.far_input = optional_input(json["far_input"], n_inputs);
  require(frame.sign != 0 || (!frame.far && frame.far_input < 0),
          "a frame has a far end, but no order");
}

}  // namespace

std::optional<double> optional_number(Json json) {
  return json.is_null() ? std::nullopt : std::optional(json.number());
}

Circle read_circle(Json json) {
  if (json.is_null()) return {};
  const auto [seam, period] = json.pair();
  return checked_circle({seam.number(), period.number()});
}

Frame read_frame(Json json, Index n_inputs) {
  Frame frame;
  read_range(json, frame);
  const auto [sim_limits, data_limits] = json["limits"].pair();
  read_limits(sim_limits, frame, frame.limits[0]);
  read_limits(data_limits, frame, frame.limits[1]);
  read_orders(json, n_inputs, frame);
  json["sentinels"].each([&](Json about) {
    const auto [input, value] = about.pair();
    frame.sentinels.emplace_back(input_of(input, n_inputs + 1), value.number());
  });
  frame.stand_in = json["stand_in"].number();
  frame.tolerance = json["tolerance"].number();
  require(frame.tolerance >= 0 && frame.tolerance < 1,
          "the tolerance of a frame is not from 0 to 1");
  frame.circle = read_circle(json["circle"]);
  const bool is_periodic = frame.circle.period > 0;
  require(json["centres"].size() == (is_periodic ? 2 : 0) && (!is_periodic || frame.orders.empty()),
          "a periodic frame needs two centres, and no order");
  json["centres"].each([&](Json about) {
    frame.centres.push_back(read_centre(about, n_inputs));
    checked_circle({frame.centres.back().start, frame.circle.period});
  });
  return frame;
}

}  // namespace pyqmap::model
