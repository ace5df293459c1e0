#include "native/definition.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <set>

#include "hal/objects.hpp"
#include "support/sized.hpp"
#include "support/text.hpp"
#include "vm/buffer.hpp"

namespace halyard::native {
namespace {

constexpr const vm::Type* fence_type = &vm::type_of<hal::FenceObject>;

constexpr std::pair<std::string_view, Parameter> built_in_types[] = {
    {"i32", {'i'}},
    {"i64", {'I'}},
    {"f32", {'f'}},
    {"f64", {'F'}},
    {"tensor", {'r', &vm::type_of<hal::BufferView>}},
    {"buffer", {'r', &vm::type_of<hal::BufferObject>}},
    {"bytes", {'r', &vm::type_of<vm::Buffer>}},
    {"fence", {'r', fence_type, true}},
    {"object", {'r'}},
};

std::optional<Parameter> find_type(const Definition& module, std::string_view name) {
  for (const auto& [known, parameter] : built_in_types) {
    if (name == known) {
      return parameter;
    }
  }
  for (const Type& type : module.types) {
    if (name == type.table.name) {
      return Parameter{'r', &type};
    }
  }
  return std::nullopt;
}

Result<std::vector<Parameter>> read_parameters(const Definition& module, const char* list) {
  std::vector<Parameter> parameters;
  if (list == nullptr || trim(list).empty()) {
    return parameters;
  }
  for (const std::string_view word : split(list, ',')) {
    const bool nullable = word.ends_with('?');
    std::optional<Parameter> found = find_type(module, word.substr(0, word.size() - nullable));
    if (!found || (nullable && found->letter != 'r')) {
      return invalid(
          "{} is not i32, i64, f32, f64, tensor, buffer, bytes, fence, object or one of the "
          "module's types",
          quote(word));
    }
    found->nullable |= nullable;
    parameters.push_back(*found);
  }
  return parameters;
}

bool is_blank(const char* name) { return name == nullptr || *name == 0; }

Status add_type(Definition& module, const hy_type& table) {
  if (is_blank(table.name)) {
    return invalid("type {} has no name", module.types.size());
  }
  if (find_type(module, table.name)) {
    return invalid("there is a type named {} already", quote(table.name));
  }
  Type& type = module.types.emplace_back();
  type.table = table;
  type.address = reinterpret_cast<const char*>(module.table.types) +
                 (module.types.size() - 1) * module.table.types->size;
  type.full_name = fmt::format("{}.{}", module.table.name, table.name);
  type.name = type.full_name;
  return {};
}

Result<Function> read_function(const Definition& module, const hy_function& table) {
  Function function{table};
  HALYARD_ASSIGN(function.arguments, read_parameters(module, table.arguments));
  HALYARD_ASSIGN(function.results, read_parameters(module, table.results));
  const size_t count = function.arguments.size();
  function.asynchronous = table.finish != nullptr || (table.flags & HY_FUNCTION_ASYNCHRONOUS) != 0;
  const bool has_fences = count >= 2 && function.arguments[count - 2].type == fence_type &&
                          function.arguments[count - 1].type == fence_type;
  if (table.call == nullptr) {
    return invalid("its `call` is null");
  }
  if ((table.flags & ~uint32_t{HY_FUNCTION_ASYNCHRONOUS}) != 0) {
    return invalid("its flags, {:#x}, need a later release of Halyard", table.flags);
  }
  if (function.asynchronous && !has_fences) {
    return invalid("it is asynchronous, so its last two arguments must be fences");
  }
  return function;
}

template <class T>
Result<std::vector<T>> read_tables(const T* first, uint32_t count, std::string_view noun) {
  std::vector<T> tables = detail::read_sized_array(first, count);
  if (tables.size() != count) {
    return invalid("it counts {}, but their array is null or its `size` is 0",
                   counted(count, noun));
  }
  return tables;
}

Status read_module(const hy_module* source, Definition& module) {
  const hy_module& table = module.table = detail::read_sized(source);
  if (table.abi_version != HY_MODULE_ABI_VERSION) {
    return {Code::unsupported,
            fmt::format("it was built for version {} of halyard/module.h, but this is version {}",
                        table.abi_version, HY_MODULE_ABI_VERSION)};
  }
  if (is_blank(table.name) || std::strchr(table.name, '.') != nullptr) {
    return invalid("the module needs a name with no dot in it");
  }
  module.option_keys = detail::read_names(table.options);
  HALYARD_ASSIGN(const auto types, read_tables(table.types, table.type_count, "type"));
  for (const hy_type& type : types) {
    HALYARD_TRY(add_type(module, type));
  }
  HALYARD_ASSIGN(const auto functions,
                 read_tables(table.functions, table.function_count, "function"));
  std::set<std::string_view> names;
  for (const hy_function& each : functions) {
    if (is_blank(each.name)) {
      return invalid("function {} has no name", module.functions.size());
    }
    if (!names.insert(each.name).second) {
      return invalid("two functions are named {}", quote(each.name));
    }
    Result<Function> function = read_function(module, each);
    HALYARD_TRY(function.status().with_context("the function " + quote(each.name)));
    module.functions.push_back(*std::move(function));
  }
  return {};
}

std::string letters_of(std::span<const Parameter> parameters) {
  std::string letters;
  std::ranges::transform(parameters, std::back_inserter(letters), &Parameter::letter);
  return letters.empty() ? "v" : letters;
}

}  // namespace

std::string Function::signature() const {
  return fmt::format("0{}_{}", letters_of(arguments), letters_of(results));
}

Result<const Definition*> define(const hy_module* table) {
  static std::mutex mutex;
  static auto& known = *new std::map<const hy_module*, std::unique_ptr<const Definition>>;
  const std::lock_guard lock(mutex);
  std::unique_ptr<const Definition>& kept = known[table];
  if (!kept) {
    auto module = std::make_unique<Definition>();
    HALYARD_TRY(read_module(table, *module));
    kept = std::move(module);
  }
  return kept.get();
}

}  // namespace halyard::native
