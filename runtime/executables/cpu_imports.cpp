#include "executables/cpu_imports.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "executables/cpu_plugin.hpp"

namespace halyard::runtime::executables {
namespace {

thread_local const Plugins* plugins_in_scope = nullptr;

}  // namespace

Result<Plugins> load_plugins(std::span<const std::filesystem::path> paths) {
  constexpr std::string_view prefix = "embedded:";
  Plugins plugins;
  for (const std::filesystem::path& each : paths) {
    const std::string& path = each.native();
    auto plugin = Plugin::load(path.substr(path.starts_with(prefix) ? prefix.size() : 0));
    HALYARD_TRY(plugin.status().with_context("loading the executable plugin " + path));
    plugins.push_back(*std::move(plugin));
  }
  return plugins;
}

PluginScope::PluginScope(const Plugins& plugins)
    : outer_(std::exchange(plugins_in_scope, &plugins)) {}

PluginScope::~PluginScope() { plugins_in_scope = outer_; }

Result<ImportTable> resolve_imports(std::span<const char* const> names) {
  ImportTable table;
  table.functions.resize(names.size());
  table.contexts.resize(names.size());
  const hy_imports imports = {names.size(), names.data(), table.functions.data(),
                              table.contexts.data()};
  size_t left = plugins_in_scope != nullptr ? plugins_in_scope->size() : 0;
  while (left > 0 && std::ranges::count(table.functions, nullptr) > 0) {
    table.providers.push_back((*plugins_in_scope)[--left]);
    HALYARD_TRY(table.providers.back()->resolve(imports));
  }
  std::vector<std::string_view> missing;
  for (size_t i = 0; i < names.size(); ++i) {
    if (table.functions[i] == nullptr && names[i][0] != '?') {
      missing.emplace_back(names[i]);
    }
  }
  if (!missing.empty()) {
    return Status(Code::not_found,
                  fmt::format("the kernels import '{}', which no executable plugin provides, so "
                              "add one with --executable_plugin",
                              fmt::join(missing, "', '")));
  }
  return table;
}

}  // namespace halyard::runtime::executables
