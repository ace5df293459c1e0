#include "hazards/event.hpp"

#include <cstring>

namespace halyard::hazards {
namespace {

Effect effect_of(char letter, bool loose) {
  switch (letter) {
    case 'r':
      return Effect::read;
    case 'w':
      // IREE's compiler marks no loose binding as read-only, not even that of the weights.
      return loose ? Effect::undeclared : Effect::write;
    case 'a':
      return Effect::atomic;
    default:
      return Effect::undeclared;
  }
}

// Lists the uses of one operation's commands.
class CommandReader {
 public:
  CommandReader(const hy_layer_operation& operation, const plugin::Names& names)
      : operation_(operation), names_(names) {}

  void read(uint32_t index, bool loose) {
    const hy_command& command = operation_.commands[index];
    common_.command = index;
    common_.action = plugin::command_word(command.kind);
    common_.kernel = names_.kernel(operation_, index);
    switch (command.kind) {
      case HY_COMMAND_BARRIER:
        ++common_.stage;
        break;
      case HY_COMMAND_FILL:
        add(command.as.fill.target, Effect::write);
        break;
      case HY_COMMAND_UPDATE:
        add(command.as.update.target, Effect::write);
        break;
      case HY_COMMAND_COPY:
        add(command.as.copy.source, Effect::read);
        add(command.as.copy.target, Effect::write);
        break;
      case HY_COMMAND_TIMESTAMP:
        add(first_bytes(command.as.timestamp, sizeof(uint64_t)), Effect::write);
        break;
      case HY_COMMAND_DISPATCH_INDIRECT:
        add(first_bytes(command.as.dispatch.grid.indirect, 3 * sizeof(uint32_t)), Effect::read);
        [[fallthrough]];
      case HY_COMMAND_DISPATCH:
        add_bindings(command.as.dispatch, *operation_.kernels[index].entry, loose);
        break;
      default:
        break;
    }
  }

  std::vector<Use> uses;

 private:
  static hy_range first_bytes(hy_range range, uint64_t length) {
    return {range.offset, length, range.slot};
  }

  // A dispatch holds only the bindings that its kernel uses, so a report gives the source's number.
  void add_bindings(const hy_dispatch& dispatch, const hy_entry& entry, bool loose) {
    const size_t declared = entry.access ? std::strlen(entry.access) : 0;
    const bool numbered = entry.binding_numbers && entry.binding_count == dispatch.binding_count;
    for (uint32_t index = 0; index < dispatch.binding_count; ++index) {
      add(dispatch.bindings[index], effect_of(index < declared ? entry.access[index] : '?', loose),
          numbered ? entry.binding_numbers[index] : index, loose);
    }
  }

  void add(hy_range range, Effect effect, uint32_t binding = Use::none, bool loose = false) {
    const hy_layer_range& slot = operation_.slots[range.slot];
    const uint64_t length = range.length == HY_WHOLE ? slot.length - range.offset : range.length;
    Use& use = uses.emplace_back(common_);
    use.object = slot.buffer;
    use.begin = slot.offset + range.offset;
    use.end = use.begin + length;
    use.effect = effect;
    use.binding = binding;
    use.loose = loose;
  }

  const hy_layer_operation& operation_;
  const plugin::Names& names_;
  Use common_;
};

}  // namespace

std::vector<Use> uses_of(const hy_layer_operation& operation, const plugin::Names& names,
                         const std::vector<bool>& is_loose) {
  const auto of_buffer = [&](Effect effect, uint32_t slot = 0) {
    const hy_layer_range& range = operation.slots[slot];
    return Use{range.buffer, range.offset, range.offset + range.length, effect,
               plugin::operation_word(operation)};
  };
  const auto of_file = [&](Effect effect) {
    return Use{operation.file, operation.file_offset,
               operation.file_offset + operation.slots->length, effect,
               plugin::operation_word(operation)};
  };
  switch (operation.kind) {
    case HY_OPERATION_ALLOCATE:
      return {of_buffer(Effect::allocate)};
    case HY_OPERATION_FREE:
      return {of_buffer(Effect::free)};
    case HY_OPERATION_FILE_READ:
      return {of_file(Effect::read), of_buffer(Effect::write)};
    case HY_OPERATION_FILE_WRITE:
      return {of_buffer(Effect::read), of_file(Effect::write)};
    case HY_OPERATION_COLLECTIVE: {
      std::vector<Use> uses = {of_buffer(Effect::write), of_buffer(Effect::read, 1)};
      std::erase_if(uses, [](const Use& use) { return use.begin == use.end; });
      return uses;
    }
    default:
      CommandReader reader(operation, names);
      for (uint32_t index = 0; index < operation.command_count; ++index) {
        reader.read(index, is_loose[index]);
      }
      return std::move(reader.uses);
  }
}

std::string describe(const Access& access) {
  const Use& use = *access.use;
  std::string what = use.action;
  if (use.kernel) {
    what = use.binding == Use::none
               ? fmt::format("grid of kernel {}", *use.kernel)
               : fmt::format("binding {} of kernel {}", use.binding, *use.kernel);
  }
  if (use.effect != Effect::allocate && use.effect != Effect::free) {
    const char* other = use.effect == Effect::undeclared ? "uses" : "writes";
    what += fmt::format(" {} bytes [{}, {})", use.effect == Effect::read ? "reads" : other,
                        use.begin, use.end);
  }
  return access.event->in_command_buffer
             ? fmt::format("{}: command {} of {}", what, use.command, access.event->origin)
             : fmt::format("{}: {}", what, access.event->origin);
}

}  // namespace halyard::hazards
