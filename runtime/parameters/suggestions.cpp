#include "parameters/suggestions.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <set>

namespace halyard::parameters {
namespace {

// The edit distance between the ends of two names, or some number from `limit` up.
size_t distance(std::string_view a, std::string_view b, size_t limit) {
  constexpr size_t compared = 128;
  a.remove_prefix(a.size() - std::min(a.size(), compared));
  b.remove_prefix(b.size() - std::min(b.size(), compared));
  std::array<size_t, compared + 1> cells{};
  const std::span row = std::span(cells).first(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 0; i < a.size() && std::ranges::min(row) < limit; ++i) {
    size_t diagonal = std::exchange(row[0], i + 1);
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replaced = diagonal + (a[i] != b[j - 1] ? 1 : 0);
      diagonal = std::exchange(row[j], std::min({row[j] + 1, row[j - 1] + 1, replaced}));
    }
  }
  return row.back();
}

bool ends_before(std::string_view a, std::string_view b) {
  return std::lexicographical_compare(a.rbegin(), a.rend(), b.rbegin(), b.rend());
}

std::set<std::string_view> neighbours_of(const Catalogue& catalogue, std::string_view name) {
  Catalogue::SortedNames& sorted = catalogue.sorted_names;
  std::call_once(sorted.once, [&] {
    sorted.by_start.resize(catalogue.entries.size());
    std::ranges::transform(catalogue.entries, sorted.by_start.begin(),
                           [](const Entry* entry) { return std::string_view(entry->name); });
    sorted.by_end = sorted.by_start;
    std::ranges::sort(sorted.by_start);
    std::ranges::sort(sorted.by_end, ends_before);
  });
  std::set<std::string_view> neighbours;
  const auto add_around = [&](const std::vector<std::string_view>& names, const auto& order) {
    constexpr ptrdiff_t reach = 6;
    const auto place = std::ranges::lower_bound(names, name, order);
    neighbours.insert(place - std::min(reach, place - names.begin()),
                      place + std::min(reach, names.end() - place));
  };
  add_around(sorted.by_start, std::less());
  add_around(sorted.by_end, ends_before);
  return neighbours;
}

}  // namespace

std::string suggest(std::span<const Catalogue* const> catalogues, std::string_view name) {
  constexpr size_t most = 3;
  std::set<std::pair<size_t, std::string_view>> nearest;
  for (const Catalogue* catalogue : catalogues) {
    for (const std::string_view other : neighbours_of(*catalogue, name)) {
      const size_t limit = nearest.size() < most ? SIZE_MAX : nearest.rbegin()->first;
      if (const size_t found = distance(name, other, limit); found < limit) {
        nearest.emplace(found, other);
      }
      if (nearest.size() > most) {
        nearest.erase(std::prev(nearest.end()));
      }
    }
  }
  std::vector<std::string> names;
  names.reserve(most);
  for (const auto& each : nearest) {
    names.push_back(quote_name(each.second));
  }
  return names.empty() ? "it has none at all"
                       : fmt::format("the nearest {} {}", names.size() > 1 ? "are" : "is",
                                     fmt::join(names, ", "));
}

}  // namespace halyard::parameters
