// Reads the C structs that start with their size. A plugin's version of such a struct may be
// shorter or longer than Halyard's.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

namespace halyard::detail {

// Returns a full-sized copy. Fields that the plugin does not know are zero, and a null pointer
// gives all zeros.
template <class T>
T read_sized(const T* source) {
  T copy{};
  if (source) {
    uint32_t size = 0;
    std::memcpy(&size, source, sizeof(size));
    std::memcpy(&copy, source, std::min<size_t>(size, sizeof(T)));
  }
  return copy;
}

// Copies an array whose stride is the `size` of its first element.
template <class T>
std::vector<T> read_sized_array(const T* first, uint32_t count) {
  std::vector<T> elements;
  const size_t stride = count > 0 ? read_sized(first).size : 0;
  for (size_t i = 0; i < count && stride > 0; ++i) {
    const char* element = reinterpret_cast<const char*>(first) + i * stride;
    elements.push_back(read_sized(reinterpret_cast<const T*>(element)));
  }
  return elements;
}

// Copies a list of strings that ends with null. The list itself may be null.
inline std::vector<std::string> read_names(const char* const* names) {
  std::vector<std::string> list;
  for (; names && *names; ++names) {
    list.emplace_back(*names);
  }
  return list;
}

}  // namespace halyard::detail
