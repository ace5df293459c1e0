// Reads the files that a capture refers to, and notices if they have changed.
#pragma once

#include <optional>

#include "formats/capture/open_file.hpp"
#include "formats/capture/records.hpp"

namespace halyard::capture {

// Says where a file or a folder has moved to since the capture was made.
struct Relocation {
  std::string from;
  std::string to;
};

class ExternalFiles {
 public:
  explicit ExternalFiles(std::vector<Relocation> relocations)
      : relocations_(std::move(relocations)) {}

  // Checks the piece as `load` does, but reads only what its digest needs.
  void check(const File& file, const Piece& piece);
  // The returned bytes are valid until the next call.
  std::string_view load(const File& file, const Piece& piece);

 private:
  std::string path_of(const File& file) const;
  void open(const File& file);

  std::vector<Relocation> relocations_;
  Id open_id_ = 0;
  std::optional<OpenFile> open_;
  std::string bytes_;
};

}  // namespace halyard::capture
