// Turns the host's access to one buffer into Write and Read records.
//
// The host uses mapped and imported memory without causing any event. Each such region is a Window,
// and has a shadow: a copy of the bytes that a replay will have there. Where the window differs
// from its shadow before an operation starts, the host has written. Whatever the window holds after
// an operation ends is recorded as read, because the host may read it.
#pragma once

#include "coverage.hpp"
#include "file_keeper.hpp"

namespace halyard::record {

struct Window {
  Span span;
  const char* host = nullptr;  // the span's first byte
  bool readable = true;
  bool writable = true;
  bool coherent = true;  // otherwise bytes cross only at a flush or an invalidation
  std::vector<char> shadow;
  Coverage shadowed;

  std::string_view bytes(Span part) const {
    return {host + (part.begin - span.begin), part.length()};
  }
  char* shadow_at(uint64_t offset) { return &shadow[offset - span.begin]; }
};

// The scope and the operation that a record is attributed to.
struct Cause {
  capture::Id scope = 0;
  capture::Id operation = 0;
};

class TrackedBuffer {
 public:
  // The key of a window on imported memory. Any other window's key is the id of its mapping.
  static constexpr uint64_t imported = 0;

  TrackedBuffer(capture::Writer& writer, const capture::Buffer& record, bool coherent)
      : writer_(writer), record_(record), coherent_(coherent) {}

  bool constant() const { return record_.constant; }
  bool coherent() const { return coherent_; }

  // These report the host's accesses.
  void open_window(uint64_t key, Window window, Cause cause);
  void flush_window(uint64_t key, Cause cause);
  void invalidate_window(uint64_t key, Cause cause);
  void close_window(uint64_t key, Cause cause);
  void host_wrote(uint64_t offset, std::string_view bytes, Cause cause, Origin origin = {});
  void host_read(uint64_t offset, std::string_view bytes, Cause cause);

  // These report the device's accesses. The bytes are unknown between begin_writing and
  // end_writing.
  void prepare_for_use(Span span, Cause cause);
  void begin_writing(Span span, Cause cause);
  void end_writing(Span span, bool succeeded, bool by_host);
  void freed();

  // The bytes that a replay can be expected to reproduce. Timestamps and unwritten memory are not
  // among them.
  Coverage& defined() { return defined_; }

 private:
  void collect_writes(Window& window, Span span, Cause cause);
  void record_reads(uint64_t offset, std::string_view bytes, Cause cause);
  void remember(uint64_t offset, std::string_view bytes);

  capture::Writer& writer_;
  capture::Buffer record_;
  bool coherent_;
  bool freed_ = false;
  std::map<uint64_t, Window> windows_;
  Coverage defined_;
  Coverage being_written_;
  Cause last_writer_;
};

}  // namespace halyard::record
