// Reading the C structs that start with their size, which a plugin may know shorter or longer.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

namespace halyard::detail {

// Fields that the plugin does not know are zero, as is all of an absent struct.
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

// The stride is the plugin's size of an element.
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

inline std::vector<std::string> read_names(const char* const* names) {
  std::vector<std::string> list;
  for (; names && *names; ++names) {
    list.emplace_back(*names);
  }
  return list;
}

}  // namespace halyard::detail
