#include "conformance/harness/worker.hpp"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <link.h>

#include <algorithm>
#include <cstdio>
#include <mutex>

#include "conform/channel.hpp"
#include "conform/levels.hpp"
#include "conformance/harness/catalogue.hpp"
#include "conformance/harness/checks.hpp"
#include "conformance/harness/events.hpp"
#include "conformance/harness/levels.hpp"
#include "halyard/debug.hpp"
#include "halyard/log.hpp"
#include "halyard/target.hpp"
#include "support/operation_names.hpp"
#include "support/text.hpp"

namespace halyard::conformance {
namespace {

using tools::conform::Message;
using tools::conform::receive_message;
using tools::conform::send_message;

// Returns what follows the label, and leaves what precedes it.
std::string cut(std::string& text, std::string_view label) {
  const size_t found = std::min(text.find(label), text.size());
  std::string rest = text.substr(std::min(found + label.size(), text.size()));
  text.resize(found);
  return rest;
}

[[noreturn]] void fail(int channel, const std::string& expected, const std::string& seen,
                       const std::string& detail = {}) {
  static std::mutex first_only;
  first_only.lock();
  send_message(channel, {"failed", expected, seen, detail});
  ::_exit(1);
}

class Listener : public ::testing::EmptyTestEventListener {
 public:
  explicit Listener(int channel) : channel_(channel) {}

 private:
  void OnTestPartResult(const ::testing::TestPartResult& part) override {
    std::string text = part.message();
    if (part.skipped()) {
      const bool is_required = text.starts_with(required_label);
      ending_ = {"skipped", text.substr(is_required ? required_label.size() : 0),
                 is_required ? "required" : ""};
    } else if (part.failed() && text.starts_with(expected_label)) {
      std::string seen = cut(text, seen_label);
      const std::string check = cut(seen, check_label);
      fail(channel_, text.substr(expected_label.size()), seen,
           std::filesystem::path(part.file_name()).filename().string() + ':' +
               std::to_string(part.line_number()) + ": " + check);
    } else if (part.failed()) {
      // A step that prepares the case threw, and GoogleTest quotes the exception.
      std::string rest = text;
      std::string error = cut(rest, "exception with description \"");
      cut(error, "\" thrown in ");
      fail(channel_, "success", error.empty() ? text : error);
    }
  }

  void OnTestEnd(const ::testing::TestInfo& /*test*/) override {
    send_message(channel_, std::exchange(ending_, {"passed"}));
  }

  int channel_;
  Message ending_{"passed"};
};

// A backend's validation reports through the log, and so does the core when a rule is broken.
void watch_log(int channel, bool opening) {
  set_log_sink([=](LogLevel level, std::string_view source, std::string_view message) {
    const std::string line = std::string(source) + ": " + std::string(message);
    if (level == LogLevel::error &&
        (!log_may_have_errors || line.find("broke the rule") != std::string::npos)) {
      fail(channel, "no error in the log", line);
    }
    // The loader goes on to the next file of that name, which would then pass in this one's place.
    if (opening && level == LogLevel::warning && message.starts_with("cannot use ")) {
      fail(channel, "every path that is given can be used", std::string(message));
    }
    std::fprintf(stderr, "%s\n", line.c_str());
  });
}

// Keeping one open also keeps the backend loaded, which makes each case's own much quicker to open.
Device open_first_device(int channel) {
  const Configuration& chosen = configuration();
  if (chosen.device_uri.empty()) {
    return {};
  }
  if (const char* level = std::getenv("HALYARD_LOG"); level && level == std::string("error")) {
    set_log_level(LogLevel::warning);
  }
  watch_log(channel, true);
  Result<Device> device = Device();
  eventually([&] {
    device = open_device(chosen.device_uri, chosen.driver_path);
    return device.ok() || !chosen.one_client;
  });
  if (!device.ok()) {
    fail(channel, "the device opens", describe(device.status()));
  }
  return *device;
}

// Only the tested driver has been asked for, so any other is one that it loaded itself, later.
std::string first_driver_loaded() {
  std::string path;
  ::dl_iterate_phdr(
      [](dl_phdr_info* object, size_t /*size*/, void* found) {
        const std::filesystem::path file = object->dlpi_name;
        if (!file.filename().string().starts_with("libhalyard_driver_")) {
          return 0;
        }
        *static_cast<std::string*>(found) = file.lexically_normal();
        return 1;
      },
      &path);
  return path;
}

void describe_to_runner(int channel, const Device& device) {
  const DeviceInfo& info = device.info();
  std::string offers;
  for (const hy_offer& offer : offered_operations(device)) {
    offers += (offers.empty() ? "" : "\n") + detail::to_text(offer);
  }
  for (const auto& [key, value] : std::initializer_list<std::pair<const char*, std::string>>{
           {"uri", info.uri},
           {"name", info.name},
           {"uuid", info.uuid},
           {"driver_version", info.driver_version},
           {"firmware_version", info.firmware_version},
           {"formats", fmt::to_string(fmt::join(info.formats, ", "))},
           {"abilities", fmt::to_string(fmt::join(info.abilities, ", "))},
           {"operations", offers},
           {"driver_file", first_driver_loaded()}}) {
    send_message(channel, {"fact", key, value});
  }
  for (const char* level : tools::conform::level_names) {
    if (claims(device, level)) {
      send_message(channel, {"claim", level});
    }
  }
}

}  // namespace

void serve(int channel, bool announce) {
  ::fcntl(channel, F_SETFD, FD_CLOEXEC);
  // What a driver prints must not be lost in a crash.
  std::setvbuf(stdout, nullptr, _IONBF, 0);
  ::testing::TestEventListeners& listeners = ::testing::UnitTest::GetInstance()->listeners();
  delete listeners.Release(listeners.default_result_printer());
  listeners.Append(new Listener(channel));

  for (const Rule& rule : announce ? all_rules() : std::vector<Rule>()) {
    send_message(channel, {"rule", rule.id, rule.sentence});
  }
  Device device = open_first_device(channel);
  watch_log(channel, false);
  const std::vector<Variant> variants = variants_for(device);
  for (size_t i = 0; announce && i < variants.size(); ++i) {
    send_message(channel, {"case", variants[i].name(), variants[i].rule, variants[i].level});
  }
  if (device && announce) {
    describe_to_runner(channel, device);
    send_message(channel, {"probing"});
    has_one_client(device);
  }
  if (configuration().one_client) {
    device = {};
  }
  send_message(channel, {"ready", configuration().one_client ? "one_client" : ""});

  const std::chrono::milliseconds usual_patience = patience;
  const Configuration base = configuration();
  for (Message order = receive_message(channel); !order.empty(); order = receive_message(channel)) {
    const auto variant = std::ranges::find(variants, order[1], &Variant::name);
    if (variant == variants.end()) {
      fail(channel, "the same abilities each time that the device opens", "others");
    }
    configuration() = variant->applied_to(base);
    configuration().seed = std::stoull(order[2]);
    patience = usual_patience * tools::conform::slowness_of(variant->test, variant->level);
    // The runner stops a case that hangs a little later, and shows this with the failure.
    const HangWatch watch = *watch_for_hangs(2 * patience, [](const std::string& report) {
      std::fprintf(stderr, "%s\n", report.c_str());
    });
    GTEST_FLAG_SET(filter, variant->test);
    std::ignore = RUN_ALL_TESTS();
  }
}

}  // namespace halyard::conformance
