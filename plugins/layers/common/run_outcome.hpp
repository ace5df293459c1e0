// Decides whether the file that a layer wrote replaces the file of an earlier run. Only a run that
// did some work and did not fail may replace it.
#pragma once

#include <atomic>
#include <cstdlib>
#include <mutex>

#include "formats/layer_output/layer_file.hpp"
#include "formats/layer_output/printable.hpp"
#include "formats/layer_output/scope_names.hpp"
#include "halyard/driver.hpp"

namespace halyard::plugin {

// Only one thread at a time may use an object of this class.
class RunOutcome {
 public:
  // Registers an exit handler that records the exit status. The core registered its own handler
  // earlier, when it loaded the plugin. Handlers run in reverse order, so the status is known by
  // the time that the core's handler detaches the layers.
  RunOutcome() {
    static std::once_flag registered;
    std::call_once(registered, [] {
      ::on_exit([](int status, void*) { exit_failed() = status != 0; }, nullptr);
    });
  }

  void note_work() { worked_ = true; }
  void note_failure() { failed_ = true; }

  // Call this once the file is complete. `layer` and `noun` are for the warning.
  void keep_or_replace_earlier(formats::LayerFile& file, const char* layer,
                               const char* noun) const {
    const bool failed = failed_ || exit_failed();
    if (!file.is_beside_earlier()) {
      return;
    }
    if (worked_ && !failed) {
      file.replace_earlier();
    } else if (!worked_ && failed) {
      file.discard();
    } else {
      host->log(HY_LOG_WARNING, layer, "the run %s, so the earlier %s is kept, and this one is %s",
                failed ? "failed" : "gave no work to a device", noun,
                formats::printable(file.path()).c_str());
    }
  }

 private:
  static std::atomic<bool>& exit_failed() {
    static std::atomic<bool> failed = false;
    return failed;
  }

  bool worked_ = false;
  bool failed_ = false;
};

}  // namespace halyard::plugin
