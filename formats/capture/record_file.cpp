#include "formats/capture/record_file.hpp"

#include <sys/file.h>

#include <cstring>

namespace halyard::capture {

RecordFile::RecordFile(const std::string& path)
    : file_(path, O_RDONLY), length_(file_.regular_length()) {
  // The lock keeps a recorder from replacing the file. If a recorder holds it already, reading is
  // still safe.
  ::flock(file_.fd(), LOCK_SH | LOCK_NB);
  std::string start(std::min(length_, first_record_position), '\0');
  file_.read(0, start);
  if (start.empty()) {
    fail("it is empty");
  }
  if (!magic.starts_with(std::string_view(start).substr(0, magic.size()))) {
    fail("it is not a Halyard capture");
  }
  if (start.size() < first_record_position) {
    fail("it was cut short inside its header, and holds no record");
  }
  std::memcpy(&version_, &start[magic.size()], sizeof(version_));
  if (version_ == 0) {
    fail("it is damaged: there is no format version 0");
  }
  if (version_ > format_version) {
    fail(
        "it has format version {}, but this Halyard reads up to {}, so it needs a newer one, "
        "or its header is damaged",
        version_, format_version);
  }
}

std::optional<Frame> RecordFile::frame_at(uint64_t position) const {
  if (position > length_ || length_ - position < Frame::size) {
    return std::nullopt;
  }
  Frame::Bytes bytes;
  file_.read(position, bytes);
  const std::optional<Frame> frame = Frame::open(bytes, position);
  if (!frame) {
    fail<Damage>("a header does not match its checksum");
  }
  if (frame->length > max_payload_length) {
    fail<Damage>("it has {} bytes, but the limit is {}", frame->length, max_payload_length);
  }
  return frame->length > length_ - position - Frame::size ? std::nullopt : frame;
}

void RecordFile::read_payload(uint64_t position, const Frame& frame, std::string& payload) const {
  payload.resize(frame.length);
  file_.read(position + Frame::size, payload);
  if (digest_of(payload).low != frame.checksum) {
    fail<Damage>("its bytes do not match their checksum");
  }
}

Frame RecordFile::content_of(const Piece& piece) const {
  const std::optional<Frame> frame = piece.file == 0 ? frame_at(piece.content) : std::nullopt;
  if (!frame || frame->type != Content::type.number || frame->length > max_piece_length ||
      piece.offset > frame->length || piece.length > frame->length - piece.offset) {
    fail<Damage>("it refers to contents that are not at byte {}", piece.content);
  }
  return *frame;
}

std::string_view RecordFile::load(const Piece& piece) {
  const Frame frame = content_of(piece);
  if (cached_position_ != piece.content) {
    cached_position_.reset();
    read_payload(piece.content, frame, cached_);
    cached_position_ = piece.content;
  }
  return std::string_view(cached_).substr(piece.offset, piece.length);
}

std::string RecordFile::load(const Blob& blob) {
  std::string bytes;
  for (const Piece& piece : blob) {
    bytes += load(piece);
  }
  return bytes;
}

}  // namespace halyard::capture
