#include "backend/host_loaders.hpp"

#include "backend/native_kernels.hpp"
#include "support/error.hpp"
#include "support/sized.hpp"

namespace halyard {
namespace detail {
namespace {

// Each registration makes a new, permanent list, so that drivers may keep pointers into an old one.
struct Registry {
  const Registry* earlier;
  std::string format;
  HostLoader loader;
  std::vector<const char*> formats;

  Registry(const Registry* earlier, std::string format, HostLoader loader)
      : earlier(earlier), format(std::move(format)), loader(std::move(loader)) {
    formats = earlier ? earlier->formats : std::vector<const char*>{nullptr};
    formats.insert(formats.end() - 1, this->format.c_str());
  }

  HostLoader find(std::string_view name) const {
    const Registry* entry = this;
    while (entry && entry->format != name) {
      entry = entry->earlier;
    }
    return entry ? entry->loader : nullptr;
  }
};

std::atomic<const Registry*>& registry() {
  static std::atomic<const Registry*> newest =
      new Registry(nullptr, "halyard-cpu", load_native_kernels);
  return newest;
}

Status load(const hy_host& host, const hy_executable_source& source, hy_executable& executable) {
  const HostLoader loader = registry().load()->find(source.format);
  if (!loader) {
    return error(Code::unsupported, "no loader takes the format '{}'", source.format);
  }
  HALYARD_ASSIGN(const HostExecutable loaded, loader(host, source));
  executable = {new HostExecutable(loaded), loaded.entries.data(),
                static_cast<uint32_t>(loaded.entries.size())};
  return {};
}

}  // namespace

const char* const* host_formats() { return registry().load()->formats.data(); }

bool is_list_of_host_formats(const char* const* formats) {
  const Registry* entry = registry();
  while (entry && entry->formats.data() != formats) {
    entry = entry->earlier;
  }
  return entry != nullptr;
}

hy_status load_host_executable(const hy_host& host, const hy_executable_source* source,
                               hy_executable* executable) {
  hy_executable_source known = read_sized(source);
  known.size = sizeof(known);  // loaders are given this copy
  return give_away(detail::guarded([&] { return load(host, known, *executable); }));
}

void free_host_executable(void* handle) { delete static_cast<HostExecutable*>(handle); }

}  // namespace detail

Status register_host_loader(const std::string& format, const HostLoader& loader) try {
  if (format.empty() || !loader) {
    return {Code::invalid_argument, "a host loader needs a format's name and a function"};
  }
  const detail::Registry* current = detail::registry();
  while (!current->find(format)) {
    auto* extended = new detail::Registry(current, format, loader);
    if (detail::registry().compare_exchange_strong(current, extended)) {
      return {};
    }
    delete extended;
  }
  return detail::error(Code::failed_precondition, "the format '{}' has a loader already", format);
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

}  // namespace halyard
