// Describes the things in a capture for messages. Names are quoted and escaped.
#pragma once

#include "formats/capture/reader.hpp"
#include "formats/layer_output/printable.hpp"

namespace halyard::tools::replay {

// Such as: buffer 3 "logits"
std::string describe_buffer(const capture::Reader& reader, capture::Id buffer);
// Such as: dispatch "main"
std::string describe_command(const capture::Reader& reader, const capture::Command& command);
// Such as: operation 7 (12 commands, in "call module.main")
std::string describe_operation(const capture::Reader& reader, const capture::Operation& operation);

}  // namespace halyard::tools::replay
