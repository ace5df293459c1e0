#include "compile/compiled_model.hpp"

#include "formats/tensor/atomic_file.hpp"
#include "support/access.hpp"
#include "support/text.hpp"

namespace halyard {

struct detail::CompiledModelState {
  compile::Entry entry;
  Module module;
};

namespace compile {
namespace {

Status check_not_read(const detail::CompiledModelState& model, const fs::path& target) {
  for (const fs::path& file : model.entry.report.files_read) {
    if (std::error_code error; fs::equivalent(file, target, error)) {
      return invalid("the model was compiled from that file, so choose another");
    }
  }
  return {};
}

// The copy is complete, but has not replaced the target.
Result<std::unique_ptr<formats::AtomicFile>> copy_beside(const detail::CompiledModelState& model,
                                                         int file, const fs::path& target) {
  HALYARD_TRY(check_not_read(model, target));
  HALYARD_ASSIGN(std::unique_ptr<formats::AtomicFile> copy, formats::AtomicFile::open(target));
  HALYARD_TRY(read_blocks(file, [&](auto block) { return copy->write(block); }));
  HALYARD_TRY(copy->sync());
  return copy;
}

Status save_model(const detail::CompiledModelState& model, const fs::path& program,
                  const fs::path& weights) {
  if (weights.empty() == static_cast<bool>(model.entry.weights)) {
    return invalid("a file for the weights is needed with separate_weights, and only then");
  }
  std::vector<std::pair<int, fs::path>> files{{model.entry.program.get(), program}};
  if (!weights.empty()) {
    if (fs::weakly_canonical(fs::absolute(weights)) ==
        fs::weakly_canonical(fs::absolute(program))) {
      return invalid("the program and its weights cannot both be {}", program.string());
    }
    files.emplace(files.begin(), model.entry.weights.get(), weights);
  }
  std::vector<std::unique_ptr<formats::AtomicFile>> copies;
  for (const auto& [file, target] : files) {
    auto copy = copy_beside(model, file, target);
    HALYARD_TRY(copy.status().with_context("writing " + target.string()));
    copies.push_back(*std::move(copy));
  }
  for (size_t i = 0; i < files.size(); ++i) {
    HALYARD_TRY(copies[i]->commit().with_context("writing " + files[i].second.string()));
  }
  return {};
}

}  // namespace

Result<CompiledModel> to_compiled_model(Entry entry, std::string_view name, ModuleMode mode) {
  HALYARD_ASSIGN(Module module, Module::from_descriptor(entry.program.get(), mode, name));
  return detail::Access::wrap<CompiledModel>(std::make_shared<const detail::CompiledModelState>(
      detail::CompiledModelState{std::move(entry), std::move(module)}));
}

}  // namespace compile

Module CompiledModel::module() const {
  return *this ? detail::Access::state(*this)->module : Module();
}

const CompileReport& CompiledModel::report() const {
  static const CompileReport none;
  const detail::CompiledModelState* state = detail::Access::state(*this).get();
  return state ? state->entry.report : none;
}

Status CompiledModel::save(const std::filesystem::path& program,
                           const std::filesystem::path& weights) const {
  if (!*this) {
    return detail::empty_handle("CompiledModel");
  }
  return detail::guarded(
      [&] { return compile::save_model(*detail::Access::state(*this), program, weights); });
}

}  // namespace halyard
