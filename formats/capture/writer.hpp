// Appends records to a capture, and stores repeated contents once.
#pragma once

#include "formats/capture/encoding.hpp"
#include "formats/capture/frame.hpp"
#include "formats/capture/open_file.hpp"
#include "formats/layer_output/layer_file.hpp"

namespace halyard::capture {

// Where recent contents lie. Its size is fixed, so that a long run takes no more memory.
class ContentIndex {
 public:
  // The position that the digest has, which becomes `position` if it has none.
  uint64_t find_or_add(Digest digest, uint64_t position);

 private:
  struct Entry {
    Digest digest;
    uint64_t position = 0;
  };
  using Set = std::array<Entry, 8>;  // the most recently used first

  std::vector<Set> sets_ = std::vector<Set>(4096);
};

// After an Error, the file holds a capture that was cut short, and the writer is of no more use.
class Writer {
 public:
  explicit Writer(const std::string& path);

  template <class T>
  void add(const T& record) {
    const size_t start = begin_record();
    FieldEncoder(pending_).fields(record);
    end_record(start, T::type.number, digest_of(payload(start)));
  }

  // At most max_piece_length bytes.
  Piece store_piece(std::string_view bytes);
  Blob store(std::string_view bytes);

  // Where the next record will lie.
  uint64_t position() const { return written_ + pending_.size(); }

  // What is flushed survives the death of the process.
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
  // Apart, so that a stream of small inputs does not push out the weights.
  ContentIndex small_contents_;
  ContentIndex large_contents_;
};

}  // namespace halyard::capture
