// Reads a capture's frames and verifies their checksums, without interpreting the records.
#pragma once

#include "formats/capture/frame.hpp"
#include "formats/capture/open_file.hpp"
#include "formats/capture/records.hpp"

namespace halyard::capture {

class RecordFile {
 public:
  // Throws unless the file is a capture of a version that this release reads. The file may still be
  // growing, and is read only up to its present length.
  explicit RecordFile(const std::string& path);

  uint32_t version() const { return version_; }
  uint64_t length() const { return length_; }

  // Gives nothing if the file ends before the record does.
  std::optional<Frame> frame_at(uint64_t position) const;
  void read_payload(uint64_t position, const Frame& frame, std::string& payload) const;

  // The frame of the Content record that holds the piece.
  Frame content_of(const Piece& piece) const;
  // The returned bytes are valid until the next call.
  std::string_view load(const Piece& piece);
  std::string load(const Blob& blob);

 private:
  OpenFile file_;
  uint64_t length_;
  uint32_t version_ = 0;
  std::optional<uint64_t> cached_position_;
  std::string cached_;
};

}  // namespace halyard::capture
