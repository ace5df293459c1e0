#include "program/mutable_state.hpp"

#include <algorithm>
#include <unordered_set>

#include "hal/objects.hpp"
#include "parameters/module.hpp"

namespace halyard::detail {
namespace {

bool imports_channels(const std::unique_ptr<vm::Instance>& instance) {
  return std::ranges::any_of(instance->module->imports, [](const vm::Import& each) {
    return each.name.starts_with("hal.channel.") || each.name == "hal.command_buffer.collective";
  });
}

bool writes_parameters(const vm::Footprint& footprint) {
  return std::ranges::any_of(footprint.native_calls, [](const auto& call) {
    return call.first->name == parameters::module_name && call.second->name == "scatter";
  });
}

}  // namespace

Changeability changeability_of(vm::Object& object) {
  using enum Changeability;
  if (const auto* buffer = vm::cast<hal::BufferObject>(&object)) {
    return buffer->is_immutable() ? never : if_written;
  }
  if (const auto* bytes = vm::cast<vm::Buffer>(&object)) {
    return bytes->writable() ? if_written : never;
  }
  if (const auto* list = vm::cast<hal::CommandBufferObject>(&object)) {
    return list->is_reusable && list->is_finalised() ? never : always;
  }
  if (vm::cast<hal::FileObject>(&object) != nullptr) {
    return if_written;
  }
  constexpr std::array constant_types{
      &vm::type_of<hal::AllocatorObject>, &vm::type_of<hal::BufferView>,
      &vm::type_of<hal::DeviceObject>, &vm::type_of<hal::ExecutableObject>,
      &vm::type_of<hal::FenceObject>};
  return std::ranges::count(constant_types, &object.type()) > 0 ? never : always;
}

std::vector<vm::Object*> objects_held_by(std::span<const vm::Ref<vm::Object>> roots) {
  std::vector<vm::Object*> objects;
  std::unordered_set<vm::Object*> seen;
  const auto add = [&](vm::Object* object) {
    if (object != nullptr && seen.insert(object).second) {
      objects.push_back(object);
    }
  };
  for (const vm::Ref<vm::Object>& root : roots) {
    add(root.get());
  }
  for (size_t next = 0; next < objects.size();) {
    vm::Object* object = objects[next++];
    if (auto* buffer = vm::cast<hal::BufferObject>(object)) {
      add(&buffer->allocation());
    } else if (const auto* view = vm::cast<hal::BufferView>(object)) {
      add(view->buffer.get());
    } else if (const auto* commands = vm::cast<hal::CommandBufferObject>(object)) {
      std::ranges::for_each(commands->extra_slots, add, &vm::Ref<hal::BufferObject>::get);
    } else if (const auto* list = vm::cast<vm::List>(object)) {
      for (const vm::Value& item : list->values()) {
        add(vm::cast<vm::Object>(item));
      }
    }
  }
  return objects;
}

bool is_callable(const vm::Export& info) {
  return info.name != "__init" && info.name != "__deinit";
}

MutableState::MutableState(const vm::Context& context, vm::Instance& main, Analysis& analysis) {
  std::vector<std::pair<vm::Function, vm::Footprint>> functions;
  bool changes_parameters = false;
  for (const vm::Export& info : main.module->exports) {
    if (is_callable(info)) {
      const vm::Function function{&main, &info};
      const auto& footprint = functions.emplace_back(function, vm::footprint_of(function)).second;
      changing_.insert(footprint.stores.begin(), footprint.stores.end());
      changes_parameters |= writes_parameters(footprint);
    }
  }
  // This reads every kernel that binds a global, which a model with only weights never needs.
  std::optional<bool> writes_bytes;
  add_changeable_objects(context, [&] {
    if (!writes_bytes) {
      writes_bytes = std::ranges::any_of(
          functions, [&](const auto& each) { return analysis.changes_held_bytes(each.first); });
    }
    return *writes_bytes;
  });

  const bool has_channels = std::ranges::any_of(context.instances(), imports_channels);
  const auto changes = [&](vm::GlobalId global) { return vm::includes_global(changing_, global); };
  const auto has_state = [&](const auto& call) {
    return call.first->sharing != vm::StateSharing::concurrent ||
           (changes_parameters && call.first->name == parameters::module_name);
  };
  for (const auto& [function, footprint] : functions) {
    if (has_channels || !footprint.stores.empty() ||
        std::ranges::any_of(footprint.loads, changes) ||
        std::ranges::any_of(footprint.native_calls, has_state)) {
      users_.insert(function.info);
    }
  }
  if (has_channels) {
    forkable_ = {Code::unsupported,
                 "it uses collectives, whose channels cannot be copied; load it again instead"};
  } else if (changes_parameters) {
    forkable_ = {Code::unsupported,
                 "it writes to its parameters, which a fork would share; load it again with other "
                 "parameters"};
  }
}

void MutableState::add_changeable_objects(const vm::Context& context,
                                          const std::function<bool()>& writes_bytes) {
  const auto can_change = [&](vm::Object* object) {
    const Changeability changeability = changeability_of(*object);
    return changeability == Changeability::always ||
           (changeability == Changeability::if_written && writes_bytes());
  };
  for (const auto& instance : context.instances()) {
    for (uint32_t i = 0; i < instance->global_refs.size(); ++i) {
      if (!may_change(*instance, i) &&
          std::ranges::any_of(objects_held_by({&instance->global_refs[i], 1}), can_change)) {
        changing_.insert({instance->position, true, i});
      }
    }
  }
}

}  // namespace halyard::detail
