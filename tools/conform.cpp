// `halyard conform`: runs the conformance suite against one device.
#include <fmt/chrono.h>
#include <fmt/ranges.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>

#include "common_flags.hpp"
#include "conform/display.hpp"
#include "conform/expectations.hpp"
#include "conform/grading.hpp"
#include "conform/levels.hpp"
#include "conform/reports.hpp"
#include "conform/runner.hpp"
#include "console.hpp"
#include "formats/tensor/atomic_file.hpp"
#include "interruption.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace halyard::tools {
namespace {

using namespace conform;
using formats::AtomicFile;

constexpr uint64_t most_runs = 1'000'000;  // each verdict is kept for the reports

constexpr const char* notes = R"(Examples:
  halyard conform --device=local-task
  halyard conform --device=acme --driver_path=build --require=models --stress --html=report.html
  halyard conform --device=acme --driver_path=build --filter='Transfers.*' --junit=report.xml

A level is transfers, operations, kernels or models. A device is tested at those that it claims.
An expectations file has the line "version 1", and then one pattern on each line.)";

auto number_between(int64_t lowest, uint64_t highest) {
  return [=](std::string_view text) -> Result<uint64_t> {
    const Result<uint64_t> number = parse_integer(text, 0, highest);
    if (!number.ok() || *number < static_cast<uint64_t>(lowest)) {
      return invalid("{} is not a whole number from {} to {}", quote(text), lowest, highest);
    }
    return *number;
  };
}

Result<std::vector<std::string>> parse_launcher(std::string_view text) {
  std::vector<std::string_view> words = split(text, ' ');
  std::erase(words, "");
  return std::vector<std::string>(words.begin(), words.end());
}

Result<std::string> as_trimmed(std::string_view text) { return as_text(trim(text)); }

Result<std::string> as_level(std::string_view text) {
  if (std::ranges::count(level_names, trim(text)) == 0) {
    return invalid("{} is not one of the levels {}", quote(text), fmt::join(level_names, ", "));
  }
  return as_trimmed(text);
}

// As xxh128sum prints it.
std::string hash_of_file(const std::string& path) {
  const Result<std::string> bytes = detail::read_file(path, SIZE_MAX);
  if (!bytes.ok()) {
    return {};
  }
  const XXH128_hash_t hash = XXH3_128bits(bytes->data(), bytes->size());
  return fmt::format("xxh128:{:016x}{:016x}", hash.high64, hash.low64);
}

Result<std::filesystem::path> as_folder(std::string_view text) {
  std::error_code error;
  if (!std::filesystem::is_directory(text, error)) {
    return invalid("{} is not a folder", quote(text));
  }
  return as_path(text);
}

// It is opened before the run, so that a bad path does not waste one.
class ReportFile {
 public:
  Status open(const std::filesystem::path& path) {
    if (path.empty()) {
      return {};
    }
    context_ = "writing " + path.string();
    auto file = AtomicFile::open(path);
    HALYARD_TRY(file.status().with_context(context_));
    file_ = *std::move(file);
    return {};
  }

  Status write(std::string (*format)(const Record&), const Record& record) {
    if (!file_) {
      return {};
    }
    const std::string text = format(record);
    HALYARD_TRY(file_->write(std::as_bytes(std::span(text))).with_context(context_));
    return file_->commit().with_context(context_);
  }

 private:
  std::string context_;
  std::unique_ptr<AtomicFile> file_;
};

Status list_cases(const Catalogue& catalogue) {
  std::string text;
  for (const Case& each : catalogue.cases) {
    text += fmt::format("{} {}\n", each.name, each.rule);
  }
  return print(text);
}

Status about_expectations(const Options& options, const Status& status) {
  return status.with_context("reading " + options.expectations.string());
}

Outcome run_suite(const Options& options, const std::vector<Expectation>& expectations,
                  Record& record) {
  uint64_t planned = 0;
  Runner runner(options, [&](Verdict verdict) -> Status {
    if (verdict.counts_as_failed()) {
      clear_progress();
      HALYARD_TRY(print(fmt::format("FAILED {}\n{}\n", verdict.name, explain_failure(verdict))));
    }
    record.totals.add(verdict);
    record.verdicts.push_back(std::move(verdict));
    show_progress(record.totals, planned);
    return {};
  });
  HALYARD_TRY(runner.open());
  Catalogue& catalogue = runner.catalogue();
  if (catalogue.cases.empty()) {
    clear_progress();
    return Exit::failure;
  }
  HALYARD_TRY(about_expectations(options, mark_known_failures(expectations, catalogue.cases)));
  record.catalogue = catalogue;
  if (const Status chosen = choose_cases(options, catalogue); !chosen.ok()) {
    return {Exit::wrong_call, chosen};
  }
  if (!options.device.empty()) {
    std::erase_if(catalogue.cases,
                  [&](const Case& each) { return !catalogue.claims.contains(each.level); });
  }
  if (options.list) {
    return list_cases(catalogue);
  }
  planned = catalogue.cases.size() * options.repeat;
  if (planned > most_runs) {
    return {Exit::wrong_call, invalid("--repeat makes {} cases, and the limit is {}; use --filter",
                                      planned, most_runs)};
  }

  const std::string driver_file = record.fact("driver_file");
  record.driver_hash = hash_of_file(driver_file);
  HALYARD_TRY(print(fmt::format(
      "Running {} on {} ({}), from {}\n{}", counted(planned, "case"), printable(record.fact("uri")),
      printable(record.fact("name")), printable(driver_file),
      catalogue.one_client ? "The device takes one client, so no case opens it twice at once.\n"
                           : "")));
  show_progress(record.totals, planned);
  const Status ran = runner.run();
  clear_progress();
  HALYARD_TRY(ran);
  if (std::ranges::all_of(record.verdicts, [](const Verdict& verdict) {
        return verdict.outcome == Verdict::Outcome::skipped;
      })) {
    HALYARD_TRY(print(planned == 0
                          ? "The device claims the level of no chosen case, so the run fails.\n"
                          : "Every case was skipped, so the run fails.\n"));
    return Exit::failure;
  }
  return record.totals.failed == 0 ? Exit::success : Exit::failure;
}

Outcome run_and_report(const Options& options) {
  if (options.device.empty() && !options.list) {
    return {Exit::wrong_call, invalid("--device is required; `halyard devices` lists them")};
  }
  if (options.list && !(options.json.empty() && options.junit.empty() && options.html.empty() &&
                        options.required.empty())) {
    return {Exit::wrong_call,
            invalid("--list runs no case, so it writes no report and reaches no level")};
  }
  const auto expectations = options.expectations.empty() ? std::vector<Expectation>()
                                                         : read_expectations(options.expectations);
  HALYARD_TRY(about_expectations(options, expectations.status()));

  const DeferredInterruption interruption;
  ReportFile json;
  ReportFile junit;
  ReportFile html;
  HALYARD_TRY(html.open(options.html));
  HALYARD_TRY(json.open(options.json));
  HALYARD_TRY(junit.open(options.junit));

  Record record{.options = options,
                .date = fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr)))};
  Outcome outcome = run_suite(options, *expectations, record);
  if (!outcome.error.ok() || options.list) {
    return outcome;
  }
  record.levels = grade(record);
  // One report that cannot be written should cost neither the others nor the totals.
  for (const Status& written : {json.write(json_report, record), junit.write(junit_report, record),
                                html.write(html_report, record), print(summarise(record))}) {
    HALYARD_TRY(written);
  }
  for (const LevelResult& level : record.levels) {
    if (!level.is_reached() && std::ranges::count(options.required, level.name) > 0) {
      return Status(Code::failed_precondition,
                    fmt::format("the level {} is required, but {}", level.name, level.obstacle));
    }
  }
  return outcome;
}

}  // namespace

Command conform_command() {
  const auto options = std::make_shared<Options>();
  std::vector<Flag> flags{
      {"device", "URI", "The device to test", store(options->device, as_trimmed)},
      driver_path_flag(options->driver_path),
      {"kernels", "DIR", "The test kernels in the device's format: all.FORMAT or NAME.FORMAT",
       store(options->kernels, as_folder)},
      {"cases", "DIR", "Your own kernels' cases: flag files NAME.flags for `halyard dispatch`",
       store(options->cases, as_folder)},
      {"require", "LEVEL", "Fail unless this level is reached", append(options->required, as_level),
       Flag::Use::repeated},
      {"stress", "", "Add the slow tier: large sizes, long streams, full memory and leaks",
       turn_on(options->stress)},
      {"fail_fast", "", "Stop at the first failure", turn_on(options->fail_fast)},
      {"level", "LEVEL", "Run only the cases of this level", append(options->levels, as_level),
       Flag::Use::repeated},
      {"expectations", "FILE", "Known failures, which must still fail",
       store(options->expectations, as_path)},
      {"filter", "PATTERNS", "The cases to run, as in 'Files.*:Pool.*-*Large*'",
       store(options->filter, as_text)},
      {"rule", "ID", "Run only the cases of this rule", append(options->rules, as_text),
       Flag::Use::repeated},
      {"list", "", "Print each case and its rule, and run none",
       store(options->list, [](std::string_view /*given*/) { return Result(true); })},
      {"repeat", "N", "Run each case N times, with the next seed each time",
       store(options->repeat, number_between(1, most_runs))},
      {"seed", "N", "For the random cases (default 1)",
       store(options->seed, number_between(0, UINT64_MAX))},
      {"timeout", "SECONDS", "For each case (default 60)", store(options->timeout, parse_timeout)},
      {"jobs", "N", "Processes that run cases at once (default 1)",
       store(options->jobs, number_between(1, 256))},
      {"launcher", "COMMAND", "An emulator or a checker to start each process under",
       store(options->launcher, parse_launcher)},
      {"json", "FILE", "Write a report in JSON", store(options->json, as_path)},
      {"junit", "FILE", "Write a report in JUnit's XML", store(options->junit, as_path)},
      {"html", "FILE", "Write a report as one web page", store(options->html, as_path)}};
  return {"conform", "Test a driver against the rules", notes, std::move(flags),
          [options] { return run_and_report(*options); }};
}

}  // namespace halyard::tools
