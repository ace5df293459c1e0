// Decides whether what a layer wrote takes the place of an earlier run's file.
#pragma once

#include <atomic>
#include <cstdlib>
#include <mutex>

#include "formats/layer_output/layer_file.hpp"
#include "formats/layer_output/printable.hpp"
#include "formats/layer_output/scope_names.hpp"
#include "halyard/driver.hpp"

namespace halyard::plugin {

// For one thread at a time.
class RunOutcome {
 public:
  // The core registered its own handler when it loaded the plugin. Handlers run in reverse order,
  // so this one has run by the time that the core detaches layers at exit.
  RunOutcome() {
    static std::once_flag registered;
    std::call_once(registered, [] {
      ::on_exit([](int status, void*) { exit_failed() = status != 0; }, nullptr);
    });
  }

  void note_work() { worked_ = true; }
  void note_failure() { failed_ = true; }

  // For a file that is complete.
  void settle(formats::LayerFile& file, const char* layer, const char* noun) const {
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
