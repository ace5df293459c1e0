#include "module_files.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "halyard/compile.hpp"
#include "halyard/inspect.hpp"
#include "support/uri.hpp"

namespace halyard::tools {
namespace {

// Whether the name is like "x.so" or "x.so.1.2".
bool is_library_name(std::string_view name) {
  const size_t suffix = name.rfind(".so");
  const std::string_view version = name.substr(std::min(suffix + 3, name.size()));
  return suffix != std::string_view::npos && (version.empty() || version.starts_with('.')) &&
         version.find_first_not_of(".0123456789") == std::string_view::npos;
}

// The FILE.so of FILE.so[@entry][?key=value&...], or nothing for any other text.
std::string_view library_file_of(std::string_view text) {
  // A folder's name may hold @ or ?, so the file ends at the first that follows a library's name.
  size_t end = 0;
  do {
    end = std::min(text.find_first_of("@?", end + 1), text.size());
  } while (end < text.size() && !is_library_name(text.substr(0, end)));
  const std::string_view file = text.substr(0, end);
  const std::string_view entry = text.substr(end, text.find('?', end) - end);
  return is_library_name(file) && entry.find('/') == std::string_view::npos ? file : "";
}

}  // namespace

bool names_model(const std::filesystem::path& path) {
  return path != "-" && library_file_of(path.native()).empty() && is_model_source(path);
}

Result<Module> open_bytecode(const std::filesystem::path& path, ModuleMode mode) {
  return path == "-" ? Module::from_descriptor(STDIN_FILENO, mode, "standard input")
                     : Module::open(path, mode);
}

Result<Module> open_module(const std::filesystem::path& path, ModuleMode mode) {
  const std::string_view file = library_file_of(path.native());
  if (file.empty()) {
    return open_bytecode(path, mode);
  }
  const std::string_view rest = std::string_view(path.native()).substr(file.size());
  const std::string_view entry = rest.substr(0, rest.find('?'));
  // The options are written as those of a layer are.
  const auto uri = detail::LayerUri::parse(fmt::format("module{}", rest.substr(entry.size())));
  if (!uri.ok()) {
    return uri.status().with_context(fmt::format("loading {}", file));
  }
  return Module::open_native(file, entry.substr(entry.empty() ? 0 : 1),
                             {uri->options.begin(), uri->options.end()});
}

Result<Module> take_main_module(std::vector<Module>& modules) {
  std::vector<ModuleInfo> descriptions;
  std::set<std::string> depended_on;
  for (const Module& module : modules) {
    HALYARD_ASSIGN(ModuleInfo info, describe_module(module));
    for (const ModuleDependency& dependency : info.dependencies) {
      depended_on.insert(dependency.name);
    }
    descriptions.push_back(std::move(info));
  }
  const auto found = std::find_if(
      descriptions.rbegin(), descriptions.rend(),
      [&](const auto& info) { return !info.is_native && !depended_on.contains(info.name); });
  const auto place =
      modules.end() - 1 - (found == descriptions.rend() ? 0 : found - descriptions.rbegin());
  Module taken = *place;
  modules.erase(place);
  return taken;
}

}  // namespace halyard::tools
