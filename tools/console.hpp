// The command's standard streams.
#pragma once

#include "halyard/status.hpp"

namespace halyard::tools {

// Makes every failed write an error, rather than a signal or a write to some other file.
void prepare_streams();

// Writes to standard output, with no buffer in which an error could hide.
Status print(std::string_view text);

// What starts a message. In a job of several ranks, it names this one.
std::string message_prefix();
// Writes one line to standard error.
void report(const Status& error);

// Escapes control characters and bytes that are not UTF-8.
std::string printable(std::string_view text);

// Quoted, if need be, so that a shell reads it as one word.
std::string shell_word(std::string_view word);

// Such as "1.5 GiB".
std::string format_size(uint64_t bytes);

}  // namespace halyard::tools
