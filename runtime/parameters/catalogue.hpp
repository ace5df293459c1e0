// What stands behind the handles of halyard/parameters.hpp: names, and where their bytes are.
#pragma once

#include <deque>
#include <memory_resource>
#include <mutex>

#include "halyard/parameters.hpp"
#include "parameters/file_version.hpp"

namespace halyard::parameters {

// A file or a block of memory that holds parameters.
struct Source {
  File file;
  bool writable = false;
  // All of it, if the host can address it. `file` is still the way to copy from a mapping, which
  // costs no resident pages, and gives an error rather than a signal if the file has shrunk.
  std::span<const std::byte> memory{};
  std::shared_ptr<const void> owner{};
  std::optional<FileVersion> version{};  // of a file on disk
};

// A type of a file format, whose elements come in blocks.
struct StoredType {
  std::string_view name;
  uint32_t block_elements;
  uint32_t block_bytes;
  std::optional<Element> element{};
};

}  // namespace halyard::parameters

namespace halyard::detail {

struct ParameterState {
  std::pmr::string name;
  uint64_t size = 0;
  uint64_t offset = 0;
  std::shared_ptr<const parameters::Source> source{};
  std::pmr::vector<std::byte> splat{};  // if there is one, the offset means nothing
  const parameters::StoredType* type = nullptr;
  std::pmr::vector<uint64_t> shape{};
};

struct ParametersState {
  // Refuses anything past the limits.
  Status add(const ParameterState& entry);
  // Follows the last add, and refuses a name that appears twice.
  Status seal();
  // Sorts the entries of one file as their bytes lie in it, with splats last.
  void put_in_order();
  ParameterState* find(std::string_view name) const;

  std::string origin;  // as errors call it
  std::string_view format;
  std::vector<ParameterState*> entries;
  bool unchecked = false;  // whether a program may read any part of an entry

  // For suggestions, which fill it when they first need it.
  struct SortedNames {
    std::once_flag once;
    std::vector<std::string_view> by_start;
    std::vector<std::string_view> by_end;
  };
  mutable SortedNames sorted_names;

 private:
  // With a hash table and an allocation for each name, cache misses made an entry of a long list
  // cost three times as much as one of a short list.
  std::pmr::monotonic_buffer_resource arena_;
  std::pmr::deque<ParameterState> stable_{&arena_};
  std::vector<std::pair<size_t, ParameterState*>> by_hash_;  // and then by name
  uint64_t name_bytes_ = 0;
};

}  // namespace halyard::detail

namespace halyard::parameters {

using Entry = detail::ParameterState;
using Catalogue = detail::ParametersState;

// A reader asks these before it acts on what a header claims.
Status check_count(uint64_t parameters);
Status check_name_length(uint64_t length);
Status check_rank(uint64_t rank);

// Whether `length` bytes from `offset` lie within `size`.
constexpr bool lies_within(uint64_t offset, uint64_t length, uint64_t size) {
  return offset <= size && length <= size - offset;
}
// The same for an entry, with an error that gives both sizes.
Status check_slice(const Entry& entry, uint64_t offset, uint64_t length);
// Fails, and names the parameter, if the file has been rewritten since it was opened.
Status check_unchanged(const Source& source, std::string_view name);

// As quote, which would cut off the ends that tell long names apart.
std::string quote_name(std::string_view name);
// `the parameter "a"`.
std::string describe(std::string_view name);
// `the scope "s"`.
std::string describe_scope(std::string_view scope);
// `the parameter "a" of the scope "s"`.
std::string describe(std::string_view name, std::string_view scope);
// `8 bytes (F16 [4])`.
std::string describe_size(const Entry& entry);

}  // namespace halyard::parameters
