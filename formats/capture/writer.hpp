// Appends records to a capture, and stores repeated contents once.
#pragma once

#include "formats/capture/encoding.hpp"
#include "formats/capture/frame.hpp"
#include "formats/capture/open_file.hpp"
#include "formats/layer_output/layer_file.hpp"

namespace halyard::capture {

// Remembers the positions of recent contents. Its size is fixed, so a long run takes no more
// memory.
class ContentIndex {
 public:
  // Gives the digest's known position. If it has none, this remembers `position` and gives that.
  uint64_t find_or_add(Digest digest, uint64_t position);

 private:
  struct Entry {
    Digest digest;
    uint64_t position = 0;
  };
  using Set = std::array<Entry, 8>;  // the most recently used first

  std::vector<Set> sets_ = std::vector<Set>(4096);
};

// After an Error, the file holds a truncated capture, and the writer must not be used again.
class Writer {
 public:
  explicit Writer(const std::string& path);

  template <class T>
  void add(const T& record) {
    const size_t start = begin_record();
    FieldEncoder(pending_).fields(record);
    end_record(start, T::type.number, digest_of(payload(start)));
  }

  // `bytes` may be at most max_piece_length long.
  Piece store_piece(std::string_view bytes);
  Blob store(std::string_view bytes);

  // The position that the next record will have.
  uint64_t position() const { return written_ + pending_.size(); }

  // Flushed records survive even if the process is killed.
  void flush();
  // Adds the End record.
  void finish();
  formats::LayerFile& file() { return file_; }

 private:
  size_t begin_record();
  std::string_view payload(size_t start) const;
  void end_record(size_t start, uint16_t type, Digest digest);

  formats::LayerFile file_;
  uint64_t size_limit_ = UINT64_MAX;
  uint64_t written_ = 0;
  std::string pending_;
  // The indices are separate, so that a stream of small inputs does not evict the weights.
  ContentIndex small_contents_;
  ContentIndex large_contents_;
};

}  // namespace halyard::capture
