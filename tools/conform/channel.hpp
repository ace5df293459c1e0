// What the runner and a worker say to each other, over a socket that keeps messages apart. The two
// programs are installed together, so this is private.
//
//   worker:  rule ID SENTENCE, case NAME RULE LEVEL, fact KEY VALUE, claim LEVEL
//                                                 if it was asked to announce them
//            probing                              before it tries to open a second instance
//            ready [one_client]                   once the device has opened
//   runner:  run NAME SEED                        or it hangs up, and the worker exits
//   worker:  passed | skipped REASON [required]
//            failed EXPECTED SEEN DETAIL          at any time, and then it exits
#pragma once

#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <string>
#include <vector>

namespace halyard::tools::conform {

using Message = std::vector<std::string>;

inline constexpr size_t longest_field = 8000;
inline constexpr size_t most_fields = 4;

// A peer that has gone shows as the end of its messages.
inline void send_message(int channel, const Message& message) {
  std::string packet;
  for (const std::string& field : message) {
    packet.append(field.c_str(), std::min(field.find('\0'), std::min(field.size(), longest_field)));
    packet += '\0';
  }
  TEMP_FAILURE_RETRY(::send(channel, packet.data(), packet.size(), MSG_NOSIGNAL));
}

// Gives `most_fields` fields, or none if there is no message.
inline Message receive_message(int channel, int flags = 0) {
  std::string packet(most_fields * (longest_field + 2), '\0');
  if (TEMP_FAILURE_RETRY(::recv(channel, packet.data(), packet.size() - most_fields, flags)) <= 0) {
    return {};
  }
  Message message;
  for (size_t start = 0; message.size() < most_fields; start += message.back().size() + 1) {
    message.emplace_back(&packet[start]);
  }
  return message;
}

}  // namespace halyard::tools::conform
