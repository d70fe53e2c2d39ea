// The one planner: from a checked model to the structs that the kernels read.
#pragma once

#include "arena.hpp"

namespace pyqmap {

// A plan with its memory. It keeps no reference to the model, and never changes.
class OwnedPlan {
 public:
  explicit OwnedPlan(const model::Model& model);
  OwnedPlan(const OwnedPlan&) = delete;
  const Plan& get() const { return plan_; }

 private:
  Arena arena_;
  Plan plan_{};
};

}  // namespace pyqmap
