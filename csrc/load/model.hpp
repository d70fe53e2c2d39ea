// What a saved map says, as in pyqmap/_model and docs/file-format.md.
//
// A model owns no array: it points into the bytes that it was read from.
#pragma once

#include <cmath>
#include <cstring>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "../kernel/layout.hpp"

namespace pyqmap::model {

// Numbers within a file, where they may lie at any address.
template <class T>
struct Values {
  const char* bytes = nullptr;
  Index size = 0;

  T operator[](Index index) const {
    T value;
    std::memcpy(&value, bytes + index * Index{sizeof value}, sizeof value);
    return value;
  }
  Values slice(Index first, Index count) const { return {bytes + first * Index{sizeof(T)}, count}; }
};

struct Forest {
  Values<std::int32_t> tree_leaves;
  Values<std::uint8_t> feature;
  Values<double> threshold;
  Values<std::uint8_t> missing;
  Values<std::int32_t> left_leaves, right_leaves;
  Values<double> value;
};

struct Layer {
  Values<float> weights;  // [n_inputs * output + input]
  Values<float> biases;
  Index n_inputs;
};

struct Trunk {
  Values<std::uint8_t> feature;
  Values<double> centre, slope;
  std::vector<Layer> layers;
};

struct Network {
  Index trunk;
  Values<float> shift, weight;
};

// A network or, if there is none, a forest.
struct Part {
  std::optional<Network> network;
  Forest forest;
  Index n_inputs = 0;  // how many of the stage's inputs, from the first, it needs
  double reach = 0;    // a bound on the size of its value
};

struct Term {
  Index part;
  double coefficient;
};

struct Sum {
  double bias;
  std::vector<Term> terms;
  Link link;
};

struct Tail {
  std::vector<double> knots;  // none if there is no tail
  double least_width = 0;
};

struct Warp {
  std::vector<double> values;
  std::vector<std::vector<double>> tables;  // none if there is no warp
};

// A side's sums are the location, the scale, the levels, the two tails' stretches, the shares, and
// the weights of the warp's tables.
enum Position : Index { kLocation, kScale, kFirstLevel };

// Arrays of two have an entry for the low end and one for the high end.
struct Side {
  std::vector<Sum> sums;
  Index first_stretch, first_share;
  std::optional<double> edges[2], limits[2];
  Tail tails[2];
  Warp warp;
  std::optional<double> scales_from;
  double far_factor = 1;
  Link link = kIdentity;
  double offset = 0, factor = 1, bends[2] = {1, 1};
};

struct Line {
  Index input;
  std::vector<double> points, values;
};

struct Centre {
  double start, offset;
  std::vector<Line> lines;
};

// An input of -1 is none.
struct Frame {
  double low, high;
  double limits[2][2];  // the low and the high one of each side; infinite where there is none
  std::vector<double> atoms;
  std::vector<std::optional<double>> codes;
  std::optional<double> step, far;
  std::optional<Index> mantissa;
  Index subtracted = -1, far_input;
  double origin = 0, sign = 0, stand_in, tolerance;
  std::vector<Order> orders;
  std::vector<std::pair<Index, double>> sentinels;
  Circle circle;
  std::vector<Centre> centres;  // of the two sides, if it is periodic
};

struct Stage {
  std::string target;
  double low = -HUGE_VAL, high = HUGE_VAL;
  std::vector<double> atoms;
  Index end_atoms[2];
  std::optional<double> chief_atom, step;
  std::optional<Index> mantissa;
  bool routes_missing, atoms_between_cells = false;
  double origin, margins[2];
  std::vector<Trunk> trunks;  // those in use
  std::vector<Part> parts;
  Side sim, data;
  std::optional<Frame> frame;
};

struct Trend {
  Index stage;
  std::vector<double> shifts[2], scales[2], odds[2], doubts;
  bool is_passed_on;
};

struct Border {
  Index input;
  double low, high, at;
  std::vector<double> distances;
  std::vector<Trend> trends;
};

struct Model {
  std::vector<std::string> inputs;  // the controls, then the targets
  Index n_controls;
  std::vector<Circle> circles;                   // for each input
  std::vector<std::vector<std::string>> labels;  // for each control; none unless it is a category
  std::vector<std::vector<double>> covered;      // for each input, the ends of its intervals
  std::vector<double> alphas;
  std::vector<Stage> stages;
  std::vector<Border> borders;
  Index seed;
  bool inverted, has_continuous_control, is_identity;
};

// A vector or a matrix, whose `bytes` hold as many numbers as its shape says.
struct Array {
  std::string dtype;
  std::vector<Index> shape;
  const char* bytes;
};

// Throws `Invalid` if there is no array of that name.
using FindArray = std::function<Array(const std::string& name)>;

// A model that has passed every check, so that the planner can trust it. Throws `Invalid`.
Model read(std::string_view manifest, const FindArray& find_array);

}  // namespace pyqmap::model

namespace pyqmap {

template <class Container>
Index length(const Container& container) {
  return static_cast<Index>(container.size());
}

}  // namespace pyqmap
