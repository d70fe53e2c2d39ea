// The memory of a plan.
#pragma once

#include <algorithm>
#include <memory>
#include <new>
#include <vector>

#include "../load/model.hpp"

namespace pyqmap {

// Keeps alive the arrays that a plan's structs point to. Each starts a cache line, so that no
// vector straddles two, and is an allocation of its own, so that a sanitizer sees its ends.
class Arena {
 public:
  // Filled with zeros.
  template <class T>
  T* make(Index count) {
    static_assert(std::is_trivially_destructible_v<T>);
    if (count <= 0) return nullptr;
    Block block(::operator new(sizeof(T) * static_cast<std::size_t>(count), kCacheLine));
    T* values = static_cast<T*>(block.get());
    std::uninitialized_value_construct_n(values, count);
    blocks_.push_back(std::move(block));
    return values;
  }

  template <class T>
  T* hold(const T& value) {
    return &(*make<T>(1) = value);
  }

  template <class T>
  T* copy(const std::vector<T>& values) {
    T* copied = make<T>(length(values));
    std::copy(values.begin(), values.end(), copied);
    return copied;
  }

  // Zeros follow the values, up to `size`.
  template <class T>
  T* copy(model::Values<T> values, Index size = 0) {
    T* copied = make<T>(std::max(size, values.size));
    for (Index index = 0; index < values.size; ++index) copied[index] = values[index];
    return copied;
  }

 private:
  static constexpr std::align_val_t kCacheLine{64};
  struct Free {
    void operator()(void* memory) const { ::operator delete(memory, kCacheLine); }
  };
  using Block = std::unique_ptr<void, Free>;

  std::vector<Block> blocks_;
};

inline Index ceil_div(Index count, Index size) { return (count + size - 1) / size; }

// How many bits it takes to write `value`, which is not negative.
inline Index bit_length(Index value) {
  Index bits = 0;
  while (value >> bits) ++bits;
  return bits;
}

}  // namespace pyqmap
