#include "json.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>

#include "invalid.hpp"

namespace pyqmap {
namespace {

bool is_digit(int letter) { return letter >= '0' && letter <= '9'; }

void check_finite(double value, std::string_view text) {
  if (!std::isfinite(value)) throw Invalid(excerpt(text) + " is too large for a finite number");
}

struct Number {
  double value;
  bool is_integer;
  std::string_view text;
};

// Reads the text from a position on, and never past its end.
class Scanner {
 public:
  Scanner(std::string_view text, std::size_t position) : text_(text), at_(position) {}

  std::size_t position() const { return at_; }
  int peek() const { return at_ < text_.size() ? static_cast<unsigned char>(text_[at_]) : -1; }

  bool take(std::string_view word) {
    const bool found = text_.substr(at_, word.size()) == word;
    if (found) at_ += word.size();
    return found;
  }

  void skip_space() {
    while (peek() == ' ' || peek() == '\n' || peek() == '\r' || peek() == '\t') ++at_;
  }

  void expect(bool condition, const char* what) const {
    if (!condition)
      throw Invalid(std::string("its JSON lacks ") + what + " at byte " + std::to_string(at_));
  }

  std::string string() {
    expect(take("\""), "a string");
    std::string decoded;
    while (peek() != '"') {
      expect(peek() >= ' ', "the end of a string");
      if (peek() == '\\')
        append(decoded, escape());
      else
        append(decoded, code_point());
    }
    ++at_;
    return decoded;
  }

  // strtod would take the decimal point from the program's locale, so it is given none.
  Number number() {
    const std::size_t start = at_;
    std::string plain = take("-") ? "-" : "";
    plain += take("0") ? "0" : digits();
    const std::size_t integer_end = at_;
    const std::string_view fraction = take(".") ? digits() : "";
    Index exponent = 0;
    if (take("e") || take("E")) {
      const bool negative = !take("+") && take("-");
      for (const char digit : digits())
        exponent = std::min(10 * exponent + (digit - '0'), 10 * kMaxManifestBytes);
      if (negative) exponent = -exponent;
    }
    plain += fraction;
    plain += 'e' + std::to_string(exponent - static_cast<Index>(fraction.size()));
    const double value = std::strtod(plain.c_str(), nullptr);
    const std::string_view text = text_.substr(start, at_ - start);
    const bool is_integer = at_ == integer_end;
    if (!is_integer || text.size() > kMaxDigits) check_finite(value, text);
    return {is_integer ? value + 0.0 : value, is_integer, text};  // the integer -0 is 0
  }

 private:
  std::string_view digits() {
    expect(is_digit(peek()), "a finite number or another value");
    const std::size_t start = at_;
    while (is_digit(peek())) ++at_;
    return text_.substr(start, at_ - start);
  }

  std::uint32_t code_point() {
    const auto lead = static_cast<std::uint32_t>(peek());
    ++at_;
    if (lead < 0x80) return lead;
    expect(lead >= 0xc0 && lead < 0xf8, "valid UTF-8");
    const int n_more = lead >= 0xf0 ? 3 : lead >= 0xe0 ? 2 : 1;
    std::uint32_t point = lead & 0x3fu >> n_more;
    for (int i = 0; i < n_more; ++i, ++at_) {
      expect(peek() >= 0x80 && peek() < 0xc0, "valid UTF-8");
      point = point << 6 | (static_cast<std::uint32_t>(peek()) & 0x3f);
    }
    expect(continuation_bytes(point) == n_more && point <= 0x10ffff && point >> 11 != 0xd800 >> 11,
           "valid UTF-8");
    return point;
  }

  std::uint32_t escape() {
    if (take("\\u")) {
      const std::uint32_t high = four_digits();
      Scanner ahead = *this;
      if (high >> 10 != 0xd800 >> 10 || !ahead.take("\\u")) return high;
      const std::uint32_t low = ahead.four_digits();
      if (low >> 10 != 0xdc00 >> 10) return high;
      *this = ahead;
      return 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff));
    }
    ++at_;
    const std::size_t found = std::string_view("\"\\/bfnrt").find(static_cast<char>(peek()));
    expect(found != std::string_view::npos, "a valid escape");
    ++at_;
    return static_cast<std::uint32_t>("\"\\/\b\f\n\r\t"[found]);
  }

  std::uint32_t four_digits() {
    const std::string_view four = text_.substr(at_, 4);
    std::uint32_t value = 0;
    const auto read = std::from_chars(four.data(), four.data() + four.size(), value, 16);
    expect(read.ptr - four.data() == 4, "a valid escape");
    at_ += 4;
    return value;
  }

  static int continuation_bytes(std::uint32_t point) {
    return (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
  }

  static void append(std::string& text, std::uint32_t point) {
    constexpr std::uint32_t kLeads[] = {0, 0xc0, 0xe0, 0xf0};
    int n_more = continuation_bytes(point);
    text += static_cast<char>(kLeads[n_more] | point >> 6 * n_more);
    while (n_more--) text += static_cast<char>(0x80 | (point >> 6 * n_more & 0x3f));
  }

  std::string_view text_;
  std::size_t at_;
};

void parse_value(Scanner& scanner, std::vector<Token>& tokens, Index depth);

// After the opening bracket of a list, or the brace of an object.
void parse_children(Scanner& scanner, std::vector<Token>& tokens, Index depth, bool is_object) {
  if (depth > kMaxNesting)
    throw Invalid("its JSON is nested more than " + std::to_string(kMaxNesting) + " deep");
  const char* closing = is_object ? "}" : "]";
  scanner.skip_space();
  if (scanner.take(closing)) return;
  std::vector<std::string> keys;
  do {
    if (is_object) {
      scanner.skip_space();
      tokens.push_back({static_cast<std::uint32_t>(scanner.position()), 1});
      keys.push_back(scanner.string());
      scanner.skip_space();
      scanner.expect(scanner.take(":"), "a colon");
    }
    parse_value(scanner, tokens, depth);
  } while (scanner.take(","));
  scanner.expect(scanner.take(closing), "a comma");
  std::sort(keys.begin(), keys.end());
  require(std::adjacent_find(keys.begin(), keys.end()) == keys.end(), "its JSON repeats a key");
}

// With the space on both sides. `depth` counts the containers around the value.
void parse_value(Scanner& scanner, std::vector<Token>& tokens, Index depth) {
  scanner.skip_space();
  const std::size_t own = tokens.size();
  tokens.push_back({static_cast<std::uint32_t>(scanner.position()), 1});
  const int first = scanner.peek();
  if (scanner.take("[") || scanner.take("{"))
    parse_children(scanner, tokens, depth + 1, first == '{');
  else if (first == '"')
    scanner.string();
  else if (!scanner.take("null") && !scanner.take("true") && !scanner.take("false"))
    scanner.number();
  tokens[own].count = static_cast<std::uint32_t>(tokens.size() - own);
  scanner.skip_space();
}

}  // namespace

Document::Document(std::string_view text, const std::string& name) : text_(text) {
  if (text.size() > static_cast<std::size_t>(kMaxManifestBytes))
    throw Invalid("the map's " + name + " takes " + std::to_string(text.size()) +
                  " bytes; the limit is " + std::to_string(kMaxManifestBytes));
  Scanner scanner(text, 0);
  parse_value(scanner, tokens_, 0);
  scanner.expect(scanner.position() == text.size(), "its end");
}

void Json::expect(bool condition, const char* kind) const {
  if (condition) return;
  const std::string_view rest = text_.substr(token_->start, 40);
  throw Invalid(excerpt(rest.substr(0, rest.find_first_of(",]}", 2))) + " stands in place of a" +
                (kind[0] == 'o' || kind[0] == 'i' ? "n " : " ") + kind);
}

bool Json::boolean() const {
  expect(first() == 't' || first() == 'f', "boolean");
  return first() == 't';
}

double Json::number() const {
  expect(first() == '-' || is_digit(first()), "finite number");
  const Number number = Scanner(text_, token_->start).number();
  check_finite(number.value, number.text);
  return number.value;
}

Index Json::natural() const {
  expect(first() == '-' || is_digit(first()), "integer");
  const Number number = Scanner(text_, token_->start).number();
  expect(number.is_integer, "integer");
  Index value = -1;  // which from_chars leaves alone if the number does not fit
  std::from_chars(number.text.data(), number.text.data() + number.text.size(), value);
  return std::max(value, Index{-1});
}

std::string Json::text() const {
  expect(first() == '"', "string");
  return Scanner(text_, token_->start).string();
}

Index Json::size() const {
  Index count = 0;
  each([&](Json) { ++count; });
  return count;
}

std::pair<Json, Json> Json::pair() const {
  expect(size() == 2, "pair");
  return {{text_, token_ + 1}, {text_, token_ + 1 + token_[1].count}};
}

std::optional<Json> Json::find(std::string_view key) const {
  std::optional<Json> found;
  each_member([&](const std::string& name, Json value) {
    if (name == key) found = value;
  });
  return found;
}

Json Json::operator[](std::string_view key) const {
  if (const std::optional<Json> found = find(key)) return *found;
  throw Invalid(in_quotes(key) + " is missing");
}

}  // namespace pyqmap
