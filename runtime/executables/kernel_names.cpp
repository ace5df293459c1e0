#include "executables/kernel_names.hpp"

#include <algorithm>

#include "support/text.hpp"

namespace halyard::runtime::executables {

KernelName::KernelName(std::string_view name) {
  // The function's name and the operation's may hold the marker too, but only the former can have a
  // digit after it.
  constexpr std::string_view marker = "_dispatch_";
  for (size_t at = name.find(marker); at != std::string_view::npos;
       at = name.find(marker, at + 1)) {
    const std::string_view rest = name.substr(at + marker.size());
    if (parse_unsigned(rest.substr(0, 1))) {
      function = name.substr(0, at);
      is_first = rest.starts_with("0_");
      operation = rest.substr(std::min(rest.find_first_not_of("0123456789_"), rest.size()));
    }
  }
  for (const std::string_view part : split(operation, '_')) {
    types = split(part, 'x');
    words.insert(words.end(), types.begin(), types.end());
  }
  std::ranges::sort(words);
  words.erase(std::unique(words.begin(), words.end()), words.end());
}

bool KernelName::has_word(std::string_view word) const {
  return std::ranges::binary_search(words, word);
}

}  // namespace halyard::runtime::executables
