#include "program/signature.hpp"

#include <algorithm>

#include "formats/tensor/conversion.hpp"
#include "program/state.hpp"
#include "support/error.hpp"
#include "support/text.hpp"
#include "vm/linker.hpp"
#include "vm/signature.hpp"

namespace halyard {
namespace detail {
namespace {

ValueKind kind_of_reference(const DeclaredValue& declared) {
  if (declared.is_tensor() || declared.type == "!hal.buffer_view") {
    return ValueKind::tensor;
  }
  if (declared.type == "!hal.buffer") {
    return ValueKind::buffer;
  }
  if (declared.type == "!util.object" || declared.type == "!util.variant") {
    return ValueKind::reference;
  }
  return declared.is_list() ? ValueKind::list : ValueKind::object;
}

// `declared` is empty, or has an entry for each letter of the VM's signature.
Result<std::vector<ValueInfo>> describe_values(std::string_view noun, std::string_view letters,
                                               std::span<const DeclaredValue> declared) {
  constexpr std::array kinds{ValueKind::i32, ValueKind::i64, ValueKind::f32, ValueKind::f64,
                             ValueKind::reference};
  std::vector<ValueInfo> values;
  for (size_t i = 0; i < letters.size(); ++i) {
    const size_t kind = std::string_view("iIfFr").find(letters[i]);
    if (kind == std::string_view::npos) {
      return Status(Code::unsupported, "a variadic function cannot be called");
    }
    ValueInfo info{fmt::format("{}{}", noun, i), kinds[kind]};
    const bool is_reference = info.kind == ValueKind::reference;
    if (!declared.empty()) {
      info.name = declared[i].name;
      info.type = declared[i].type;
      info.kind = is_reference ? kind_of_reference(declared[i]) : info.kind;
      info.storage_for = declared[i].storage_for;
      read_tensor_type(declared[i].type, info);
    } else if (!is_reference) {
      info.type = vm::kind_name(letters[i]);
    }
    values.push_back(std::move(info));
  }
  return values;
}

// Adds what the compiled code checks or creates. Its element is the one that a caller meets, even
// where the declaration has a type such as `index`.
void add_compiled_type(ValueInfo& info, std::optional<Element> element,
                       const std::optional<std::vector<std::optional<uint64_t>>>& shape) {
  info.kind = ValueKind::tensor;
  info.element = element ? element : info.element;
  if (shape && !info.shape) {
    info.shape.emplace();
    for (const std::optional<uint64_t>& extent : *shape) {
      info.shape->push_back(extent ? static_cast<int64_t>(*extent) : dynamic_extent);
    }
  }
  if (info.type.empty() && info.element && info.shape) {
    info.type = "tensor<";
    for (const int64_t extent : *info.shape) {
      info.type += extent == dynamic_extent ? "?x" : fmt::format("{}x", extent);
    }
    info.type += formats::element_name(*info.element) + ">";
  }
}

void add_input_use(ValueInfo& info, const InputUse& use, bool is_value) {
  if (use.type) {
    add_compiled_type(info, use.type->element, use.type->shape);
  }
  info.is_copied = is_value && (use.written != Written::never || use.kept);
  if (info.storage_for || (!is_value && use.written == Written::certainly)) {
    info.written = Writes::yes;
  } else if (!is_value && use.written == Written::possibly && info.kind >= ValueKind::tensor) {
    info.written = Writes::maybe;
  }
}

// The module, with a stand-in for each module that it imports. The analysis knows the functions of
// the built-in modules by their names, and takes any other function to do anything.
std::vector<vm::ModulePtr> with_stand_ins(const vm::ModulePtr& module) {
  std::map<std::string, std::shared_ptr<vm::Module>> stand_ins;
  const auto stand_in = [&](const std::string& name) -> vm::Module& {
    std::shared_ptr<vm::Module>& each = stand_ins[name];
    if (!each) {
      each = std::make_shared<vm::Module>();
      each->name = name;
      each->version = UINT32_MAX;
    }
    return *each;
  };
  for (const vm::Dependency& dependency : module->dependencies) {
    stand_in(dependency.name);
  }
  for (const vm::Import& import : module->imports) {
    const size_t dot = import.name.find('.');
    stand_in(import.name.substr(0, dot))
        .exports.push_back({import.name.substr(dot + 1), import.signature, {}});
  }
  std::vector<vm::ModulePtr> modules;
  for (const auto& [name, each] : stand_ins) {
    if (name != module->name) {
      modules.push_back(each);
    }
  }
  modules.push_back(module);
  return modules;
}

Result<std::vector<Signature>> signatures_in(const vm::ModulePtr& module) {
  HALYARD_ASSIGN(const auto instances, vm::link(with_stand_ins(module)));
  Analysis analysis(*instances.back(), std::nullopt);
  std::vector<Signature> signatures;
  for (const vm::Export& info : module->exports) {
    if (!is_public(info)) {
      continue;
    }
    Result<Signature> signature =
        make_signature(info, analysis.of({instances.back().get(), &info}));
    if (signature.ok()) {
      signatures.push_back(*std::move(signature));
    }
  }
  return signatures;
}

}  // namespace

Result<Signature> make_signature(const vm::Export& info, const FunctionUses& uses) {
  Signature signature{info.name, signature_of(info), takes_fences(info)};
  std::string_view letters = info.arguments();
  if (signature.takes_fences) {
    if (!letters.ends_with("rr")) {
      return invalid("@{} says that it takes fences, but has no parameters for them", info.name);
    }
    letters.remove_suffix(fence_count);
  }
  const Declaration declared = declaration_of(info);
  HALYARD_ASSIGN(signature.inputs, describe_values("input", letters, declared.inputs));
  HALYARD_ASSIGN(signature.results, describe_values("output", info.results(), declared.results));
  for (size_t i = 0; i < signature.inputs.size(); ++i) {
    add_input_use(signature.inputs[i], uses.inputs[i],
                  !declared.inputs.empty() && declared.inputs[i].is_value());
  }
  for (size_t i = 0; i < signature.results.size(); ++i) {
    if (const ResultUse& use = uses.results[i]; use.is_tensor) {
      add_compiled_type(signature.results[i], use.element, use.shape);
    }
  }
  return signature;
}

}  // namespace detail

Result<std::vector<Signature>> Module::signatures() const {
  if (!*this) {
    return detail::empty_handle("Module");
  }
  const vm::ModulePtr& module = detail::RuntimeAccess::state(*this)->module;
  return detail::guarded("the analysis", [&] { return detail::signatures_in(module); });
}

}  // namespace halyard
