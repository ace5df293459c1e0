#include "program/program_analysis.hpp"

#include <algorithm>

#include "vm/linker.hpp"

namespace halyard::detail {

ProgramAnalysis::ProgramAnalysis(const vm::Context& context, const vm::Module& main,
                                 std::vector<Device> devices)
    : links_(vm::copy_links(context.instances())),
      main_(**std::ranges::find_if(links_,
                                   [&](const auto& each) { return each->module.get() == &main; })),
      devices_(std::move(devices)) {}

// The caller puts it back after use, so an analysis that an exception interrupts is not used again.
std::unique_ptr<Analysis> ProgramAnalysis::take_analysis() {
  if (!analysis_) {
    analysis_ = std::make_unique<Analysis>(main_, devices_);
  }
  return std::move(analysis_);
}

const MutableState& ProgramAnalysis::mutable_state(const vm::Context& context) {
  const std::lock_guard lock(mutex_);
  if (!mutable_state_) {
    std::unique_ptr<Analysis> analysis = take_analysis();
    mutable_state_.emplace(context, main_, *analysis);
    analysis_ = std::move(analysis);
  }
  return *mutable_state_;
}

const FunctionUses& ProgramAnalysis::uses_of(const vm::Export& function) {
  const std::lock_guard lock(mutex_);
  if (const auto known = uses_.find(&function); known != uses_.end()) {
    return known->second;
  }
  std::unique_ptr<Analysis> analysis = take_analysis();
  FunctionUses uses = analysis->of({&main_, &function});
  analysis_ = std::move(analysis);
  return uses_.emplace(&function, std::move(uses)).first->second;
}

}  // namespace halyard::detail
