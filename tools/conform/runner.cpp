#include "conform/runner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "conform/levels.hpp"
#include "interruption.hpp"

namespace halyard::tools::conform {
namespace {

namespace fs = std::filesystem;
using Outcome = Verdict::Outcome;

// A timeout that suits one case may be too short to load a backend, or to search for leaks.
constexpr double least_time_to_start_or_exit = 20;
constexpr int tick_milliseconds = 50;

Result<fs::path> find_suite() {
  std::error_code error;
  const fs::path suite =
      fs::read_symlink("/proc/self/exe", error).replace_filename("halyard_conformance");
  if (!fs::exists(suite, error)) {
    return Status(Code::not_found,
                  fmt::format("the suite {} is missing; build Halyard with GoogleTest installed",
                              suite.string()));
  }
  return suite;
}

double seconds_since(Deadline::Clock::time_point start) {
  return std::chrono::duration<double>(Deadline::Clock::now() - start).count();
}

// The core names the rule when it sees a driver break one, whichever case was running.
std::string rule_named_in(std::string_view text) {
  constexpr std::string_view phrase = "broke the rule ";
  const size_t found = text.find(phrase);
  text = found == std::string_view::npos ? "" : text.substr(found + phrase.size());
  return std::string(text.substr(0, text.find(':')));
}

}  // namespace

Runner::Runner(const Options& options, Listener listener)
    : options_(options), listener_(std::move(listener)) {}

Runner::~Runner() {
  slots_.clear();
  std::error_code ignored;
  fs::remove_all(scratch_, ignored);
}

Status Runner::open() {
  const char* parent = std::getenv("TMPDIR");
  std::string folder = fs::path(parent && *parent ? parent : "/tmp") / "halyard-conform-XXXXXX";
  if (::mkdtemp(folder.data()) == nullptr) {
    return detail::system_error().with_context(
        fmt::format("making a folder in {}", fs::path(folder).parent_path().string()));
  }
  scratch_ = folder;
  ::setenv("TMPDIR", folder.c_str(), 1);

  WorkerSlot& first = slots_.emplace_back();
  HALYARD_TRY(start_worker(first, true));
  while (first.worker && first.stage != Stage::idle) {
    HALYARD_TRY(wait_for_workers());
  }
  if (!first.worker) {
    catalogue_.cases.clear();
  }
  return {};
}

Status Runner::run() {
  total_ = catalogue_.cases.size() * options_.repeat;
  while (slots_.size() < std::min(catalogue_.one_client ? 1 : options_.jobs, total_)) {
    HALYARD_TRY(start_worker(slots_.emplace_back(), false));
  }
  while (
      std::ranges::any_of(slots_, [](const WorkerSlot& slot) { return slot.worker != nullptr; })) {
    for (WorkerSlot& slot : slots_) {
      give_work(slot);
    }
    HALYARD_TRY(wait_for_workers());
  }
  while (next_ < total_) {
    const auto [left, seed] = take_next_case();
    HALYARD_TRY(listener_({.name = left->name,
                           .rule = left->rule,
                           .level = left->level,
                           .seed = seed,
                           .outcome = Outcome::skipped,
                           .reason = "needs the device, which no longer opens",
                           .is_required = true}));
  }
  return {};
}

std::pair<const Case*, uint64_t> Runner::take_next_case() {
  const uint64_t index = next_++;
  const size_t count = catalogue_.cases.size();
  return {&catalogue_.cases[index % count], options_.seed + index / count};
}

Status Runner::start_worker(WorkerSlot& slot, bool lists_cases) {
  HALYARD_ASSIGN(const fs::path suite, find_suite());
  std::vector<std::string> command = options_.launcher;
  command.push_back(suite);
  std::ranges::copy(case_flags(options_), std::back_inserter(command));
  if (lists_cases) {
    command.emplace_back("--announce");
  }
  if (catalogue_.one_client) {
    command.emplace_back("--one_client");
  }
  auto worker = Worker::start(std::move(command));
  HALYARD_TRY(worker.status().with_context("starting a worker"));
  slot = {*std::move(worker), Stage::opening, Clock::now()};
  return {};
}

void Runner::give_work(WorkerSlot& slot) {
  if (!slot.worker || slot.stage != Stage::idle) {
    return;
  }
  slot.since = Clock::now();
  if (next_ == total_) {
    slot.stage = Stage::exiting;
    slot.worker->hang_up();
    return;
  }
  slot.stage = Stage::running;
  std::tie(slot.current, slot.seed) = take_next_case();
  slot.worker->send({"run", slot.current->name, std::to_string(slot.seed)});
}

Status Runner::wait_for_workers() {
  std::vector<pollfd> descriptors;
  for (const WorkerSlot& slot : slots_) {
    if (slot.worker) {
      slot.worker->watch(descriptors);
    }
  }
  ::poll(descriptors.data(), descriptors.size(), tick_milliseconds);
  // A worker closes its descriptors a moment before it can be seen to have ended.
  if (std::ranges::any_of(descriptors, [](pollfd each) { return each.revents & POLLHUP; })) {
    ::poll(nullptr, 0, 1);
  }
  if (DeferredInterruption::requested()) {
    return {Code::cancelled, "interrupted"};
  }
  for (WorkerSlot& slot : slots_) {
    if (slot.worker) {
      HALYARD_TRY(check_worker(slot));
    }
  }
  return {};
}

Status Runner::check_worker(WorkerSlot& slot) {
  // The worker's exit is checked before its messages are read, so that no message is missed.
  const std::optional<std::string> ending = slot.worker->ending();
  slot.worker->collect_output();
  if (const Message message = slot.worker->receive(); !message.empty()) {
    return handle_message(slot, message);
  }
  const char* expected =
      slot.stage == Stage::opening ? "the device opens"
      : slot.stage == Stage::probing
          ? "a second instance opens or is refused, unless the description has HY_DEVICE_ONE_CLIENT"
      : slot.stage == Stage::running ? "the case ends"
                                     : "the process exits with status 0";
  if (ending && ending->empty() && slot.stage == Stage::exiting) {
    slot.worker = nullptr;
  } else if (ending) {
    return fail(slot, expected, "the process " + (ending->empty() ? "exited" : *ending));
  } else if (slot.stage != Stage::idle && seconds_since(slot.since) > time_allowed(slot)) {
    return fail(slot, expected,
                fmt::format("it hung, and was stopped after {} s", time_allowed(slot)));
  }
  return {};
}

Status Runner::handle_message(WorkerSlot& slot, const Message& message) {
  const std::string& kind = message[0];
  if (kind == "rule") {
    catalogue_.sentences[message[1]] = message[2];
  } else if (kind == "case") {
    catalogue_.cases.push_back({message[1], message[2], message[3]});
  } else if (kind == "fact") {
    catalogue_.facts[message[1]] = message[2];
  } else if (kind == "claim") {
    catalogue_.claims.insert(message[1]);
  } else if (kind == "probing") {
    slot.stage = Stage::probing;
  } else if (kind == "ready") {
    catalogue_.one_client = !message[1].empty();
    has_opened_ = true;
    slot.stage = Stage::idle;
  } else if (kind == "failed") {
    return fail(slot, message[1], message[2], message[3]);
  } else if (slot.stage == Stage::running) {
    Verdict verdict = begin_verdict(slot);
    if (kind == "skipped") {
      verdict.outcome = Outcome::skipped;
      verdict.reason = message[1];
      verdict.is_required = !message[2].empty();
    } else if (slot.current->expectation != 0) {
      verdict.outcome = Outcome::unexpected_pass;
      verdict.expected = fmt::format("a failure, as line {} of {} says", slot.current->expectation,
                                     options_.expectations.string());
      verdict.seen = "it passed, so take it out of that file, or narrow the pattern that covers it";
      verdict.command = repeat_command(options_, verdict.name, verdict.seed);
    }
    slot.stage = Stage::idle;
    return announce(std::move(verdict));
  }
  return {};
}

Status Runner::announce(Verdict verdict) {
  if (options_.fail_fast && verdict.counts_as_failed()) {
    total_ = next_;
  }
  return listener_(std::move(verdict));
}

Verdict Runner::begin_verdict(WorkerSlot& slot) const {
  Verdict verdict{.level = level_names[0],
                  .seed = options_.seed,
                  .seconds = seconds_since(slot.since),
                  .output = slot.worker->take_output()};
  if (slot.stage == Stage::running) {
    verdict.name = slot.current->name;
    verdict.rule = slot.current->rule;
    verdict.level = slot.current->level;
    verdict.seed = slot.seed;
  } else if (slot.stage <= Stage::probing) {
    verdict.name = "Process.OpensTheDevice";
    verdict.rule = has_opened_ || slot.stage == Stage::probing ? "open-many" : "device-present";
  } else {
    verdict.name = "Process.ExitsCleanly";
    verdict.rule = "close-clean";
  }
  if (const auto found = catalogue_.sentences.find(verdict.rule);
      found != catalogue_.sentences.end()) {
    verdict.sentence = found->second;
  }
  return verdict;
}

Status Runner::fail(WorkerSlot& slot, std::string expected, std::string seen, std::string detail) {
  Verdict verdict = begin_verdict(slot);
  const bool in_case = slot.stage == Stage::running;
  verdict.outcome = Outcome::failed;
  if (in_case && slot.current->expectation != 0) {
    verdict.outcome = Outcome::known_failure;
    verdict.reason = "known to fail";
  }
  if (const auto named = catalogue_.sentences.find(rule_named_in(seen));
      named != catalogue_.sentences.end()) {
    std::tie(verdict.rule, verdict.sentence) = *named;
  }
  verdict.expected = std::move(expected);
  verdict.seen = std::move(seen);
  verdict.detail = std::move(detail);
  verdict.command = repeat_command(options_, in_case ? verdict.name : "", verdict.seed);

  slot.worker = nullptr;
  HALYARD_TRY(announce(std::move(verdict)));
  // A device that would not open is not tried again, since each attempt may take a long time.
  return slot.stage > Stage::probing && next_ < total_ ? start_worker(slot, false) : Status();
}

double Runner::time_allowed(const WorkerSlot& slot) const {
  return slot.stage == Stage::running
             ? options_.timeout * slowness_of(slot.current->name, slot.current->level)
             : std::max(options_.timeout, least_time_to_start_or_exit);
}

}  // namespace halyard::tools::conform
