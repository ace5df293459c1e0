// What objects, operations and commands are called in a layer's output.
#pragma once

#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "common/entries.hpp"
#include "formats/layer_output/printable.hpp"
#include "halyard/layer.h"

namespace halyard::plugin {

// A name that stays valid after the object that it names is destroyed.
using SharedName = std::shared_ptr<const std::string>;

inline const char* command_word(uint32_t kind) {
  constexpr const char* words[] = {"barrier",  "fill",     "update",    "copy",
                                   "dispatch", "dispatch", "timestamp", "await"};
  return kind < std::size(words) ? words[kind] : "command";
}

inline const char* operation_word(const hy_layer_operation& operation) {
  constexpr const char* words[] = {"command buffer", "allocation", "free",      "host call",
                                   "file read",      "file write", "collective"};
  if (operation.kind == HY_OPERATION_COMMANDS && operation.command_buffer == 0 &&
      operation.command_count <= 1) {
    return command_word(operation.command_count == 0 ? uint32_t{HY_COMMAND_BARRIER}
                                                     : operation.commands->kind);
  }
  return operation.kind < std::size(words) ? words[operation.kind] : "operation";
}

// The names of all live objects. Every name that this class returns is safe to print.
class Names {
 public:
  void introduce(const hy_layer_object& object) {
    Entry& entry = entries_[object.id] = {object.kind, object.name};
    for (size_t index = 0; index < object.entry_count; ++index) {
      const hy_entry& kernel = entry_at(object, index);
      entry.kernels.push_back(std::make_shared<const std::string>(formats::printable(kernel.name)));
    }
  }

  void rename(uint64_t id, const char* name) {
    if (const auto found = entries_.find(id); found != entries_.end()) {
      found->second.name = name;
    }
  }

  void forget(uint64_t id) { entries_.erase(id); }

  // Such as `buffer "weights"`, `buffer 12` or `vulkan://0`.
  std::string of(uint64_t id) const {
    constexpr const char* words[] = {"device",     "semaphore",      "buffer",
                                     "executable", "command buffer", "file"};
    const auto found = entries_.find(id);
    if (found == entries_.end() || found->second.kind >= std::size(words)) {
      return fmt::format("object {}", id);
    }
    const Entry& entry = found->second;
    if (entry.name.empty()) {
      return std::string(words[entry.kind]).append(1, ' ').append(fmt::format_int(id).c_str());
    }
    return entry.kind == HY_OBJECT_DEVICE
               ? formats::printable(entry.name)
               : fmt::format("{} {}", words[entry.kind], formats::quoted(entry.name));
  }

  bool is_named(uint64_t id) const {
    const auto found = entries_.find(id);
    return found != entries_.end() && !found->second.name.empty();
  }

  // The name of the command's kernel, or null if the command is not a dispatch.
  SharedName kernel(const hy_layer_operation& operation, uint32_t command) const {
    const hy_layer_kernel& kernel = operation.kernels[command];
    return kernel.entry ? entries_.at(kernel.executable).kernels.at(kernel.index) : nullptr;
  }

 private:
  struct Entry {
    uint32_t kind;
    std::string name;
    std::vector<SharedName> kernels{};
  };

  std::unordered_map<uint64_t, Entry> entries_;
};

}  // namespace halyard::plugin
