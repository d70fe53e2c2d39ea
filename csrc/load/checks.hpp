// The rules that a model's numbers must keep, as in pyqmap/_model. Each throws `Invalid`.
//
// A *reach* is a bound on the size of a value for any input, by the triangle inequality. Its sums
// run in Python's order, so that both loaders agree even on a file that touches a limit.
#pragma once

#include "model.hpp"

namespace pyqmap::model {

// Throws "<subject> has more than <limit> <things>" if that is so.
void check_count(Index count, Index limit, const std::string& subject, const char* things);

Part checked_forest(const Forest& forest);

// Returns the reach of each number that the last layer gives.
std::vector<double> check_trunk(const Trunk& trunk);

Part checked_network(const Network& network, const Trunk& trunk,
                     const std::vector<double>& trunk_reach);

// Its parts are checked already.
void check_stage(const Stage& stage, Index n_inputs, const std::vector<double>& alphas);

bool is_increasing(const std::vector<double>& values);

Circle checked_circle(Circle circle);

void check_alphas(const std::vector<double>& alphas);

}  // namespace pyqmap::model
