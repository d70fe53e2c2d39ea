// SHA-256 (FIPS 180-4), for a file's checksum and the salt of the draws.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

namespace pyqmap {

using Digest = std::array<std::uint8_t, 32>;

// Of the pieces, one after another.
Digest sha256(std::initializer_list<std::string_view> pieces);

std::string hexadecimal(const Digest& digest);

}  // namespace pyqmap
