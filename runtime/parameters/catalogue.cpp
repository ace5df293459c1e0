#include "parameters/catalogue.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "support/text.hpp"

namespace halyard {
namespace parameters {
namespace {

constexpr uint64_t most_parameters = 1'000'000;
constexpr uint64_t longest_name = 4096;
// An archive's names may share their bytes, so the size of the file does not bound them.
constexpr uint64_t most_name_bytes = 64 << 20;
constexpr uint64_t highest_rank = 64;

// A reference, so that a name is fetched only if the hashes are equal.
constexpr auto sort_key = [](const std::pair<size_t, Entry*>& row) {
  return std::tie(row.first, std::as_const(row.second->name));
};

Status repeated(std::string_view name) { return invalid("{} appears twice", describe(name)); }

}  // namespace

Status check_count(uint64_t parameters) {
  return parameters <= most_parameters ? Status()
                                       : invalid("it claims {} parameters, but may have {} at most",
                                                 parameters, most_parameters);
}

Status check_name_length(uint64_t length) {
  return length <= longest_name
             ? Status()
             : invalid("a name claims {} bytes, but may have {} at most", length, longest_name);
}

Status check_rank(uint64_t rank) {
  return rank <= highest_rank
             ? Status()
             : invalid("it claims {} dimensions, but may have {} at most", rank, highest_rank);
}

Status check_slice(const Entry& entry, uint64_t offset, uint64_t length) {
  if (lies_within(offset, length, entry.size)) {
    return {};
  }
  return {Code::out_of_range, fmt::format("it has {}, which is too short for {}{}",
                                          describe_size(entry), counted(length, "byte"),
                                          offset > 0 ? fmt::format(" at offset {}", offset) : "")};
}

Status check_unchanged(const Source& source, std::string_view name) {
  const Status status = source.version ? source.version->check(source.file) : Status();
  return status.ok() ? status : status.with_context(describe(name));
}

std::string describe_size(const Entry& entry) {
  const std::string type =
      entry.type ? fmt::format(" ({} [{}])", entry.type->name, fmt::join(entry.shape, ", ")) : "";
  return counted(entry.size, "byte") + type;
}

std::string quote_name(std::string_view name) {
  constexpr size_t longest = 256;
  return fmt::format("{:?}{}", name.substr(0, longest), name.size() > longest ? "..." : "");
}

std::string describe(std::string_view name) { return "the parameter " + quote_name(name); }

std::string describe_scope(std::string_view scope) {
  return scope.empty() ? "the unnamed scope" : "the scope " + quote_name(scope);
}

std::string describe(std::string_view name, std::string_view scope) {
  return fmt::format("{} of {}", describe(name), describe_scope(scope));
}

}  // namespace parameters

namespace detail {

Status ParametersState::add(const ParameterState& entry) {
  HALYARD_TRY(parameters::check_count(entries.size() + 1));
  HALYARD_TRY(parameters::check_name_length(entry.name.size()));
  name_bytes_ += entry.name.size();
  if (name_bytes_ > parameters::most_name_bytes) {
    return invalid("its names may have {} MiB in all", parameters::most_name_bytes >> 20);
  }
  // A header of zeros is one name again and again, and is refused before it takes any memory.
  if (!stable_.empty() && stable_.back().name == entry.name) {
    return parameters::repeated(entry.name);
  }
  entries.push_back(&stable_.emplace_back(ParameterState{{entry.name, &arena_},
                                                         entry.size,
                                                         entry.offset,
                                                         entry.source,
                                                         {entry.splat, &arena_},
                                                         entry.type,
                                                         {entry.shape, &arena_}}));
  by_hash_.emplace_back(std::hash<std::string_view>()(entry.name), entries.back());
  return {};
}

Status ParametersState::seal() {
  std::ranges::sort(by_hash_, {}, parameters::sort_key);
  const auto twice = std::ranges::adjacent_find(by_hash_, {}, parameters::sort_key);
  return twice == by_hash_.end() ? Status() : parameters::repeated(twice->second->name);
}

void ParametersState::put_in_order() {
  const auto position = [](const ParameterState* entry) {
    return entry->splat.empty() ? std::pair(entry->offset, entry->size)
                                : std::pair(UINT64_MAX, UINT64_MAX);
  };
  if (!std::ranges::is_sorted(entries, {}, position)) {
    std::ranges::stable_sort(entries, {}, position);
  }
}

ParameterState* ParametersState::find(std::string_view name) const {
  const size_t hash = std::hash<std::string_view>()(name);
  const std::pmr::string wanted(name);
  const auto found =
      std::ranges::lower_bound(by_hash_, std::tie(hash, wanted), {}, parameters::sort_key);
  return found != by_hash_.end() && found->second->name == name ? found->second : nullptr;
}

}  // namespace detail
}  // namespace halyard
