// The command line of the soak, which docs/contributing.md describes.
#include <fmt/format.h>
#include <getopt.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <random>

#include "soak/soak.hpp"

namespace {

[[noreturn]] void wrong_call(std::string_view problem) {
  fmt::print(stderr,
             "soak: {}\nusage: soak [SECONDS] [--seed=N] [--threads=N] [--patience=SECONDS] "
             "[--device=URI]...\n",
             problem);
  std::_Exit(2);
}

uint32_t number_of(std::string_view text, uint32_t least, uint32_t most) {
  uint32_t value = 0;
  const auto [end, problem] = std::from_chars(text.begin(), text.end(), value);
  if (problem != std::errc() || end != text.end() || value < least || value > most) {
    wrong_call(fmt::format("'{}' is not a whole number from {} to {}", text, least, most));
  }
  return value;
}

// The stand-ins for a cache invalidate by copying whole lines, parts of which others may be
// reading. To TSan that is a race.
constexpr int non_coherent = std::string_view(HALYARD_SANITIZE) == "thread" ? 0 : 1;

std::vector<std::string> default_uris() {
  return {"local-task",
          "local-task?workers=1&memory_limit=8MiB",
          "local-sync",
          "template",
          fmt::format("simulated-timeline?ring=4&dma=1&indirect=0&out_of_order=1&queues=3&"
                      "prepared=1&non_coherent={}",
                      non_coherent),
#ifdef HALYARD_SOAK_VULKAN
          "vulkan",
          fmt::format("vulkan?queues=2&force_staging=1&force_non_coherent={}", non_coherent),
#endif
#ifdef HALYARD_SOAK_CUDA
          "cuda"
#endif
  };
}

}  // namespace

// Lavapipe frees a dropped pipeline on its queue's thread, and two of its devices share what LLVM
// builds at first use, both in an order that TSan cannot see. This is too wide for tests/tsan.supp,
// where it would hide the other tests' races with lavapipe's transfers.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] const char* __tsan_default_suppressions() {
  return "race:libvulkan_lvp.so\nrace:libLLVM\n";
}

int main(int argc, char** argv) {
  static constexpr std::array<option, 5> flags{{{"seed", required_argument, nullptr, 's'},
                                                {"threads", required_argument, nullptr, 't'},
                                                {"patience", required_argument, nullptr, 'p'},
                                                {"device", required_argument, nullptr, 'd'}}};
  halyard::soak::Options options{.seed = std::random_device()()};
  for (int flag = 0; (flag = getopt_long(argc, argv, "", flags.data(), nullptr)) != -1;) {
    if (flag == 's') {
      options.seed = number_of(optarg, 0, UINT32_MAX);
    } else if (flag == 't') {
      options.threads = number_of(optarg, 1, 256);
    } else if (flag == 'p') {
      options.patience = std::chrono::seconds(number_of(optarg, 1, 3600));
    } else if (flag == 'd') {
      if (std::ranges::count(options.uris, optarg) > 0) {
        wrong_call(fmt::format("the device {} is given twice", optarg));
      }
      options.uris.emplace_back(optarg);
    } else {
      wrong_call("a flag is wrong");
    }
  }
  if (optind + 1 < argc) {
    wrong_call("it takes one time");
  }
  if (optind < argc) {
    options.time = std::chrono::seconds(number_of(argv[optind], 0, UINT32_MAX));
  }
  if (options.uris.empty()) {
    options.uris = default_uris();
  }
  halyard::soak::run_soak(options);
}
