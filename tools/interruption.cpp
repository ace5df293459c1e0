#include "interruption.hpp"

#include <array>
#include <csignal>

namespace halyard::tools {
namespace {

constexpr std::array ending_signals{SIGINT, SIGTERM, SIGHUP};
volatile std::sig_atomic_t received = 0;

// A signal that the caller ignores, as under nohup, stays ignored. Calls that block are cut short.
void handle_with(void (*handler)(int)) {
  for (const int number : ending_signals) {
    struct sigaction action{};
    if (::sigaction(number, nullptr, &action) == 0 && action.sa_handler != SIG_IGN) {
      action.sa_handler = handler;
      action.sa_flags = 0;
      ::sigaction(number, &action, nullptr);
    }
  }
}

}  // namespace

DeferredInterruption::DeferredInterruption() {
  handle_with([](int number) { received = number; });
}

DeferredInterruption::~DeferredInterruption() {
  handle_with(SIG_DFL);
  if (requested()) {
    std::raise(received);
  }
}

bool DeferredInterruption::requested() { return received != 0; }

}  // namespace halyard::tools
