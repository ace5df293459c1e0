// The queries that only copy what was read when the module was opened.
#include "halyard/inspect.hpp"
#include "inspect/contents.hpp"
#include "program/targets.hpp"

namespace halyard {

Result<ModuleInfo> describe_module(const Module& module) {
  return detail::query_module<ModuleInfo>(module, [](const vm::Module& contents) {
    ModuleInfo info;
    info.name = contents.name;
    info.version = contents.version;
    info.is_native = contents.bytecode == nullptr;
    for (const vm::Dependency& each : contents.dependencies) {
      info.dependencies.push_back({each.name, each.minimum_version, each.optional});
    }
    for (const vm::Import& each : contents.imports) {
      info.imports.push_back({each.name, each.optional});
    }
    return info;
  });
}

Result<std::vector<TargetDevice>> list_target_devices(const Module& module) {
  return detail::query_module<std::vector<TargetDevice>>(module, [](const vm::Module& contents) {
    std::vector<TargetDevice> devices;
    for (const auto& targets : detail::compiled_targets(contents)) {
      TargetDevice& device = devices.emplace_back();
      for (const detail::CompiledTarget& target : targets) {
        device.formats.emplace_back(target.format);
      }
    }
    return devices;
  });
}

}  // namespace halyard
