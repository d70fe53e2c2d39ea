// A model from a JSON manifest and named arrays. Every count is checked before it is acted on.
#include <algorithm>
#include <cfloat>
#include <set>

#include "borders.hpp"
#include "checks.hpp"
#include "frame.hpp"
#include "invalid.hpp"
#include "json.hpp"

namespace pyqmap::model {
namespace {

constexpr const char* dtype_of(std::uint8_t) { return "U8"; }
constexpr const char* dtype_of(std::int32_t) { return "I32"; }
constexpr const char* dtype_of(float) { return "F32"; }
constexpr const char* dtype_of(double) { return "F64"; }

// The arrays whose names begin with a prefix.
struct Arrays {
  const FindArray& find;
  std::string prefix;

  Arrays within(const char* kind, Index index) const {
    return {find, prefix + kind + "." + std::to_string(index) + "."};
  }

  // Points `values` at the array of this name, and returns the length of its last axis.
  template <class T>
  Index fill(Values<T>& values, const std::string& name, Index n_axes = 1) const {
    const Array array = find(prefix + name);
    if (array.dtype != dtype_of(T{}) || length(array.shape) != n_axes)
      throw Invalid(in_quotes(prefix + name) + " is not a " + (n_axes == 1 ? "vector" : "matrix") +
                    " of " + dtype_of(T{}));
    values = {array.bytes, n_axes == 1 ? array.shape[0] : array.shape[0] * array.shape[1]};
    return array.shape.back();
  }
};

Link read_link(Json json) {
  const std::string name = json.text();
  if (name == "identity") return kIdentity;
  if (name == "exp") return kExp;
  if (name == "logistic") return kLogistic;
  throw Invalid("the link " + in_quotes(name) + " is unknown");
}

Sum read_sum(Json json) {
  Sum sum{json["bias"].number(), {}, read_link(json["link"])};
  json["terms"].each([&](Json term) {
    const auto [part, coefficient] = term.pair();
    sum.terms.push_back({part.natural(), coefficient.number()});
  });
  return sum;
}

std::vector<double> read_numbers(Json json, Index limit, const std::string& target,
                                 const char* things) {
  check_count(json.size(), limit, in_quotes(target), things);
  std::vector<double> numbers;
  json.each([&](Json number) { numbers.push_back(number.number()); });
  return numbers;
}

// Format 1 has at most one atom, which lies at an end, and no tails.
bool is_format_1(Json stage) { return !stage.find("atoms"); }

// Fills `tail`, and returns the sum that stretches it.
Sum read_tail(Json json, const std::string& target, Tail& tail) {
  if (json.is_null()) return {1, {}, kIdentity};
  tail.knots = read_numbers(json["knots"], kMaxKnots, target, "knots");
  require(!tail.knots.empty(), "a tail needs knots");
  tail.least_width = json["least_width"].number();
  return read_sum(json["stretch"]);
}

void read_warp(Json json, const std::string& target, Side& side) {
  const Index n_values = json["values"].size(), n_tables = json["tables"].size();
  if (n_values < 2 || n_values > kMaxWarpValues)
    throw Invalid("a warp needs 2 to " + std::to_string(kMaxWarpValues) + " values");
  if (n_tables < 1 || n_tables > kMaxWarpTables || json["weights"].size() != n_tables)
    throw Invalid("a warp needs 1 to " + std::to_string(kMaxWarpTables) +
                  " tables, and a weight for each");
  side.warp.values = read_numbers(json["values"], n_values, target, "values");
  json["tables"].each([&](Json table) {
    require(table.size() == n_values, "a table of a warp does not match its values");
    side.warp.tables.push_back(read_numbers(table, n_values, target, "values"));
  });
  json["weights"].each([&](Json weight) { side.sums.push_back(read_sum(weight)); });
}

Side read_side(Json of_stage, const char* name, const Stage& stage, Index n_levels) {
  const Json json = of_stage[name];
  if (json["levels"].size() != n_levels)
    throw Invalid("the levels of " + in_quotes(stage.target) + " do not match the alphas");
  Side side;
  for (const char* key : {"location", "scale"}) side.sums.push_back(read_sum(json[key]));
  json["levels"].each([&](Json level) { side.sums.push_back(read_sum(level)); });
  side.first_stretch = length(side.sums);
  side.first_share = side.first_stretch + 2;
  if (is_format_1(of_stage)) {
    side.sums.resize(side.first_share, {1, {}, kIdentity});
    const Json share = json["share"];
    if (!stage.atoms.empty()) side.sums.push_back(read_sum(share));
    const std::optional<double> edge = optional_number(json["edge"]);
    side.edges[of_stage["atom_is_high"].boolean() ? 1 : 0] = edge;
  } else {
    const auto [low_tail, high_tail] = json["tails"].pair();
    side.sums.push_back(read_tail(low_tail, stage.target, side.tails[0]));
    side.sums.push_back(read_tail(high_tail, stage.target, side.tails[1]));
    if (json["shares"].size() != length(stage.atoms))
      throw Invalid("the shares of " + in_quotes(stage.target) + " do not match its atoms");
    json["shares"].each([&](Json share) { side.sums.push_back(read_sum(share)); });
    const auto [least, greatest] = json["edges"].pair();
    side.edges[0] = optional_number(least);
    side.edges[1] = optional_number(greatest);
  }
  // Older formats lack these.
  if (const auto warp = json.find("warp"); warp && !warp->is_null())
    read_warp(*warp, stage.target, side);
  if (const auto from = json.find("scales_from")) side.scales_from = optional_number(*from);
  require(side.scales_from.value_or(1) > 0, "a side scales from a value that is not positive");
  if (const auto far = json.find("far_factor")) side.far_factor = far->number();
  require(side.far_factor >= 0.8 && side.far_factor <= 1.25,
          "the far factor of a side is not from 0.8 to 1.25");
  if (const auto link = json.find("link")) side.link = read_link(*link);
  if (const auto offset = json.find("offset")) side.offset = offset->number();
  if (const auto factor = json.find("factor")) side.factor = factor->number();
  if (const auto bends = json.find("bends")) {
    const auto [low, high] = bends->pair();
    side.bends[0] = low.number();
    side.bends[1] = high.number();
  }
  if (const auto limits = json.find("limits")) {
    const auto [low, high] = limits->pair();
    side.limits[0] = optional_number(low);
    side.limits[1] = optional_number(high);
  }
  return side;
}

Forest read_forest(const Arrays& arrays) {
  Forest forest;
  arrays.fill(forest.tree_leaves, "tree_leaves");
  arrays.fill(forest.feature, "feature");
  arrays.fill(forest.threshold, "threshold");
  arrays.fill(forest.missing, "missing");
  arrays.fill(forest.left_leaves, "left_leaves");
  arrays.fill(forest.right_leaves, "right_leaves");
  arrays.fill(forest.value, "value");
  return forest;
}

Trunk read_trunk(Json json, const Arrays& arrays) {
  const Index n_layers = json["layers"].natural();
  if (n_layers < 1 || n_layers > kMaxLayers)
    throw Invalid("a trunk needs weights and biases for 1 to " + std::to_string(kMaxLayers) +
                  " layers");
  Trunk trunk;
  arrays.fill(trunk.feature, "feature");
  arrays.fill(trunk.centre, "centre");
  arrays.fill(trunk.slope, "slope");
  for (Index index = 0; index < n_layers; ++index) {
    Layer& layer = trunk.layers.emplace_back();
    layer.n_inputs = arrays.fill(layer.weights, "weight." + std::to_string(index), 2);
    arrays.fill(layer.biases, "bias." + std::to_string(index));
  }
  return trunk;
}

// Fills the stage's parts, and the trunks that they use.
void read_parts(Json json, const Arrays& arrays, Stage& stage) {
  struct Listed {
    Trunk trunk;
    std::vector<double> reach;
    Index in_stage = -1;
  };
  std::vector<Listed> trunks;
  json["trunks"].each([&](Json about) {
    const Trunk trunk = read_trunk(about, arrays.within("trunk", length(trunks)));
    trunks.push_back({trunk, check_trunk(trunk)});
  });

  check_count(json["parts"].size(), kMaxParts, in_quotes(stage.target), "parts");
  json["parts"].each([&](Json about) {
    const Arrays own = arrays.within("part", length(stage.parts));
    const std::string kind = about["kind"].text();
    if (kind == "forest") {
      stage.parts.push_back(checked_forest(read_forest(own)));
      return;
    }
    if (kind != "network") throw Invalid("a part is of the unknown kind " + in_quotes(kind));
    const Index index = about["trunk"].natural();
    require(index >= 0 && index < length(trunks), "a network names no trunk");
    Listed& listed = trunks[index];
    if (listed.in_stage < 0) {
      listed.in_stage = length(stage.trunks);
      check_count(listed.in_stage + 1, kMaxTrunks, in_quotes(stage.target), "trunks");
      stage.trunks.push_back(listed.trunk);
    }
    Network network{listed.in_stage, {}, {}};
    own.fill(network.shift, "shift");
    own.fill(network.weight, "weight");
    stage.parts.push_back(checked_network(network, listed.trunk, listed.reach));
  });
}

void read_atoms(Json json, Stage& stage) {
  stage.chief_atom = optional_number(json["atom"]);
  if (is_format_1(json)) {
    if (stage.chief_atom) stage.atoms = {*stage.chief_atom};
    const bool is_high = json["atom_is_high"].boolean();
    stage.end_atoms[0] = is_high ? 0 : length(stage.atoms);
    stage.end_atoms[1] = is_high ? length(stage.atoms) : 0;
    return;
  }
  stage.atoms = read_numbers(json["atoms"], kMaxAtoms, stage.target, "atoms");
  const auto [n_low, n_high] = json["end_atoms"].pair();
  stage.end_atoms[0] = n_low.natural();
  stage.end_atoms[1] = n_high.natural();
  json["atoms_were_named"].boolean();  // which only Python needs
  if (const auto flag = json.find("atoms_between_cells"))
    stage.atoms_between_cells = flag->boolean();
}

std::vector<Circle> read_circles(Json manifest, Index n_controls) {
  const auto json = manifest.find("circles");
  if (!json) return std::vector<Circle>(n_controls);
  require(json->size() == n_controls, "the circles do not match the controls");
  std::vector<Circle> circles;
  json->each([&](Json circle) { circles.push_back(read_circle(circle)); });
  return circles;
}

// The model's controls and their circles have been read.
std::vector<std::vector<std::string>> read_labels(Json manifest, const Model& model) {
  std::vector<std::vector<std::string>> labels(model.n_controls);
  const auto json = manifest.find("labels");
  if (!json) return labels;
  require(json->size() == model.n_controls, "the labels do not match the controls");
  Index control = -1;
  json->each([&](Json list) {
    std::vector<std::string>& own = labels[++control];
    if (list.is_null()) return;
    require(model.circles[control].period == 0, "a category has a period");
    if (list.size() < 1 || list.size() > kMaxLabels)
      throw Invalid("a category needs 1 to " + std::to_string(kMaxLabels) + " labels");
    list.each([&](Json label) { own.push_back(label.text()); });
    require(std::adjacent_find(own.begin(), own.end(), std::greater_equal<>()) == own.end(),
            "the labels of a category repeat, or are not in order");
  });
  return labels;
}

Stage read_stage(Json json, const Arrays& arrays, Index n_levels) {
  Stage stage;
  stage.target = json["target"].text();
  if (!json["bounds"].is_null()) {
    const auto [low, high] = json["bounds"].pair();
    stage.low = optional_number(low).value_or(stage.low);
    stage.high = optional_number(high).value_or(stage.high);
  }
  read_atoms(json, stage);
  stage.step = optional_number(json["step"]);
  if (const auto bits = json.find("mantissa"); bits && !bits->is_null())
    stage.mantissa = bits->natural();
  stage.routes_missing = json["routes_missing"].boolean();
  stage.origin = json["origin"].number();
  const auto [below, above] = json[is_format_1(json) ? "tails" : "margins"].pair();
  stage.margins[0] = below.number();
  stage.margins[1] = above.number();
  read_parts(json, arrays, stage);
  stage.sim = read_side(json, "sim", stage, n_levels);
  stage.data = read_side(json, "data", stage, n_levels);
  return stage;
}

// What a map without a coverage knows: any finite value, or else a control's range.
std::vector<std::vector<double>> read_ranges(Json json, Index n_controls, Index n_inputs) {
  std::vector<std::vector<double>> covered;
  if (!json.is_null()) {
    require(json.size() == n_controls, "the ranges do not match the controls");
    json.each([&](Json range) {
      const auto [low, high] = range.pair();
      require(low.number() <= high.number(), "a range ends before it starts");
      covered.push_back({low.number(), high.number()});
    });
  }
  covered.resize(n_inputs, {-DBL_MAX, DBL_MAX});
  return covered;
}

std::vector<std::vector<double>> read_coverage(Json json, Index n_inputs) {
  require(json.size() == n_inputs, "the coverage does not match the inputs");
  std::vector<std::vector<double>> covered;
  json.each([&](Json list) {
    std::vector<double>& ends = covered.emplace_back();
    list.each([&](Json end) { ends.push_back(end.number()); });
    require(ends.size() % 2 == 0 && std::is_sorted(ends.begin(), ends.end()),
            "the covered intervals are not pairs of ends in increasing order");
  });
  return covered;
}

}  // namespace

Model read(std::string_view manifest, const FindArray& find_array) {
  const Document document(manifest, "manifest");
  const Json json = document.root();
  Model model;
  model.n_controls = json["controls"].size();
  const Index n_inputs = model.n_controls + json["stages"].size(), n_levels = json["alphas"].size();
  require(n_inputs > model.n_controls, "a map needs a target");
  if (n_inputs > kMaxInputs)
    throw Invalid("the map has " + std::to_string(n_inputs) + " inputs; the limit is " +
                  std::to_string(kMaxInputs));
  if (n_levels < 1 || n_levels > kMaxLevels)
    throw Invalid("a map needs 1 to " + std::to_string(kMaxLevels) + " levels");

  json["controls"].each([&](Json name) { model.inputs.push_back(name.text()); });
  model.circles = read_circles(json, model.n_controls);
  model.labels = read_labels(json, model);
  json["alphas"].each([&](Json alpha) { model.alphas.push_back(alpha.number()); });
  check_alphas(model.alphas);
  model.seed = json["seed"].natural();
  require(model.seed >= 0, "the seed is not from 0 to 2**63 - 1");
  model.inverted = json["inverted"].boolean();
  const auto is_identity = json.find("is_identity");
  model.is_identity = is_identity && is_identity->boolean();
  model.has_continuous_control = json["has_continuous_control"].boolean();

  const Arrays arrays{find_array, ""};
  json["stages"].each([&](Json about) {
    Stage stage = read_stage(about, arrays.within("stage", length(model.stages)), n_levels);
    check_stage(stage, length(model.inputs), model.alphas);
    if (const auto frame = about.find("frame"))
      stage.frame = read_frame(*frame, length(model.inputs));
    model.inputs.push_back(stage.target);
    model.circles.push_back(stage.frame ? stage.frame->circle : Circle{});
    model.stages.push_back(std::move(stage));
  });
  require(length(std::set<std::string_view>(model.inputs.begin(), model.inputs.end())) == n_inputs,
          "the inputs repeat a name");
  json["provenance"].each_member([](const std::string&, Json) {});  // Python needs an object
  model.covered = read_ranges(json["ranges"], model.n_controls, n_inputs);
  if (const auto coverage = json.find("coverage"))
    model.covered = read_coverage(*coverage, n_inputs);
  if (const auto borders = json.find("borders")) model.borders = read_borders(*borders, model);
  check_beyond(model);
  return model;
}

}  // namespace pyqmap::model
