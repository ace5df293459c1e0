// One process of the suite, from the runner's side.
#pragma once

#include <poll.h>

#include "conform/channel.hpp"
#include "halyard/status.hpp"
#include "support/descriptor.hpp"

namespace halyard::tools::conform {

// No call blocks for long. The process, and any that it starts, end with this object.
class Worker {
 public:
  // The command gets one more flag, which names its end of the channel.
  static Result<std::unique_ptr<Worker>> start(std::vector<std::string> command);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  // Adds the descriptors that show when there is news.
  void watch(std::vector<pollfd>& descriptors) const;
  void send(const Message& message) const;
  // Tells it that there is no more to do.
  void hang_up() const;
  // The next message, or an empty one.
  Message receive() const;

  // Keeps the start and the end of what it prints.
  void collect_output();
  std::string take_output();

  // Once it has ended: how, as in "exited with status 1", or nothing for a clean exit.
  std::optional<std::string> ending() const;

 private:
  Worker() = default;

  pid_t process_ = -1;
  detail::Descriptor channel_;
  detail::Descriptor output_;
  std::string printed_;
};

}  // namespace halyard::tools::conform
