#include "parameters/usage.hpp"

#include <algorithm>

#include "hal/tensors.hpp"
#include "tensor/text.hpp"

namespace halyard::parameters {
namespace {

constexpr std::string_view way_out =
    "if that is intended, give it with --unchecked_parameters or Parameters.unchecked()";

// A global is read from its start, whole or in shards. A gap shows that the program chose parts.
Status check_read_to_end(const Entry& entry, const std::set<std::pair<uint64_t, uint64_t>>& spans) {
  uint64_t covered = 0;
  for (const auto& [start, end] : spans) {
    if (start > covered) {
      return {};
    }
    covered = std::max(covered, end);
  }
  if (covered == entry.size) {
    return {};
  }
  return runtime::invalid(
      "it has {}, but the program reads {}, so give it the type and shape that the program was "
      "compiled for; {}",
      describe_size(entry), runtime::count_of(covered, "byte"), way_out);
}

}  // namespace

Status Usage::note_read(std::string_view scope, const Entry& entry, uint64_t offset,
                        uint64_t length) {
  if (entry.type && entry.type->element) {
    supplied_.insert(*entry.type->element);
  }
  if (started_) {
    return check_type(entry, length);
  }
  const auto [place, is_new] = places_.try_emplace(&entry, start_up_.size());
  if (is_new) {
    start_up_.push_back({std::string(scope), &entry});
  }
  start_up_[place->second].spans.emplace(offset, offset + length);
  return {};
}

void Usage::note_use_in_place(const Entry& entry) {
  if (entry.source->version) {
    mapped_.try_emplace(entry.source.get(), &entry);
  }
}

Status Usage::end_start_up(std::span<const vm::ModulePtr> modules) {
  started_ = true;
  std::ranges::copy_if(modules, std::back_inserter(modules_),
                       [](const vm::ModulePtr& module) { return module->bytecode != nullptr; });
  places_.clear();
  for (const auto& [scope, entry, spans] : std::exchange(start_up_, {})) {
    Status status = check_read_to_end(*entry, spans);
    for (const auto& [start, end] : spans) {
      status = status.ok() ? check_type(*entry, end - start) : status;
    }
    if (!status.ok()) {
      return status.with_context(describe(entry->name, scope));
    }
  }
  return {};
}

Status Usage::check_mapped_files() const {
  for (const auto& [source, entry] : mapped_) {
    HALYARD_TRY(check_unchanged(*source, entry->name));
  }
  return {};
}

Status Usage::check_type(const Entry& entry, uint64_t length) {
  if (!entry.type || !entry.type->element) {
    return {};
  }
  if (!types_) {
    types_.emplace(modules_);
  }
  const auto wanted = types_->other_reading(*entry.type->element, length, supplied_);
  if (!wanted) {
    return {};
  }
  return runtime::invalid("it has {}, but the program computes with {}, so convert it; {}",
                          describe_size(entry), hal::type_name(*wanted, {}), way_out);
}

}  // namespace halyard::parameters
