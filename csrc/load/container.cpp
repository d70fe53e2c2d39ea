#include "container.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <map>
#include <memory>
#include <system_error>

#include "invalid.hpp"
#include "json.hpp"
#include "sha256.hpp"

namespace pyqmap {
namespace {

constexpr std::size_t kLengthBytes = 8, kHeadBytes = 256, kDigestDigits = 64;
constexpr std::string_view kSignature = R"({"__metadata__":{"pyqmap":")";

Failure damaged(const std::string& source, const std::string& reason) {
  return {PYQMAP_DAMAGED, source + " is damaged: " + reason + "; copy or save the map again"};
}

void check_size(std::uintmax_t size, const std::string& source) {
  if (size > static_cast<std::uintmax_t>(kMaxFileBytes))
    throw Failure(PYQMAP_DAMAGED, source + " is larger than a map may be, " +
                                      std::to_string(kMaxFileBytes) + " bytes");
}

struct Stamp {
  Index format;
  std::size_t digest_start;
};

// After the signature stands "format <1 to 9 digits> sha256 <64 digits>".
Stamp read_stamp(std::string_view content, const std::string& source) {
  std::string_view rest = content.substr(std::min(kLengthBytes, content.size()), kHeadBytes);
  if (rest.substr(0, kSignature.size()) != kSignature.substr(0, rest.size()))
    throw Failure(PYQMAP_NOT_A_MAP,
                  source +
                      " is not a pyqmap map: a foreign file, or one whose start is damaged; "
                      "load a file that QuantileMap.save wrote");
  const auto take = [&](std::size_t count, bool found) {
    if (!found) throw damaged(source, "it is cut short, or its header is altered");
    const std::string_view taken = rest.substr(0, count);
    rest.remove_prefix(count);
    return taken;
  };
  const auto take_word = [&](std::string_view word) {
    take(word.size(), rest.substr(0, word.size()) == word);
  };
  const auto run_of = [&](const char* letters) {
    return std::min(rest.find_first_not_of(letters), rest.size());
  };
  take_word(kSignature);
  take_word("format ");
  const std::size_t n_digits = run_of("0123456789");
  const Index format = std::stol(std::string(take(n_digits, n_digits >= 1 && n_digits <= 9)));
  take_word(" sha256 ");
  const std::string_view digest = take(kDigestDigits, run_of("0123456789abcdef") >= kDigestDigits);
  return {format, static_cast<std::size_t>(digest.data() - content.data())};
}

void check_stamp(std::string_view content, const std::string& source) {
  const auto [format, start] = read_stamp(content, source);
  check_size(content.size(), source);
  const Digest digest = sha256({content.substr(0, start), std::string(kDigestDigits, '0'),
                                content.substr(start + kDigestDigits)});
  const bool intact = hexadecimal(digest) == content.substr(start, kDigestDigits);
  if (format > kFormat)
    throw Failure(PYQMAP_NEWER_FORMAT, source + (intact ? " is " : " is damaged, or ") +
                                           "in a newer format (" + std::to_string(format) +
                                           ") than this pyqmap reads (" + std::to_string(kFormat) +
                                           "); upgrade pyqmap");
  require(intact, "it is cut short or altered, so that its checksum does not match");
  require(format >= 1, "there is no format 0");
}

struct Entry {
  Json about;
  std::string_view bytes;
};

// The arrays must fill the body without overlap, or a small file could hold a huge model.
std::map<std::string, Entry> read_entries(Json header, std::string_view body) {
  constexpr const char* kReason = "its arrays do not fill the file, one after another";
  std::map<std::string, Entry> entries;
  std::vector<std::pair<Index, Index>> spans;
  header.each_member([&](const std::string& name, Json about) {
    if (name == "__metadata__") return;
    const auto offsets = about["data_offsets"].pair();
    const Index start = offsets.first.natural(), end = offsets.second.natural();
    require(0 <= start && start <= end && end <= length(body), kReason);
    entries.emplace(name, Entry{about, body.substr(start, end - start)});
    spans.emplace_back(start, end);
  });
  std::sort(spans.begin(), spans.end());
  Index filled = 0;
  for (const auto& [start, end] : spans) {
    require(start == filled, kReason);
    filled = end;
  }
  require(filled == length(body), kReason);
  return entries;
}

model::Array read_array(const std::string& name, const Entry& entry) {
  const auto check = [&](bool holds) {
    if (!holds) throw Invalid("the type or the shape of " + in_quotes(name) + " is wrong");
  };
  model::Array array{entry.about["dtype"].text(), {}, entry.bytes.data()};
  const std::string& dtype = array.dtype;
  const Index item = dtype == "U8" ? 1 : dtype == "F64" ? 8 : 4;
  check(item != 4 || dtype == "I32" || dtype == "F32");
  Index count = 1;
  entry.about["shape"].each([&](Json axis) {
    const Index size = axis.natural();
    check(length(array.shape) < 2 && size >= 0 && size <= kMaxFileBytes);
    array.shape.push_back(size);
    count *= size;
  });
  check(count <= kMaxFileBytes && item * count == length(entry.bytes));
  return array;
}

// The size of a file that has just been opened, or 0 if it has none, as a pipe does. With GCC 8,
// std::filesystem would need a library of its own.
std::uintmax_t size_of(std::FILE* file) {
  const long size = std::fseek(file, 0, SEEK_END) == 0 ? std::ftell(file) : 0;
  std::rewind(file);
  return static_cast<std::uintmax_t>(std::max(size, 0L));
}

}  // namespace

std::string read_file(const std::string& path) {
  const auto cannot_read = [&] {
    const std::string reason = std::generic_category().message(errno);
    return Failure(PYQMAP_CANNOT_READ, path + " cannot be read: " + reason);
  };
  const auto close = [](std::FILE* open) { std::fclose(open); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rb"), close);
  if (!file) throw cannot_read();
  std::uintmax_t expected = size_of(file.get());
  std::string content;
  const auto fill_up_to = [&](std::uintmax_t size) {
    const std::size_t filled = content.size();
    content.resize(size);
    content.resize(filled + std::fread(content.data() + filled, 1, size - filled, file.get()));
    if (std::ferror(file.get())) throw cannot_read();
    return content.size() == size;
  };
  bool is_full = fill_up_to(kHeadBytes);
  read_stamp(content, path);
  while (is_full) {
    if (expected < content.size())  // a pipe is read in growing pieces
      expected = std::min<std::uintmax_t>(2 * content.size(), kMaxFileBytes);
    check_size(std::max<std::uintmax_t>(expected, content.size()), path);
    is_full = fill_up_to(expected + 1);
  }
  return content;
}

model::Model read_model(std::string_view content, const std::string& source) try {
  check_stamp(content, source);
  std::uint64_t header_bytes;
  std::memcpy(&header_bytes, content.data(), kLengthBytes);
  content.remove_prefix(kLengthBytes);
  require(header_bytes <= content.size(), "its header is longer than the file");
  const Document header(content.substr(0, header_bytes), "header");
  const auto entries = read_entries(header.root(), content.substr(header_bytes));

  const model::FindArray find_array = [&](const std::string& name) {
    const auto found = entries.find(name);
    if (found == entries.end()) throw Invalid(in_quotes(name) + " is missing");
    return read_array(name, found->second);
  };
  const model::Array manifest = find_array("manifest");
  require(manifest.dtype == "U8" && manifest.shape.size() == 1, "its manifest is not text");
  return model::read({manifest.bytes, static_cast<std::size_t>(manifest.shape[0])}, find_array);
} catch (const Invalid& error) {
  throw damaged(source, error.what());
}

}  // namespace pyqmap
