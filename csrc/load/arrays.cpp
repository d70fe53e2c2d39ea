#include "arrays.hpp"

#include <algorithm>

#include "invalid.hpp"

namespace pyqmap {
namespace {

std::string_view header_of(std::string_view content) {
  std::uint64_t size;
  std::memcpy(&size, content.data(), sizeof size);
  content.remove_prefix(sizeof size);
  require(size <= content.size(), "its header is longer than the file");
  return content.substr(0, size);
}

}  // namespace

// The arrays must fill the body without overlap, or a small file could hold a huge model.
StoredArrays::StoredArrays(std::string_view content)
    : file_size_(length(content)),
      header_(header_of(content), "header"),
      body_(content.substr(sizeof(std::uint64_t) + header_of(content).size())) {
  constexpr const char* kReason = "its arrays do not fill the file, one after another";
  std::vector<std::pair<Index, Index>> spans;
  header_.root().each_member([&](const std::string& name, Json about) {
    if (name == "__metadata__") return;
    const auto offsets = about["data_offsets"].pair();
    const Index start = offsets.first.natural(), end = offsets.second.natural();
    require(0 <= start && start <= end && end <= length(body_), kReason);
    entries_.emplace(name, about);
    spans.emplace_back(start, end);
  });
  std::sort(spans.begin(), spans.end());
  Index filled = 0;
  for (const auto& [start, end] : spans) {
    require(start == filled, kReason);
    filled = end;
  }
  require(filled == length(body_), kReason);
}

Json StoredArrays::entry(const std::string& name) const {
  const auto found = entries_.find(name);
  if (found == entries_.end()) throw Invalid(in_quotes(name) + " is missing");
  return found->second;
}

model::Array StoredArrays::array(const std::string& name) const {
  return array_of(name, entry(name), body_);
}

std::string_view StoredArrays::bytes_of(const std::string& name) const {
  return span_of(body_, entry(name)["data_offsets"]);
}

std::string_view StoredArrays::text(const std::string& name) const {
  const model::Array found = array(name);
  if (found.dtype != "U8" || found.shape.size() != 1) throw Invalid("its " + name + " is not text");
  return bytes_of(name);
}

model::Array array_of(const std::string& name, Json entry, std::string_view within) {
  const auto check = [&](bool holds) {
    if (!holds) throw Invalid("the type or the shape of " + in_quotes(name) + " is wrong");
  };
  const std::string_view bytes = span_of(within, entry["data_offsets"]);
  model::Array array{entry["dtype"].text(), {}, bytes.data()};
  const std::string& dtype = array.dtype;
  const Index item = dtype == "U8" ? 1 : dtype == "F64" ? 8 : 4;
  check(item != 4 || dtype == "I32" || dtype == "F32");
  Index count = 1;
  entry["shape"].each([&](Json axis) {
    const Index size = axis.natural();
    check(length(array.shape) < 2 && size >= 0 && size <= kMaxFileBytes);
    array.shape.push_back(size);
    count *= size;
  });
  check(count <= kMaxFileBytes && item * count == length(bytes));
  return array;
}

std::string_view span_of(std::string_view within, Json offsets) {
  const auto [first, second] = offsets.pair();
  const Index start = first.natural(), end = second.natural();
  require(0 <= start && start <= end && end <= length(within),
          "a span of bytes lies outside its array");
  return within.substr(start, end - start);
}

}  // namespace pyqmap
