// Perfetto's trace format: protobuf packets, of which any concatenation is a valid file.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <variant>

namespace halyard::trace {

using Track = uint64_t;

struct Note {
  std::string_view key;
  std::variant<uint64_t, std::string_view> value;  // an empty text is left out
};

struct Details {
  std::initializer_list<Note> notes{};
  uint64_t arrow_out = 0;  // an id that the arrow's other end has too
  std::span<const uint64_t> arrows_in{};
};

// A growing byte buffer. Unlike std::string, it lets several bytes be written after one check for
// room.
struct Bytes {
  char* room_for(size_t count) {
    if (storage.size() - size < count) [[unlikely]] {
      storage.resize(2 * (size + count));
    }
    return storage.data() + size;
  }

  std::string storage;
  size_t size = 0;
};

// Times are nanoseconds of CLOCK_MONOTONIC, in any order. Texts must be valid UTF-8.
class Packets {
 public:
  // Whether these bytes are the start of a file that this layer wrote.
  static bool starts_a_trace(std::string_view bytes);

  void declare_clock(uint64_t now);
  void declare_process(Track track, uint32_t process, std::string_view name);
  void declare_thread(Track track, uint32_t process, uint32_t thread, std::string_view name);
  // Perfetto shows tracks with the same parent and name as one.
  void declare_track(Track track, Track parent, std::string_view name);
  void declare_byte_counter(Track track, Track parent, std::string_view name);
  void declare_counter(Track track, Track parent, std::string_view name);

  // The slices of one track must nest.
  void begin(Track track, uint64_t time, std::string_view name, const Details& details = {});
  void end(Track track, uint64_t time, const Details& details = {});
  void instant(Track track, uint64_t time, std::string_view name, const Details& details = {});
  void count(Track track, uint64_t time, uint64_t value);
  void measure(Track track, uint64_t time, double value);

  std::string_view bytes() const { return {bytes_.storage.data(), bytes_.size}; }
  void clear() { bytes_.size = 0; }

 private:
  void add_event(uint32_t type, Track track, uint64_t time, std::string_view name,
                 const Details& details);

  Bytes bytes_;
};

}  // namespace halyard::trace
