#include "vmvx/module.hpp"

#include <algorithm>

#include "vmvx/arrays.hpp"

namespace halyard::vmvx {

vm::ModulePtr create_module() {
  const auto module = std::make_shared<vm::Module>();
  module->name = module_name;
  module->sharing = vm::StateSharing::concurrent;
  module->exports = elementwise_exports();
  std::ranges::move(tile_exports(), std::back_inserter(module->exports));
  return module;
}

}  // namespace halyard::vmvx
