#include "replay/environment.hpp"

#include <algorithm>
#include <unordered_map>

#include "console.hpp"
#include "support/text.hpp"

namespace halyard::tools::replay {
namespace {

ExecutableOptions recorded_options(const capture::Executable& record) {
  ExecutableOptions options{record.format};
  for (const auto& [id, value, wide] : record.specializations) {
    options.specializations.push_back({id, value, wide ? 8U : 4U});
  }
  for (const auto& [kernel, size, shared_memory, subgroup_size] : record.launches) {
    options.launches.push_back({{size[0], size[1], size[2]}, shared_memory, kernel, subgroup_size});
  }
  return options;
}

}  // namespace

Result<Substitute> Substitute::parse(std::string_view text) {
  const size_t equals = text.find('=');
  if (equals == std::string_view::npos || equals + 1 == text.size()) {
    return invalid("{} is not N[:FORMAT]=FILE", quote(text));
  }
  const std::string_view which = text.substr(0, equals);
  const size_t colon = std::min(which.find(':'), which.size());
  HALYARD_ASSIGN(const uint64_t number, parse_integer(which.substr(0, colon), 0, UINT64_MAX));
  return Substitute{number, std::string(which.substr(std::min(colon + 1, which.size()))),
                    text.substr(equals + 1)};
}

void Environment::open(const capture::Device& record) {
  if (devices_.contains(record.id)) {
    return;
  }
  const std::vector<std::string>& given = options_.uris;
  const std::string& uri =
      given.empty() ? record.uri : given.at(given.size() == 1 ? 0 : record.id - 1);
  const Result<Device> device = open_device(uri, driver_path_);
  device.status()
      .with_context(fmt::format("opening device {} of the capture{}", record.id,
                                given.empty() ? ", which --device can replace" : ""))
      .check();
  const std::string shown = printable(uri.empty() ? device->info().uri : uri);
  devices_[record.id] = {*device, shown};
  if (std::ranges::count(uris_, shown) == 0) {
    uris_.push_back(shown);
  }
}

Result<Executable> Environment::try_load(const capture::Executable& record, bool loose_bindings,
                                         capture::RecordFile& file) const {
  const Device& target = device(record.device);
  ExecutableOptions options = recorded_options(record);
  options.loose_bindings = loose_bindings;
  const bool takes_format = std::ranges::count(target.info().formats, record.format) > 0;
  const auto substitute =
      std::ranges::find(options_.substitutes, record.id, &Substitute::executable);
  if (substitute != options_.substitutes.end()) {
    if (!substitute->format.empty() || !takes_format) {
      options.format = substitute->format;
    }
    // The recorded launch sizes suit only the code of the recorded format.
    if (options.format != record.format) {
      options.launches.clear();
    }
    return target.load_executable_file(substitute->path, options);
  }
  const std::string bytes = file.load(record.data);
  Result<Executable> executable = target.load_executable(std::as_bytes(std::span(bytes)), options);
  if (takes_format) {
    return executable;
  }
  return Status(Code::unsupported,
                fmt::format("{}; give another with --{}={}=FILE", executable.status().message(),
                            options_.substitute_flag, record.id));
}

void Environment::load(const capture::Executable& source, const capture::Loaded& record,
                       capture::RecordFile& file) {
  if (executables_.contains(source.id)) {
    return;
  }
  const Result<Executable> executable = try_load(source, record.loose_bindings, file);
  executable.status().with_context(fmt::format("executable {}", source.id)).check();
  std::unordered_map<std::string_view, Kernel> by_name;
  for (const Kernel& kernel : executable->kernels()) {
    by_name[kernel.name()] = kernel;
  }
  const bool both_have_one = by_name.size() == 1 && record.kernels.size() == 1;
  std::vector<Kernel>& kernels = executables_[source.id];
  for (const std::string& name : record.kernels) {
    const auto found = both_have_one ? by_name.begin() : by_name.find(name);
    // A substitute needs only the kernels that are dispatched.
    kernels.push_back(found == by_name.end() ? Kernel() : found->second);
  }
}

const Kernel& Environment::kernel(const capture::Command& command) const {
  return executables_.at(command.executable).at(command.kernel);
}

void Environment::release(const capture::Release& record) {
  if (!keep_ && record.kind == capture::ObjectKind::device) {
    devices_.erase(record.id);
  } else if (!keep_ && record.kind == capture::ObjectKind::executable) {
    executables_.erase(record.id);
  }
}

}  // namespace halyard::tools::replay
