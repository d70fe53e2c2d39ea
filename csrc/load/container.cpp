#include "container.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "invalid.hpp"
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

// Returns `content`, once it is known to be whole and of a format that can be read.
std::string_view checked(std::string_view content, const std::string& source) {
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
  return content;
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

std::string copy_file(std::string_view content, const std::string& source) {
  read_stamp(content, source);
  check_size(content.size(), source);
  return std::string(content);
}

SavedMap::SavedMap(std::string_view content, const std::string& source) try
    : source_(source),
      stored_(checked(content, source)),
      model_(model::read(stored_.text("manifest"),
                         [this](const std::string& name) { return stored_.array(name); })),
      members_(find_members(stored_)) {
} catch (const Invalid& error) {
  throw damaged(source, error.what());
}

model::Model SavedMap::member(Index index) const try {
  return read_member(stored_, members_, index, model_);
} catch (const Invalid& error) {
  const Index variation = index - members_.n_replicas;
  const std::string title = variation < 0
                                ? "replica " + std::to_string(index)
                                : "the variation '" + members_.variations[variation] + "'";
  throw damaged(title + " of " + source_, error.what());
}

}  // namespace pyqmap
