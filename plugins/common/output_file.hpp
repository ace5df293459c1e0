// Keeps processes out of each other's output, since children inherit HALYARD_LAYERS.
#pragma once

#include <sys/file.h>
#include <unistd.h>

#include <string>
#include <system_error>

namespace halyard::plugin {

// `{pid}` in the path stands for the process's id.
inline std::string with_process_id(std::string path) {
  constexpr std::string_view marker = "{pid}";
  for (size_t place = 0; (place = path.find(marker, place)) != std::string::npos;) {
    path.replace(place, marker.size(), std::to_string(::getpid()));
  }
  return path;
}

// Locks a regular file and then empties it. Returns why it could not, or else nothing.
inline std::string claim_output(int fd) {
  if (::flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    return "a capture, a trace or a replay is using it; {pid} or {rank} in its name gives each "
           "process its own";
  }
  return ::ftruncate(fd, 0) == 0 ? "" : std::generic_category().message(errno);
}

// Closing is not enough, as a forked child would keep the lock.
inline void release_output(int fd) { ::flock(fd, LOCK_UN); }

}  // namespace halyard::plugin
