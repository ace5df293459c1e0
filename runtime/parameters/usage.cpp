#include "parameters/usage.hpp"

#include <algorithm>

#include "support/text.hpp"

namespace halyard::parameters {
namespace {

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
  return invalid(
      "it has {}, but the program reads {}, so give it the type and shape that the program was "
      "compiled for; if that is intended, give it with --unchecked_parameters or "
      "Parameters.unchecked()",
      describe_size(entry), counted(covered, "byte"));
}

}  // namespace

void Usage::note_read(std::string_view scope, const Entry& entry, uint64_t offset,
                      uint64_t length) {
  if (started_) {
    return;
  }
  const auto [place, is_new] = places_.try_emplace(&entry, start_up_.size());
  if (is_new) {
    start_up_.push_back({std::string(scope), &entry});
  }
  start_up_[place->second].spans.emplace(offset, offset + length);
}

void Usage::note_use_in_place(const Entry& entry) {
  if (!entry.source->version) {
    return;
  }
  const std::lock_guard lock(mutex_);
  (started_ ? mapped_since_ : mapped_at_start_up_).try_emplace(entry.source.get(), &entry);
  has_mapped_since_ = started_;
}

Status Usage::end_start_up() {
  started_ = true;
  places_.clear();
  for (const auto& [scope, entry, spans] : std::exchange(start_up_, {})) {
    if (const Status status = check_read_to_end(*entry, spans); !status.ok()) {
      return status.with_context(describe(entry->name, scope));
    }
  }
  return {};
}

Status Usage::check_mapped_files() const {
  const auto check = [](const MappedFiles& files) -> Status {
    for (const auto& [source, entry] : files) {
      HALYARD_TRY(check_unchanged(*source, entry->name));
    }
    return {};
  };
  HALYARD_TRY(check(mapped_at_start_up_));
  if (!has_mapped_since_) {
    return {};
  }
  const std::lock_guard lock(mutex_);
  return check(mapped_since_);
}

}  // namespace halyard::parameters
