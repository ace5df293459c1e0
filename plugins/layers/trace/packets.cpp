#include "trace/packets.hpp"

#include <algorithm>
#include <bit>

namespace halyard::trace {
namespace {

// The numbers of the fields and values that are used, by message, from perfetto_trace.proto.
// clang-format off
namespace file { enum { packet = 1 }; }
namespace packet { enum { clock_snapshot = 6, timestamp = 8, sequence = 10, event = 11, clock = 58, track = 60 }; }
namespace snapshot { enum { clock = 1, primary_clock = 2 }; }
namespace reading { enum { id = 1, timestamp = 2 }; }
namespace descriptor { enum { uuid = 1, name = 2, process = 3, thread = 4, parent = 5, counter = 8 }; }
namespace owner { enum { pid = 1, tid = 2, thread_name = 5, process_name = 6 }; }
namespace counter { enum { unit = 3 }; }
namespace event { enum { annotation = 4, type = 9, track = 11, name = 23, value = 30, real_value = 44, flow = 47, last_flow = 48 }; }
namespace annotation { enum { number = 3, text = 6, name = 10 }; }
namespace event_type { enum { begin = 1, end = 2, instant = 3, count = 4 }; }
// clang-format on
constexpr uint64_t monotonic_clock = 3;
constexpr uint64_t unit_of_bytes = 3;

// Appends a protobuf message. The destructor fills in the message's length.
class Message {
 public:
  Message(Bytes& bytes, uint32_t field) : bytes_(bytes) {
    end_at(start(field, delimited, length_size) + length_size);
    start_ = bytes_.size;
  }
  Message(const Message&) = delete;
  Message& operator=(const Message&) = delete;

  // A varint may be padded, so the length fills its reserved bytes and nothing has to move.
  ~Message() {
    const size_t length = bytes_.size - start_;
    char* place = &bytes_.storage[start_ - length_size];
    for (size_t i = 0; i < length_size; ++i) {
      const size_t more = i + 1 < length_size ? 0x80 : 0;
      place[i] = static_cast<char>((length >> (7 * i) & 0x7F) | more);
    }
  }

  Message open(uint32_t field) { return {bytes_, field}; }

  Message& number(uint32_t field, uint64_t value) {
    return end_at(put_varint(start(field, varint, longest_varint), value));
  }

  Message& fixed(uint32_t field, uint64_t value) {
    char* place = start(field, eight_bytes, sizeof(value));
    for (int shift = 0; shift < 64; shift += 8) {
      *place++ = static_cast<char>(value >> shift);
    }
    return end_at(place);
  }

  Message& text(uint32_t field, std::string_view value) {
    char* place = put_varint(start(field, delimited, longest_varint + value.size()), value.size());
    return end_at(std::ranges::copy(value, place).out);
  }

 private:
  enum WireType : uint32_t { varint = 0, eight_bytes = 1, delimited = 2 };
  static constexpr size_t length_size = 4;
  static constexpr size_t longest_varint = 10;

  static char* put_varint(char* place, uint64_t value) {
    for (; value >= 0x80; value >>= 7) {
      *place++ = static_cast<char>(value | 0x80);
    }
    *place = static_cast<char>(value);
    return place + 1;
  }

  // Writes a field's tag, and returns the place for a value of at most `size` bytes.
  char* start(uint32_t field, WireType type, size_t size) {
    return put_varint(bytes_.room_for(longest_varint + size), field << 3 | type);
  }

  Message& end_at(const char* end) {
    bytes_.size = end - bytes_.storage.data();
    return *this;
  }

  Bytes& bytes_;
  size_t start_;
};

// No packet relies on another's state, so one sequence serves all threads.
struct Packet : Message {
  explicit Packet(Bytes& bytes) : Message(bytes, file::packet) { number(packet::sequence, 1); }
  Packet(Bytes& bytes, uint64_t time) : Packet(bytes) {
    number(packet::timestamp, time).number(packet::clock, monotonic_clock);
  }
};

}  // namespace

// A trace starts with a packet's tag, four bytes of length, the sequence field, and the tag of the
// clock snapshot.
bool Packets::starts_a_trace(std::string_view bytes) {
  return bytes.size() >= 8 && bytes[0] == '\x0a' && bytes.substr(5, 3) == "\x50\x01\x32";
}

void Packets::declare_clock(uint64_t now) {
  Packet(bytes_)
      .open(packet::clock_snapshot)
      .number(snapshot::primary_clock, monotonic_clock)
      .open(snapshot::clock)
      .number(reading::id, monotonic_clock)
      .number(reading::timestamp, now);
}

void Packets::declare_process(Track track, uint32_t process, std::string_view name) {
  Packet(bytes_)
      .open(packet::track)
      .number(descriptor::uuid, track)
      .open(descriptor::process)
      .number(owner::pid, process)
      .text(owner::process_name, name);
}

void Packets::declare_thread(Track track, uint32_t process, uint32_t thread,
                             std::string_view name) {
  Packet(bytes_)
      .open(packet::track)
      .number(descriptor::uuid, track)
      .open(descriptor::thread)
      .number(owner::pid, process)
      .number(owner::tid, thread)
      .text(owner::thread_name, name);
}

void Packets::declare_track(Track track, Track parent, std::string_view name) {
  Packet(bytes_)
      .open(packet::track)
      .number(descriptor::uuid, track)
      .number(descriptor::parent, parent)
      .text(descriptor::name, name);
}

void Packets::declare_byte_counter(Track track, Track parent, std::string_view name) {
  Packet(bytes_)
      .open(packet::track)
      .number(descriptor::uuid, track)
      .number(descriptor::parent, parent)
      .text(descriptor::name, name)
      .open(descriptor::counter)
      .number(counter::unit, unit_of_bytes);
}

void Packets::declare_counter(Track track, Track parent, std::string_view name) {
  Packet(bytes_)
      .open(packet::track)
      .number(descriptor::uuid, track)
      .number(descriptor::parent, parent)
      .text(descriptor::name, name)
      .open(descriptor::counter);
}

void Packets::measure(Track track, uint64_t time, double value) {
  Packet(bytes_, time)
      .open(packet::event)
      .number(event::type, event_type::count)
      .number(event::track, track)
      .fixed(event::real_value, std::bit_cast<uint64_t>(value));
}

void Packets::begin(Track track, uint64_t time, std::string_view name, const Details& details) {
  add_event(event_type::begin, track, time, name, details);
}

void Packets::end(Track track, uint64_t time, const Details& details) {
  add_event(event_type::end, track, time, {}, details);
}

void Packets::instant(Track track, uint64_t time, std::string_view name, const Details& details) {
  add_event(event_type::instant, track, time, name, details);
}

[[gnu::flatten]] void Packets::count(Track track, uint64_t time, uint64_t value) {
  Packet(bytes_, time)
      .open(packet::event)
      .number(event::type, event_type::count)
      .number(event::track, track)
      .number(event::value, value);
}

[[gnu::flatten]] void Packets::add_event(uint32_t type, Track track, uint64_t time,
                                         std::string_view name, const Details& details) {
  Packet outer(bytes_, time);
  Message fields = outer.open(packet::event);
  fields.number(event::type, type).number(event::track, track);
  if (!name.empty()) {
    fields.text(event::name, name);
  }
  for (const auto& [key, value] : details.notes) {
    if (const uint64_t* number = std::get_if<uint64_t>(&value)) {
      fields.open(event::annotation)
          .text(annotation::name, key)
          .number(annotation::number, *number);
    } else if (const std::string_view text = std::get<std::string_view>(value); !text.empty()) {
      fields.open(event::annotation).text(annotation::name, key).text(annotation::text, text);
    }
  }
  if (details.arrow_out != 0) {
    fields.fixed(event::flow, details.arrow_out);
  }
  for (const uint64_t arrow : details.arrows_in) {
    fields.fixed(event::last_flow, arrow);
  }
}

}  // namespace halyard::trace
