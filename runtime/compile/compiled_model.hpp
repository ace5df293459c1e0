#pragma once

#include "compile/cache.hpp"

namespace halyard::compile {

// Takes the entry's open files. `source` is where the model is now, which `save` must not replace.
Result<CompiledModel> to_compiled_model(Entry entry, const fs::path& source, ModuleMode mode);

}  // namespace halyard::compile
