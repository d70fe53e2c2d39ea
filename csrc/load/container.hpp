// The safetensors container of a saved map, with its format number and checksum.
#pragma once

#include <pyqmap/pyqmap.h>

#include <stdexcept>

#include "members.hpp"

namespace pyqmap {

// What a caller of the library is told. The message is complete.
struct Failure : std::runtime_error {
  Failure(pyqmap_status of_status, const std::string& message)
      : std::runtime_error(message), status(of_status) {}
  pyqmap_status status;
};

// A file's content. One of another kind, or too large, is refused without being read.
std::string read_file(const std::string& path);

// The same for a file's content that is in memory. `source` names the bytes in errors.
std::string copy_file(std::string_view content, const std::string& source);

// What a file holds. It and its models point into `content`. A refusal throws `Failure`.
class SavedMap {
 public:
  SavedMap(std::string_view content, const std::string& source);

  const model::Model& model() const { return model_; }
  const Members& members() const { return members_; }

  // Reads and checks a member. The replicas are counted first, and then the variations.
  model::Model member(Index index) const;

 private:
  std::string source_;
  StoredArrays stored_;
  model::Model model_;
  Members members_;
};

}  // namespace pyqmap
