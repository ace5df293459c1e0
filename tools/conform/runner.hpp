// Gives cases to workers, and replaces each worker that fails one, crashes or hangs.
#pragma once

#include <functional>

#include "conform/catalogue.hpp"
#include "conform/verdict.hpp"
#include "conform/worker.hpp"

namespace halyard::tools::conform {

class Runner {
 public:
  using Listener = std::function<Status(Verdict)>;

  // The workers keep their temporary files in a folder that goes with the runner.
  Runner(const Options& options, Listener listener);
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  ~Runner();

  // Starts the first worker, and fills the catalogue. If that fails, the listener hears why, and
  // the catalogue has no cases.
  Status open();
  Catalogue& catalogue() { return catalogue_; }
  // Runs the catalogue's cases, and lets the workers exit.
  Status run();

 private:
  using Clock = Deadline::Clock;
  enum class Stage { opening, probing, idle, running, exiting };

  struct WorkerSlot {
    std::unique_ptr<Worker> worker;  // null once the slot is no longer used
    Stage stage = Stage::opening;
    Clock::time_point since;
    const Case* current = nullptr;
    uint64_t seed = 0;
  };

  Status start_worker(WorkerSlot& slot, bool lists_cases);
  std::pair<const Case*, uint64_t> take_next_case();  // and its seed
  void give_work(WorkerSlot& slot);
  Status wait_for_workers();
  Status check_worker(WorkerSlot& slot);
  Status handle_message(WorkerSlot& slot, const Message& message);
  Status announce(Verdict verdict);
  Verdict begin_verdict(WorkerSlot& slot) const;
  Status fail(WorkerSlot& slot, std::string expected, std::string seen, std::string detail = {});
  double time_allowed(const WorkerSlot& slot) const;

  const Options& options_;
  Listener listener_;
  std::filesystem::path scratch_;
  Catalogue catalogue_;
  std::vector<WorkerSlot> slots_;
  uint64_t next_ = 0;  // counts through every case of every repetition
  uint64_t total_ = 0;
  bool has_opened_ = false;
};

}  // namespace halyard::tools::conform
