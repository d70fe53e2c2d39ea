// The arrays of a saved map, from the entries of a safetensors header.
#pragma once

#include <map>

#include "json.hpp"
#include "model.hpp"

namespace pyqmap {

// Finds a file's arrays by name. It points into `content`. Whatever is amiss throws `Invalid`.
class StoredArrays {
 public:
  explicit StoredArrays(std::string_view content);
  StoredArrays(const StoredArrays&) = delete;
  StoredArrays& operator=(const StoredArrays&) = delete;

  Index file_size() const { return file_size_; }
  bool has(const std::string& name) const { return entries_.count(name) > 0; }
  model::Array array(const std::string& name) const;
  std::string_view bytes_of(const std::string& name) const;  // whatever its type and shape
  std::string_view text(const std::string& name) const;

 private:
  Json entry(const std::string& name) const;

  Index file_size_;
  Document header_;
  std::string_view body_;
  std::map<std::string, Json> entries_;
};

// The array that `entry` describes, whose offsets count from the start of `within`.
model::Array array_of(const std::string& name, Json entry, std::string_view within);

std::string_view span_of(std::string_view within, Json offsets);

}  // namespace pyqmap
