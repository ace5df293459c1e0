#include "replay/wording.hpp"

#include "support/text.hpp"

namespace halyard::tools::replay {

std::string describe_buffer(const capture::Reader& reader, capture::Id buffer) {
  const std::string& name = reader.buffer(buffer).name;
  return fmt::format("buffer {}{}", buffer, name.empty() ? "" : ' ' + formats::quoted(name));
}

std::string describe_command(const capture::Reader& reader, const capture::Command& command) {
  const std::string kind(name_of(command.kind));
  return command.dispatches() ? kind + " " + formats::quoted(reader.kernel_name(command)) : kind;
}

std::string describe_operation(const capture::Reader& reader, const capture::Operation& operation) {
  const std::vector<capture::Command>& commands = operation.list->commands;
  std::string what(name_of(operation.kind));
  if (commands.size() == 1) {
    what = describe_command(reader, commands.front());
  } else if (operation.kind == capture::OperationKind::commands) {
    what = commands.empty() ? "barrier" : counted(commands.size(), "command");
  }
  return fmt::format("operation {} ({}{})", operation.id, what,
                     operation.scope == 0 ? "" : ", in " + formats::quoted(operation.scope_name));
}

}  // namespace halyard::tools::replay
