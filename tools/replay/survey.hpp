// Checks a whole capture before its replay, so that nothing runs from a damaged one.
#pragma once

#include "formats/capture/external_files.hpp"
#include "formats/capture/reader.hpp"
#include "halyard/status.hpp"

namespace halyard::tools::replay {

// The scopes that --scope names, with all those inside them.
class Selection {
 public:
  // Parses NAME or NAME#N. A default Selection has everything.
  static Result<Selection> parse(std::string_view text);

  // Call this for each scope of the capture, once and in order.
  void note(const capture::ScopeBegin& scope);
  bool everything() const { return name_.empty(); }
  bool has(capture::Id scope) const;
  // `record` must be the one that the reader has just given. Objects belong to no scope.
  bool has(const capture::Record& record, const capture::Reader& reader) const;
  // Throws if the selection has matched no scope.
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

// Call this after the reader's last record. It gives nothing if the capture is whole and all its
// work ended.
std::optional<std::string> describe_unfinished(const capture::Reader& reader);

}  // namespace halyard::tools::replay
