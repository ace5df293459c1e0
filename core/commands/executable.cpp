#include "commands/executable.hpp"

#include <fmt/ranges.h>

#include <set>

#include "support/access.hpp"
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

ExecutableState::ExecutableState(Backend& backend, const hy_executable& loaded, bool loose_bindings)
    : backend_(backend.share(backend)), handle_(loaded.handle), loose_bindings_(loose_bindings) {}

ExecutableState::ExecutableState(Backend& backend, std::unique_ptr<OperationTable> operations)
    : backend_(backend.share(backend)), operations_(std::move(operations)) {}

ExecutableState::~ExecutableState() {
  identity_.retire();
  if (!operations_ && !backend_->inherited()) {
    backend_->free_executable(handle_);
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
    kernels_.push_back({backend_.get(), entry.name, entry, problem_of(entry, source), this,
                        static_cast<uint32_t>(kernels_.size()),
                        operations_ ? &operations_->at(kernels_.size()) : nullptr});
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

Kernel share(const Executable& executable, const KernelState& kernel) {
  return Access::wrap<Kernel>(
      std::shared_ptr<const KernelState>(Access::state(executable), &kernel));
}

std::optional<uint32_t> known_count(uint32_t count) {
  return count == HY_ANY_COUNT ? std::nullopt : std::optional(count);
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

void Executable::set_name(std::string_view name) const {
  if (*this) {
    Access::state(*this)->identity().set_name(name);
  }
}

}  // namespace halyard
