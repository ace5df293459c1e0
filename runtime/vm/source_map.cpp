#include "vm/source_map.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace halyard::vm {
namespace {

using runtime::FlatTable;

constexpr uint16_t database_field = 15;
enum DatabaseField : uint16_t { location_kinds, locations, functions };
enum FunctionField : uint16_t { function_name, function_marks };
enum LocationKind : uint8_t { call_site = 1, file_position, fused, named };

struct Mark {
  uint32_t offset;
  uint32_t location;
};

// Locations refer to each other, in a damaged file perhaps in a circle.
constexpr int max_locations_visited = 256;

// The first position in a file that the location leads to.
std::string first_position(const FlatTable& database, uint32_t start) {
  const auto kinds = database.vector<uint8_t>(location_kinds);
  const std::vector<FlatTable> tables = database.tables(locations);
  std::vector<uint32_t> open = {start};
  for (int visited = 0; !open.empty() && visited < max_locations_visited; ++visited) {
    const uint32_t index = open.back();
    open.pop_back();
    if (index >= std::min(kinds.size(), tables.size())) {
      continue;
    }
    const FlatTable& location = tables[index];
    if (kinds[index] == file_position) {
      return fmt::format("{}:{}:{}", location.string(0), location.scalar<int32_t>(1),
                         location.scalar<int32_t>(2));
    }
    if (kinds[index] == call_site) {
      open.push_back(location.scalar<uint32_t>(1));
      open.push_back(location.scalar<uint32_t>(0));
    } else if (kinds[index] == named) {
      open.push_back(location.scalar<uint32_t>(1));
    } else if (kinds[index] == fused) {
      auto parts = location.vector<uint32_t>(1);
      parts = parts.first(std::min<size_t>(parts.size(), max_locations_visited));
      open.insert(open.end(), parts.rbegin(), parts.rend());
    }
  }
  return {};
}

}  // namespace

std::vector<std::string_view> function_names(const FlatTable& module, size_t count) {
  std::vector<std::string_view> names;
  for (const FlatTable& function : module.table(database_field).tables(functions)) {
    names.push_back(function.string(function_name));
  }
  // IREE 3.13 writes only the last function's map.
  if (names.size() == 1 && count > 1) {
    names.insert(names.begin(), count - 1, "");
  }
  return names.size() == count ? names : std::vector<std::string_view>(count);
}

std::string source_location(const Bytecode& bytecode, uint32_t function, uint32_t offset) {
  runtime::FlatBuffer buffer(bytecode.flatbuffer);
  const FlatTable database = buffer.root().table(database_field);
  const std::vector<FlatTable> maps = database.tables(functions);
  const auto map =
      std::ranges::find(maps, bytecode.functions[function].name,
                        [](const FlatTable& one) { return one.string(function_name); });
  if (map == maps.end()) {
    return {};
  }
  const auto marks = map->vector<Mark>(function_marks);
  const auto mark = std::ranges::find(marks, offset, &Mark::offset);
  return mark == marks.end() ? "" : first_position(database, mark->location);
}

}  // namespace halyard::vm
