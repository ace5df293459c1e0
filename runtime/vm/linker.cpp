#include "vm/linker.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace halyard::vm {
namespace {

using Modules = std::map<std::string_view, ModulePtr>;
using Instances = std::vector<std::unique_ptr<Instance>>;
using Kind = ElementType::Kind;

// Stands for the types that no module lists. No object has it.
constexpr Type unknown_type = {"type that no module provides"};

std::string_view module_of(const Import& import) {
  return std::string_view(import.name).substr(0, import.name.find('.'));
}

Status check_dependencies(const Module& module, const Modules& modules) {
  for (const Dependency& dependency : module.dependencies) {
    const auto found = modules.find(dependency.name);
    if (found == modules.end()) {
      if (!dependency.optional) {
        return {Code::not_found, fmt::format("module {} needs module {}, which is not loaded",
                                             module.name, dependency.name)};
      }
    } else if (found->second->version < dependency.minimum_version) {
      return {Code::unsupported,
              fmt::format("module {} needs version {} or later of module {}, which has version {}",
                          module.name, dependency.minimum_version, dependency.name,
                          found->second->version)};
    }
  }
  return {};
}

// For each module, the others that it uses, and whether it could do without each.
using Uses = std::map<const Module*, std::map<std::string_view, bool>>;

Uses find_uses(const std::vector<ModulePtr>& modules) {
  Uses uses;
  for (const ModulePtr& module : modules) {
    const auto add = [&used = uses[module.get()]](std::string_view name, bool optional) {
      used.emplace(name, true).first->second &= optional;
    };
    for (const Dependency& dependency : module->dependencies) {
      add(dependency.name, dependency.optional);
    }
    for (const Import& import : module->imports) {
      add(module_of(import), import.optional);
    }
  }
  return uses;
}

// Each module of the path uses the next, and the last is also the one at `start`. This forgets the
// last use that is optional, and ends the path at its user.
Status break_cycle(std::vector<ModulePtr>& path, size_t start, Uses& uses) {
  for (size_t user = path.size() - 1; user-- > start;) {
    if (auto& used = uses[path[user].get()]; used[path[user + 1]->name]) {
      used.erase(path[user + 1]->name);
      path.resize(user + 1);
      return {};
    }
  }
  std::string cycle = path[start]->name;
  for (const ModulePtr& member : std::span(path).subspan(start + 1)) {
    cycle += " -> " + member->name;
  }
  return {Code::invalid_argument, "modules depend on each other in a cycle: " + cycle};
}

Result<Instances> put_in_order(const std::vector<ModulePtr>& modules, Modules waiting) {
  Uses uses = find_uses(modules);
  const auto is_waiting = [&](const auto& use) { return waiting.contains(use.first); };
  Instances instances;
  for (const ModulePtr& module : modules) {
    std::vector<ModulePtr> path = {module};
    while (waiting.contains(module->name)) {
      const auto& used = uses[path.back().get()];
      const auto awaited = std::ranges::find_if(used, is_waiting);
      if (awaited == used.end()) {
        waiting.erase(path.back()->name);
        instances.push_back(std::make_unique<Instance>());
        instances.back()->module = path.back();
        instances.back()->position = instances.size() - 1;
        path.pop_back();
        continue;
      }
      path.push_back(waiting.at(awaited->first));
      if (const size_t start = std::ranges::find(path, path.back()) - path.begin();
          start + 1 < path.size()) {
        HALYARD_TRY(break_cycle(path, start, uses));
      }
    }
  }
  return instances;
}

// Among the instances that start before the module does.
Result<Function> resolve(const Module& module, const Import& import,
                         std::span<const std::unique_ptr<Instance>> instances) {
  const std::string_view provider = module_of(import);
  const auto found = std::ranges::find_if(
      instances, [&](const auto& one) { return one->module->name == provider; });
  const Export* namesake = nullptr;
  if (found != instances.end()) {
    const std::string_view name = std::string_view(import.name).substr(provider.size() + 1);
    for (const Export& candidate : (*found)->module->exports) {
      if (candidate.name == name && candidate.signature == import.signature) {
        return Function{found->get(), &candidate};
      }
      namesake = candidate.name == name ? &candidate : namesake;
    }
  }
  // Even for an optional import: a test would pass in silence if its assertions were left out.
  if (namesake != nullptr) {
    return Status(
        Code::unsupported,
        fmt::format("module {} imports {} as {}, but in version {} of module {} it is {}",
                    module.name, import.name, describe_signature(import.signature),
                    (*found)->module->version, provider, describe_signature(namesake->signature)));
  }
  if (import.optional) {
    return Function{};
  }
  return Status(Code::not_found,
                fmt::format("module {} imports {}, but module {} {}", module.name, import.name,
                            provider, found == instances.end() ? "is not loaded" : "lacks it"));
}

ElementType resolve_type(std::string_view name, const Instances& instances) {
  constexpr std::pair<std::string_view, Kind> plain[] = {
      {"i8", Kind::i8},   {"i16", Kind::i16}, {"i32", Kind::i32},       {"i64", Kind::i64},
      {"f32", Kind::f32}, {"f64", Kind::f64}, {"!vm.opaque", Kind::any}};
  for (const auto& [spelling, kind] : plain) {
    if (name == spelling) {
      return {kind};
    }
  }
  if (name.starts_with('!')) {
    name.remove_prefix(1);
  }
  // Lists are one type, whatever their elements.
  name = name.substr(0, name.find('<'));
  for (const Type* type : {&type_of<Buffer>, &type_of<List>}) {
    if (name == type->name) {
      return {Kind::reference, type};
    }
  }
  for (const auto& instance : instances) {
    for (const Type* type : instance->module->types) {
      if (name == type->name) {
        return {Kind::reference, type};
      }
    }
  }
  return {Kind::reference, &unknown_type};
}

}  // namespace

Result<Instances> link(const std::vector<ModulePtr>& modules) {
  Modules by_name;
  for (const ModulePtr& module : modules) {
    if (!by_name.emplace(module->name, module).second) {
      return Status(Code::invalid_argument, fmt::format("two modules are named {}", module->name));
    }
  }
  for (const ModulePtr& module : modules) {
    HALYARD_TRY(check_dependencies(*module, by_name));
  }
  HALYARD_ASSIGN(Instances instances, put_in_order(modules, by_name));
  for (size_t position = 0; const auto& instance : instances) {
    const Module& module = *instance->module;
    const auto earlier = std::span(instances).first(position++);
    for (const Import& import : module.imports) {
      HALYARD_ASSIGN(instance->imports.emplace_back(), resolve(module, import, earlier));
    }
    if (module.bytecode != nullptr) {
      for (const std::string& name : module.bytecode->type_names) {
        instance->types.push_back(resolve_type(name, instances));
      }
    }
  }
  return instances;
}

Instances copy_links(std::span<const std::unique_ptr<Instance>> instances) {
  Instances copies;
  for (const auto& original : instances) {
    Instance& copy = *copies.emplace_back(std::make_unique<Instance>());
    copy.module = original->module;
    copy.position = original->position;
    copy.types = original->types;
    copy.imports = original->imports;
    for (Function& import : copy.imports) {
      if (import.instance != nullptr) {
        import.instance = copies[import.instance->position].get();
      }
    }
  }
  return copies;
}

}  // namespace halyard::vm
