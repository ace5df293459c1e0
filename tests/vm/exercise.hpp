// Loads a file that may be damaged, and runs what it can of it.
#pragma once

#include <algorithm>

#include "host.hpp"
#include "vm/bytecode.hpp"

namespace halyard::vm::testing {

// A sound program too may loop for ever or ask for gigabytes, so those are stopped.
inline Status supervise(const Step& step, int& fuel) {
  const bool allocates = step.opcode.ends_with(".alloc") || step.opcode.starts_with("list.res");
  const auto digit = [](char letter, bool) { return letter >= '0' && letter <= '9'; };
  const bool huge = allocates && !std::ranges::search_n(step.text, 6, true, digit).empty();
  return --fuel < 0 || huge ? Status(Code::cancelled, "stopped by the test") : Status();
}

inline Value argument_for(char kind) {
  switch (kind) {
    case 'i':
      return int32_t{2};
    case 'I':
      return int64_t{3};
    case 'f':
      return 1.5F;
    case 'F':
      return 2.5;
    default:
      return *Buffer::allocate(16);
  }
}

struct Extent {
  size_t offset;
  size_t size;
};

// Where the code of a sound file's functions lies.
inline Extent find_code(const std::string& file) {
  const ModulePtr module = *load(file);
  const std::span<const std::byte> first = module->bytecode->functions.front().code;
  const std::span<const std::byte> last = module->bytecode->functions.back().code;
  return {file.find({reinterpret_cast<const char*>(first.data()), first.size()}),
          static_cast<size_t>(last.data() + last.size() - first.data())};
}

// Returns what stopped it from loading or linking, if anything.
inline Status exercise(std::string_view file) {
  static const ModulePtr host = host_module();
  static const ModulePtr library = compiled("library");
  constexpr int fuel_per_call = 100;
  HALYARD_ASSIGN(const ModulePtr module, load(file));
  int fuel = fuel_per_call;
  HALYARD_ASSIGN(const auto context,
                 Context::create({host, library, module}, {.trace = [&](const Step& step) {
                                   return supervise(step, fuel);
                                 }}));
  for (const Export& exported : module->exports) {
    const Function function = *context->find(module->name, exported.name);
    std::vector<Value> arguments;
    std::ranges::transform(function.info->arguments(), std::back_inserter(arguments), argument_for);
    fuel = fuel_per_call;
    (void)context->call(function, arguments);
  }
  return {};
}

}  // namespace halyard::vm::testing
