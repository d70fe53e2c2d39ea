// How the loader says that a file's content breaks a rule.
#pragma once

#include <stdexcept>
#include <string>

namespace pyqmap {

// The message is the reason alone. container.cpp adds the name of the file.
struct Invalid : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

inline void require(bool condition, const char* reason) {
  if (!condition) throw Invalid(reason);
}

// A piece of a file's text, fit for a message: short, and in printable ASCII.
inline std::string excerpt(std::string_view text) {
  std::string shown(text.substr(0, 60));
  for (char& letter : shown)
    if (letter < ' ' || letter > '~') letter = '?';
  return shown;
}

inline std::string in_quotes(std::string_view text) { return "'" + excerpt(text) + "'"; }

}  // namespace pyqmap
