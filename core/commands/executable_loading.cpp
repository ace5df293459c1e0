#include "commands/executable_loading.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "backend/layer_events.hpp"
#include "commands/layer_events.hpp"
#include "hooks/layers.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace halyard::detail {
namespace {

constexpr size_t max_executable_file = size_t{1} << 30;

struct EncodedSpecializations {
  std::vector<hy_specialization> narrow;
  std::vector<hy_wide_specialization> wide;
};

Result<EncodedSpecializations> encode(const std::vector<Specialization>& specializations) {
  EncodedSpecializations encoded;
  std::set<uint32_t> ids;
  for (const auto [id, value, size] : specializations) {
    if (!ids.insert(id).second) {
      return error(Code::invalid_argument, "the specialisation constant {} is given twice", id);
    }
    if (size == 8) {
      encoded.wide.push_back({id, 0, value});
    } else if (size == 4 && value <= UINT32_MAX) {
      encoded.narrow.push_back({id, static_cast<uint32_t>(value)});
    } else {
      return error(Code::invalid_argument,
                   "the specialisation constant {} has a size of {} bytes, but needs 8, or 4 for a "
                   "value of up to 32 bits",
                   id, size);
    }
  }
  return encoded;
}

Result<std::vector<hy_launch>> encode(const std::vector<Launch>& launches) {
  std::vector<hy_launch> encoded;
  std::set<std::string_view> kernels;
  for (const auto& [size, shared_memory, kernel, subgroup_size] : launches) {
    if (std::ranges::count(size, 0U) % 3 != 0) {
      return error(Code::invalid_argument, "the workgroup size {} is empty", fmt::join(size, ","));
    }
    if (!kernels.insert(kernel).second) {
      return error(Code::invalid_argument, "there are two launches for {}",
                   kernel.empty() ? "every kernel" : kernel);
    }
    encoded.push_back({.size = sizeof(hy_launch),
                       .workgroup_size = {size[0], size[1], size[2]},
                       .shared_memory = shared_memory,
                       .entry = kernel.empty() ? nullptr : kernel.c_str(),
                       .subgroup_size = subgroup_size});
  }
  return encoded;
}

// The format of operations passes on any device, so that the error can name what the device lacks.
Result<const char*> choose_format(const Backend& backend, const std::string& asked) {
  const std::vector<std::string>& formats = backend.current_info().formats;
  const auto format = asked.empty() ? formats.begin() : std::ranges::find(formats, asked);
  if (format != formats.end()) {
    return format->c_str();
  }
  if (asked == HY_OPERATIONS_FORMAT) {
    return asked.c_str();
  }
  return error(Code::unsupported, "{} does not take the format '{}', but takes: {}", backend.uri(),
               asked, listed(formats));
}

using LoadedExecutable = Result<std::shared_ptr<ExecutableState>>;

LoadedExecutable load_through_driver(Backend& backend, const hy_executable_source& source,
                                     bool loose_bindings) {
  hy_executable loaded = {};
  HALYARD_TRY(backend.load_executable(source, loaded));
  std::shared_ptr<ExecutableState> executable;
  try {
    executable = std::make_shared<ExecutableState>(backend, loaded, loose_bindings);
  } catch (const std::bad_alloc&) {
    backend.free_executable(loaded.handle);
    throw;
  }
  HALYARD_TRY(executable->read_entries(loaded, source));
  return executable;
}

LoadedExecutable load_operations(Backend& backend, const hy_executable_source& source) {
  if (source.specialization_count + source.wide_specialization_count > 0) {
    return Status(Code::unsupported, "operations have no specialisation constants");
  }
  HALYARD_ASSIGN(
      auto table,
      OperationTable::load(backend, {static_cast<const std::byte*>(source.data), source.length}));
  const hy_executable loaded = table->executable();
  auto executable = std::make_shared<ExecutableState>(backend, std::move(table));
  HALYARD_TRY(executable->read_entries(loaded, source));
  return executable;
}

}  // namespace

Result<std::string> read_executable(const std::filesystem::path& path) {
  const Status too_large =
      error(Code::out_of_range, "an executable may have at most {} bytes", max_executable_file);
  std::error_code no_size;
  if (std::filesystem::file_size(path, no_size) > max_executable_file && !no_size) {
    return too_large;
  }
  Result<std::string> bytes = read_file(path, max_executable_file + 1);
  return bytes.ok() && bytes->size() > max_executable_file ? too_large : std::move(bytes);
}

Result<Executable> load_executable(Backend& backend, std::span<const std::byte> bytes,
                                   const ExecutableOptions& options) {
  HALYARD_ASSIGN(const char* const format, choose_format(backend, options.format));
  if (bytes.empty()) {
    return Status(Code::invalid_argument, "the executable is empty");
  }

  HALYARD_ASSIGN(const auto specializations, encode(options.specializations));
  if (!specializations.wide.empty() &&
      !(backend.description().limits.flags & HY_DEVICE_WIDE_SPECIALIZATIONS)) {
    return error(Code::unsupported, "{} does not take specialisation constants of 64 bits",
                 backend.uri());
  }
  HALYARD_ASSIGN(const auto launches, encode(options.launches));
  const hy_executable_source source = {
      .size = sizeof(source),
      .specialization_count = static_cast<uint32_t>(specializations.narrow.size()),
      .specializations = specializations.narrow.data(),
      .format = format,
      .data = bytes.data(),
      .length = bytes.size(),
      .launches = launches.data(),
      .launch_count = static_cast<uint32_t>(launches.size()),
      .wide_specialization_count = static_cast<uint32_t>(specializations.wide.size()),
      .wide_specializations = specializations.wide.data()};
  if (layers::active()) {
    HALYARD_TRY(layers::load(backend, source));
  }
  HALYARD_ASSIGN(auto executable,
                 format == std::string_view(HY_OPERATIONS_FORMAT)
                     ? load_operations(backend, source)
                     : load_through_driver(backend, source, options.loose_bindings));
  if (layers::active()) {
    layers::loaded(*executable, source);
  }
  return Access::wrap<Executable>(std::move(executable));
}

}  // namespace halyard::detail
