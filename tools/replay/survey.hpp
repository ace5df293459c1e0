// A first pass over a capture, so that nothing runs from one that is damaged.
#pragma once

#include "formats/capture/external_files.hpp"
#include "formats/capture/reader.hpp"
#include "halyard/status.hpp"

namespace halyard::tools::replay {

// The scopes that --scope names, with all those inside them.
class Selection {
 public:
  // NAME or NAME#N. By default everything is selected.
  static Result<Selection> parse(std::string_view text);

  // Each scope of the capture, once and in order.
  void note(const capture::ScopeBegin& scope);
  bool everything() const { return name_.empty(); }
  bool has(capture::Id scope) const;
  // The reader has just given the record. Objects belong to no scope.
  bool has(const capture::Record& record, const capture::Reader& reader) const;
  // Throws if it has matched no scope.
  void check_matched() const;

 private:
  std::string name_;
  uint64_t occurrence_ = 0;  // from 1, or 0 for all
  uint64_t matches_ = 0;
  std::vector<bool> selected_{false};
  std::vector<std::string> other_names_;  // a few, for the error
};

struct Survey {
  uint64_t devices = 0;
  uint64_t executables = 0;
  uint64_t last_position = 0;  // of a selected record
  std::vector<std::string> warnings;
};

// Throws at the first thing wrong with the capture, or with a file that it refers to.
Survey survey(capture::RecordFile& file, capture::ExternalFiles& external, Selection& selection);

// For a reader that has given its last record. Nothing if the capture is whole and all its work
// ended.
std::optional<std::string> describe_unfinished(const capture::Reader& reader);

}  // namespace halyard::tools::replay
