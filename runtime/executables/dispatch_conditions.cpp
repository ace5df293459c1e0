#include "executables/dispatch_conditions.hpp"

#include <atomic>

#include "executables/spirv_overruns.hpp"
#include "support/text.hpp"

namespace halyard::runtime::executables {

// A program with dynamic shapes records its dispatches again in every call. So that such calls do
// not stay slower, a kernel is trusted once this many of its dispatches have passed and none
// failed.
struct DispatchConditions::Overruns {
  static constexpr uint32_t enough_passes = 32;

  Overruns(const spirv::Module& module, std::string explanation)
      : finder(module), explanation(std::move(explanation)) {}

  const spirv::OverrunFinder finder;
  const std::string explanation;
  std::atomic<uint32_t> passes = 0;
  std::atomic<bool> has_failed = false;
};

void DispatchConditions::forbid_overruns(const spirv::Module& module, std::string explanation) {
  overruns_ = std::make_shared<Overruns>(module, std::move(explanation));
}

Status DispatchConditions::check(std::string_view kernel, Grid grid,
                                 std::span<const Range> bindings,
                                 std::span<const Constant> constants) const {
  HALYARD_TRY(refusal_);
  if (bindings.size() < least_bindings_) {
    return invalid("the kernel '{}' takes {}, but the program gives it {}", kernel,
                   counted(least_bindings_, "binding"), bindings.size());
  }
  if (!overruns_ || (overruns_->passes >= Overruns::enough_passes && !overruns_->has_failed)) {
    return {};
  }
  const std::optional<spirv::Overrun> overrun = overruns_->finder.find(grid, bindings, constants);
  if (!overrun) {
    ++overruns_->passes;
    return {};
  }
  overruns_->has_failed = true;
  return {Code::unsupported,
          fmt::format("the kernel '{}' would reach byte {} of its binding {}, which has {}; {}",
                      kernel, overrun->end, overrun->binding, bindings[overrun->binding].length,
                      overruns_->explanation)};
}

}  // namespace halyard::runtime::executables
