#include "device/executable.hpp"

#include <fmt/ranges.h>

#include "device/device_state.hpp"
#include "plugins/layers.hpp"
#include "support/file.hpp"
#include "support/sized.hpp"
#include "support/text.hpp"

namespace halyard {
namespace detail {

namespace {

std::string names_of(std::span<const KernelState> kernels) {
  std::vector<std::string> names(kernels.size());
  std::ranges::transform(kernels, names.begin(), &KernelState::name);
  return listed(names);
}

Status no_such_entry(std::string_view name, std::span<const KernelState> kernels) {
  return error(Code::not_found, "the executable has no entry point '{}', but has: {}", name,
               names_of(kernels));
}

std::string problem_of(const hy_entry& entry, const hy_executable_source& source) {
  if (entry.problem) {
    return entry.problem;
  }
  const hy_launch launch = hy_find_launch(&source, entry.name);
  if (launch.subgroup_size != 0 && launch.subgroup_size != entry.subgroup_size) {
    return fmt::format("it needs subgroups of {} invocations, which the driver does not promise",
                       launch.subgroup_size);
  }
  if (launch.workgroup_size[0] == 0 ||
      std::ranges::equal(launch.workgroup_size, entry.workgroup_size)) {
    return {};
  }
  return fmt::format("its workgroup size is fixed at {}, but {} was asked for",
                     fmt::join(entry.workgroup_size, ","), fmt::join(launch.workgroup_size, ","));
}

}  // namespace

ExecutableState::ExecutableState(DeviceState& device, const hy_executable& loaded,
                                 bool loose_bindings)
    : device_(device.shared_from_this()), handle_(loaded.handle), loose_bindings_(loose_bindings) {}

ExecutableState::~ExecutableState() {
  identity_.retire();
  if (!device_->inherited()) {
    device_->vtable().free_executable(device_->handle(), handle_);
  }
}

Status ExecutableState::read_entries(const hy_executable& loaded,
                                     const hy_executable_source& source) {
  std::set<std::string_view> names;
  entries_ = read_sized_array(loaded.entries, loaded.entries ? loaded.entry_count : 0);
  for (hy_entry& entry : entries_) {
    if (!entry.name || !names.insert(entry.name).second) {
      return broken_rule("entries-valid", "an entry has no name, or that of another");
    }
    const std::span numbers = binding_numbers(entry);
    if (std::ranges::adjacent_find(numbers, std::greater_equal()) != numbers.end() ||
        (!numbers.empty() && numbers.back() >= entry.numbered_binding_count)) {
      return broken_rule("entries-valid",
                         "an entry's binding numbers do not rise, or are too high");
    }
    entry.size = sizeof(entry);
    kernels_.push_back({device_.get(), entry.name, entry, problem_of(entry, source), this,
                        static_cast<uint32_t>(kernels_.size())});
  }
  if (kernels_.size() != loaded.entry_count) {
    return broken_rule("entries-valid", "the entries are missing, or have no size");
  }
  for (const hy_launch& launch : std::span(source.launches, source.launch_count)) {
    if (launch.entry && !names.contains(launch.entry)) {
      return no_such_entry(launch.entry, kernels_);
    }
  }
  return {};
}

namespace {

constexpr size_t max_executable_file = size_t{1} << 30;

Kernel share(const Executable& executable, const KernelState& kernel) {
  return Access::wrap<Kernel>(
      std::shared_ptr<const KernelState>(Access::state(executable), &kernel));
}

std::optional<uint32_t> known_count(uint32_t count) {
  return count == HY_ANY_COUNT ? std::nullopt : std::optional(count);
}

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

}  // namespace
}  // namespace detail

using detail::Access;

std::string_view Kernel::name() const {
  return *this ? Access::state(*this)->name : std::string_view();
}

std::optional<uint32_t> Kernel::binding_count() const {
  if (*this && detail::has_binding_numbers(Access::state(*this)->entry)) {
    return Access::state(*this)->entry.numbered_binding_count;
  }
  return detail::known_count(*this ? Access::state(*this)->entry.binding_count : HY_ANY_COUNT);
}

std::span<const uint32_t> Kernel::binding_numbers() const {
  return *this ? detail::binding_numbers(Access::state(*this)->entry) : std::span<const uint32_t>();
}

uint32_t Kernel::subgroup_size() const {
  return *this ? Access::state(*this)->entry.subgroup_size : 0;
}

std::optional<uint32_t> Kernel::constant_count() const {
  return detail::known_count(*this ? Access::state(*this)->entry.constant_count : HY_ANY_COUNT);
}

std::string_view Kernel::constant_types() const {
  const char* const letters = *this ? Access::state(*this)->entry.constant_types : nullptr;
  return letters != nullptr ? letters : "";
}

std::array<uint32_t, 3> Kernel::workgroup_size() const {
  return *this ? std::to_array(Access::state(*this)->entry.workgroup_size)
               : std::array<uint32_t, 3>();
}

std::vector<Kernel> Executable::kernels() const {
  std::vector<Kernel> all;
  if (*this) {
    for (const detail::KernelState& kernel : Access::state(*this)->kernels()) {
      all.push_back(detail::share(*this, kernel));
    }
  }
  return all;
}

Result<Kernel> Executable::kernel(std::string_view name) const try {
  if (!*this) {
    return detail::empty_handle("Executable");
  }
  const std::vector<detail::KernelState>& all = Access::state(*this)->kernels();
  const auto found = name.empty() && all.size() == 1
                         ? all.begin()
                         : std::ranges::find(all, name, &detail::KernelState::name);
  if (found != all.end()) {
    return detail::share(*this, *found);
  }
  if (name.empty()) {
    return detail::error(Code::invalid_argument, "the executable has {}, so name one: {}",
                         counted(all.size(), "entry point"), detail::names_of(all));
  }
  return detail::no_such_entry(name, all);
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

Result<Executable> Device::load_executable(std::span<const std::byte> bytes,
                                           const ExecutableOptions& options) const try {
  HALYARD_ASSIGN(detail::DeviceState * state, detail::usable_state(*this));
  detail::DeviceState& device = *state;
  const std::vector<std::string>& formats = info().formats;
  const auto format =
      options.format.empty() ? formats.begin() : std::ranges::find(formats, options.format);
  if (format == formats.end()) {
    return detail::error(Code::unsupported, "{} does not take the format '{}', but takes: {}",
                         device.uri(), options.format, listed(formats));
  }
  if (bytes.empty()) {
    return Status(Code::invalid_argument, "the executable is empty");
  }

  HALYARD_ASSIGN(const auto specializations, detail::encode(options.specializations));
  if (!specializations.wide.empty() &&
      !(device.description().limits.flags & HY_DEVICE_WIDE_SPECIALIZATIONS)) {
    return detail::error(Code::unsupported, "{} does not take specialisation constants of 64 bits",
                         device.uri());
  }
  HALYARD_ASSIGN(const auto launches, detail::encode(options.launches));
  const hy_executable_source source = {
      .size = sizeof(source),
      .specialization_count = static_cast<uint32_t>(specializations.narrow.size()),
      .specializations = specializations.narrow.data(),
      .format = format->c_str(),
      .data = bytes.data(),
      .length = bytes.size(),
      .launches = launches.data(),
      .launch_count = static_cast<uint32_t>(launches.size()),
      .wide_specialization_count = static_cast<uint32_t>(specializations.wide.size()),
      .wide_specializations = specializations.wide.data()};
  if (detail::layers::active()) {
    HALYARD_TRY(detail::layers::load(device, source));
  }
  hy_executable loaded = {};
  HALYARD_TRY(detail::adopt(device.vtable().load_executable(device.handle(), &source, &loaded)));
  std::shared_ptr<detail::ExecutableState> executable;
  try {
    executable = std::make_shared<detail::ExecutableState>(device, loaded, options.loose_bindings);
  } catch (const std::bad_alloc&) {
    device.vtable().free_executable(device.handle(), loaded.handle);
    throw;
  }
  HALYARD_TRY(executable->read_entries(loaded, source));
  if (detail::layers::active()) {
    detail::layers::loaded(*executable, source);
  }
  return Access::wrap<Executable>(std::move(executable));
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

Result<Executable> Device::load_executable_file(const std::filesystem::path& path,
                                                const ExecutableOptions& options) const try {
  const Result<std::string> bytes = detail::read_executable(path);
  Result<Executable> executable =
      bytes.ok() ? load_executable(std::as_bytes(std::span(*bytes)), options) : bytes.status();
  if (!executable.ok()) {
    return executable.status().with_context("loading " + path.string());
  }
  executable->set_name(path.filename().native());
  return executable;
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

}  // namespace halyard
