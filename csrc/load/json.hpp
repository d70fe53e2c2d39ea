// The JSON of a saved map: RFC 8259 in UTF-8, with finite numbers, no repeated key and limited
// nesting. It is ours because the library may need nothing but a compiler.
//
// A document is checked whole when it is made, and values are decoded when they are asked for.
// Whatever is of the wrong type, or absent, throws `Invalid`.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "../limits.hpp"

namespace pyqmap {

// A value or a key. Tokens stand in the order of the text, so children follow their container.
struct Token {
  std::uint32_t start;  // in the text
  std::uint32_t count;  // of tokens, this one and all within it
};

// A value of a `Document`, which must outlive it.
class Json {
 public:
  Json(std::string_view text, const Token* token) : text_(text), token_(token) {}

  bool is_null() const { return first() == 'n'; }
  bool is_text() const { return first() == '"'; }
  bool boolean() const;
  double number() const;
  Index natural() const;     // an integer, or -1 if it is negative or does not fit
  std::string text() const;  // a lone surrogate takes three bytes, as any other code point would

  // Of a list.
  Index size() const;
  std::pair<Json, Json> pair() const;
  template <class Visit>
  void each(Visit visit) const {
    expect(first() == '[', "list");
    for (const Token* item = token_ + 1; item < end(); item += item->count)
      visit(Json(text_, item));
  }

  // Of an object.
  Json operator[](std::string_view key) const;
  std::optional<Json> find(std::string_view key) const;
  template <class Visit>
  void each_member(Visit visit) const {
    expect(first() == '{', "object");
    for (const Token* key = token_ + 1; key < end(); key += 1 + key[1].count)
      visit(Json(text_, key).text(), Json(text_, key + 1));
  }

 private:
  char first() const { return text_[token_->start]; }
  const Token* end() const { return token_ + token_->count; }
  void expect(bool condition, const char* kind) const;

  std::string_view text_;
  const Token* token_;
};

// It refers to `text`, which must outlive it.
class Document {
 public:
  Document(std::string_view text, const std::string& name);
  Json root() const { return {text_, tokens_.data()}; }

 private:
  std::string_view text_;
  std::vector<Token> tokens_;
};

}  // namespace pyqmap
