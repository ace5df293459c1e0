#pragma once

#include "compile/cache.hpp"

namespace halyard::compile {

// Takes the entry's open files. `name` is what errors call the module.
Result<CompiledModel> to_compiled_model(Entry entry, std::string_view name, ModuleMode mode);

}  // namespace halyard::compile
