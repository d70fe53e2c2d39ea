// The safetensors container of a saved map, with its format number and checksum.
#pragma once

#include <pyqmap/pyqmap.h>

#include <stdexcept>

#include "model.hpp"

namespace pyqmap {

// What a caller of the library is told. The message is complete.
struct Failure : std::runtime_error {
  Failure(pyqmap_status of_status, const std::string& message)
      : std::runtime_error(message), status(of_status) {}
  pyqmap_status status;
};

// A file's content. One of another kind, or too large, is refused without being read.
std::string read_file(const std::string& path);

// The model points into `content`. `source` names the bytes in errors.
model::Model read_model(std::string_view content, const std::string& source);

}  // namespace pyqmap
