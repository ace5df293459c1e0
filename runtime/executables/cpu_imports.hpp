// The functions that CPU kernels call by name, which a program's executable plugins provide.
#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "halyard/firmware/library.h"
#include "halyard/status.hpp"

namespace halyard::runtime::executables {

class Plugin;
using Plugins = std::vector<std::shared_ptr<const Plugin>>;

// Each file is a shared library, or a FatELF of them. A leading "embedded:" changes nothing.
Result<Plugins> load_plugins(std::span<const std::filesystem::path> paths);

// While this lives, libraries that this thread loads take their imports from these plugins. It goes
// by the thread because a load passes through the device's driver, which carries nothing of ours.
class PluginScope {
 public:
  explicit PluginScope(const Plugins& plugins);
  PluginScope(const PluginScope&) = delete;
  PluginScope& operator=(const PluginScope&) = delete;
  ~PluginScope();

 private:
  const Plugins* outer_;
};

// In the order of the names. An optional import that no plugin provides is null. Plugins may keep
// the addresses of the elements, so it is moved and never copied.
struct ImportTable {
  Plugins providers;
  std::vector<hy_library_import> functions;
  std::vector<void*> contexts;
};

// The last plugin is asked first.
Result<ImportTable> resolve_imports(std::span<const char* const> names);

}  // namespace halyard::runtime::executables
