#include "borders.hpp"

#include "checks.hpp"
#include "frame.hpp"
#include "invalid.hpp"

namespace pyqmap::model {
namespace {

// Numbers from `least` on, one for each of `count` distances.
std::vector<double> read_table(Json json, Index count, double least) {
  require(json.size() == count, "a trend does not match the distances of its border");
  std::vector<double> table;
  json.each([&](Json number) {
    table.push_back(number.number());
    require(table.back() >= least && table.back() <= kMaxMagnitude,
            "a number of a trend is out of range");
  });
  return table;
}

Trend read_trend(Json json, Index count) {
  Trend trend{json["stage"].natural(), {}, {}, {}, read_table(json["doubts"], count, 0),
              json["is_passed_on"].boolean()};
  const auto [sim_shifts, data_shifts] = json["shifts"].pair();
  const auto [sim_scales, data_scales] = json["scales"].pair();
  trend.shifts[0] = read_table(sim_shifts, count, -kMaxMagnitude);
  trend.shifts[1] = read_table(data_shifts, count, -kMaxMagnitude);
  trend.scales[0] = read_table(sim_scales, count, 1 / kMaxMagnitude);
  trend.scales[1] = read_table(data_scales, count, 1 / kMaxMagnitude);
  trend.odds[0] = trend.odds[1] = std::vector<double>(count, 1);
  if (const auto odds = json.find("odds"); odds && odds->size() > 0) {
    const auto [sim_odds, data_odds] = odds->pair();
    trend.odds[0] = read_table(sim_odds, count, 1 / kMaxMagnitude);
    trend.odds[1] = read_table(data_odds, count, 1 / kMaxMagnitude);
  }
  return trend;
}

Border read_border(Json json, const Model& model) {
  Border border;
  border.input = json["input"].natural();
  require(border.input >= 0 && border.input < length(model.inputs), "a border names no input");
  border.low = optional_number(json["low"]).value_or(-HUGE_VAL);
  border.high = optional_number(json["high"]).value_or(HUGE_VAL);
  border.at = json["at"].number();
  require(border.low < border.high && (border.at <= border.low || border.at >= border.high) &&
              std::fabs(border.at) <= kMaxMagnitude,
          "a border is not at an end of its interval, or outside it");
  const Index count = json["distances"].size();
  check_count(count, kMaxBorderPoints, "a border", "distances");
  border.distances = read_table(json["distances"], count, 0);
  require(is_increasing(border.distances), "the distances of a border are not increasing");
  const Index own_stage = border.input - model.n_controls;
  Index last_stage = std::max(own_stage, Index{0}) - 1;
  json["trends"].each([&](Json about) {
    require(count >= 2 && border.distances[0] == 0, "a trend needs two distances, from 0");
    border.trends.push_back(read_trend(about, count));
    const Index stage = border.trends.back().stage;
    require(stage > last_stage && stage < length(model.stages),
            "the trends of a border are for earlier stages, or not in their order");
    require(stage != own_stage || !border.trends.back().is_passed_on,
            "the trend of a target along itself is passed on");
    last_stage = stage;
  });
  return border;
}

}  // namespace

std::vector<Border> read_borders(Json json, const Model& model) {
  check_count(json.size(), kMaxBorders, "the map", "borders");
  std::vector<Border> borders;
  json.each([&](Json about) {
    Border border = read_border(about, model);
    if (!borders.empty()) {
      const Border& last = borders.back();
      require(last.input < border.input || (last.input == border.input && last.high <= border.low),
              "the borders overlap, or are not in order");
    }
    borders.push_back(std::move(border));
  });
  return borders;
}

void check_beyond(const Model& model) {
  bool goes_beyond = !model.borders.empty(), routes_missing = false;
  for (const Stage& stage : model.stages) {
    const bool scales = stage.sim.scales_from || stage.data.scales_from;
    const bool is_transformed =
        stage.frame && (stage.frame->subtracted >= 0 || stage.frame->circle.period > 0);
    require(!(scales && is_transformed), "a periodic or relative target has scales_from");
    goes_beyond |= scales;
    routes_missing |= stage.routes_missing;
  }
  require(!(goes_beyond && routes_missing),
          "a map that routes missing values has borders or scales_from");
}

}  // namespace pyqmap::model
