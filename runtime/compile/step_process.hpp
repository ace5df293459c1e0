// The child process that runs python/halyard_compile. protocol.py describes the messages.
//
// They travel on a socket of their own, and all that the child prints goes to a file, so no print
// can be taken for a message. When the socket closes, for any reason, the child stops whatever it
// has started and removes the work folder.
#pragma once

#include <sys/types.h>

#include "compile/json.hpp"
#include "compile/work_folder.hpp"

namespace halyard::compile {

inline constexpr int protocol_version = 1;

class StepProcess {
 public:
  // The folder must outlive the process.
  static Result<std::unique_ptr<StepProcess>> start(const fs::path& python,
                                                    const WorkFolder& folder);
  StepProcess(const StepProcess&) = delete;
  StepProcess& operator=(const StepProcess&) = delete;
  // Ends the process, and with it the work folder's files.
  ~StepProcess();

  // If the child has gone, the next `receive` says why.
  void send(const Json& message) const;
  // Waits for the next message. `tick` runs several times a second, and its error ends the wait.
  Result<Json> receive(const std::function<Status()>& tick);

 private:
  StepProcess() = default;
  Status explain_silence() const;

  fs::path python_;
  fs::path log_;
  pid_t process_ = -1;
  detail::Descriptor socket_;
  std::string received_;
};

// A failure as the messages hold it, and back.
Json to_message(const Status& failure);
Status to_status(const Json& failure);

}  // namespace halyard::compile
