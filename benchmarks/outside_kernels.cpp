// The time that a call of a model spends outside its kernels, by one clock for both runtimes.
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "harness/cores.hpp"
#include "harness/folders.hpp"
#include "kernel_log.hpp"
#include "program_calls.hpp"
#include "subjects.hpp"

namespace halyard::bench {
namespace {

// Fractions of the time from the end of the warm-up to the last workgroup.
struct Shares {
  double outside = 0;  // of the mean core, so a core that waits for another counts
  double no_kernel = 0;
};

// Has kernel_clock.cpp watch one run of a command.
class KernelClock {
 public:
  KernelClock() : file_(memfd_create("kernel log", MFD_CLOEXEC)) {
    verify(file_ >= 0 && ftruncate(file_, sizeof(KernelLog)) == 0, "cannot make a file in memory");
    void* pages = mmap(nullptr, sizeof(KernelLog), PROT_READ, MAP_SHARED, file_, 0);
    verify(pages != MAP_FAILED, "cannot map a file in memory");
    log_ = static_cast<KernelLog*>(pages);
  }
  KernelClock(const KernelClock&) = delete;
  KernelClock& operator=(const KernelClock&) = delete;
  ~KernelClock() {
    munmap(log_, sizeof(KernelLog));
    close(file_);
  }

  Command prefix() const {
    return {"env", "LD_AUDIT=" + (program_folder() / "../lib/libkernel_clock.so").string(),
            fmt::format("{}=/proc/{}/fd/{}", KernelLog::path_variable, getpid(), file_)};
  }

  Shares shares(double warm_up_seconds) const {
    const std::vector<KernelLog::Workgroup> workgroups = sorted_workgroups();
    verify(!workgroups.empty(), "no workgroup was timed");
    const uint64_t from = workgroups.front().begin + std::llround(warm_up_seconds * 1e9);
    const uint64_t to = log_->full_since != 0 ? log_->full_since.load() : workgroups.back().begin;
    verify(from < to, "no workgroup was timed after the warm-up");
    uint64_t inside = 0;
    uint64_t covered = 0;
    uint64_t covered_until = from;
    for (const KernelLog::Workgroup& workgroup : workgroups) {
      const uint64_t begin = std::clamp(workgroup.begin, from, to);
      const uint64_t end = std::clamp(workgroup.end, from, to);
      inside += end - begin;
      covered += end - std::clamp(covered_until, begin, end);
      covered_until = std::max(covered_until, end);
    }
    const auto window = static_cast<double>(to - from);
    return {1 - static_cast<double>(inside) / core_count() / window,
            1 - static_cast<double>(covered) / window};
  }

 private:
  std::vector<KernelLog::Workgroup> sorted_workgroups() const {
    std::vector<KernelLog::Workgroup> workgroups;
    const size_t used = std::min<size_t>(log_->pages_taken, log_->pages.size());
    for (const KernelLog::Page& page : std::span(log_->pages).first(used)) {
      std::ranges::copy_if(page, std::back_inserter(workgroups), &KernelLog::Workgroup::end);
    }
    std::ranges::sort(workgroups, {}, &KernelLog::Workgroup::begin);
    return workgroups;
  }

  int file_;
  KernelLog* log_ = nullptr;
};

// One runtime's samples.
class OutsideKernels {
 public:
  // `calls` runs the tool after a prefix, and gives its time for a call.
  Cost sample(double warm_up_seconds, const std::function<Cost(const Command& prefix)>& calls) {
    const KernelClock clock;
    const double call = calls(clock.prefix()).wall;
    const Shares shares = clock.shares(warm_up_seconds);
    outside_.push_back(shares.outside);
    no_kernel_.push_back(shares.no_kernel * call);
    return {shares.outside * call};
  }

  std::string describe(std::string_view name) {
    return fmt::format("{}: {:.2f}% of a call; for {} no core runs a kernel", name,
                       100 * median(outside_), format_time(median(no_kernel_)));
  }

 private:
  static double median(std::vector<double>& samples) {
    std::ranges::sort(samples);
    return samples[samples.size() / 2];
  }

  std::vector<double> outside_;
  std::vector<double> no_kernel_;
};

Measurement measure_outside_kernels(const ProgramCase& program) {
  const Command settings = halyard_settings(program.device, core_count());
  const double call = halyard_call(program, settings).wall;
  // It covers the first call, and the check of its result.
  const double warm_up = 0.1 + 1.5 * call;
  const double seconds = warm_up + std::max(0.4, 1.5 * call);
  const auto with_iree = [&](OutsideKernels& samples, const Command& choice) {
    return samples.sample(warm_up, [&](const Command& prefix) {
      return iree_calls(program, choice, static_cast<int>(std::ceil(seconds / call)), prefix);
    });
  };
  OutsideKernels trials;
  const Command best =
      best_iree_settings(program, program.device, core_count(),
                         [&](const Command& choice) { return with_iree(trials, choice).wall; });

  OutsideKernels of_halyard;
  OutsideKernels of_iree;
  const auto with_halyard = [&](const Stopwatch&) {
    return of_halyard.sample(warm_up, [&](const Command& prefix) {
      return halyard_call(program, settings, seconds - call, prefix);
    });
  };
  Measurement measurement = compare_in_rounds(
      {"halyard bench", with_halyard},
      {"iree-benchmark-module", [&](const Stopwatch&) { return with_iree(of_iree, best); }},
      program.rounds());
  measurement.details.insert(
      measurement.details.end(),
      {of_halyard.describe("Halyard"), of_iree.describe("IREE"), describe_settings("IREE", best)});
  return measurement;
}

}  // namespace

Rows outside_kernel_rows() {
  Rows rows;
  for (const char* model : {"MiniLM", "ResNet-18", "DistilGPT-2"}) {
    const ProgramCase program = {model, "local-task", true};
    rows.push_back({program.row_name("time outside kernels"), 0.5,
                    [=] { return measure_outside_kernels(program); }});
  }
  return rows;
}

}  // namespace halyard::bench
