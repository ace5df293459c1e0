// Reads a FlatBuffer that may be damaged, by field number and with no schema. Fields count from 0
// in the order of their declaration, and a union takes two: its type, then its table.
//
// Every access is checked. One that fails gives the value of an absent field and marks the buffer
// as damaged, so a reader needs to ask only before it acts on what it has read.
#pragma once

#include <flatbuffers/flatbuffers.h>

#include <cstring>
#include <span>
#include <string_view>
#include <vector>

namespace halyard::runtime {

class FlatTable;

// For one thread at a time. Its tables refer to it, and their strings and vectors to the bytes.
class FlatBuffer {
 public:
  // The bytes start after any size prefix, at an address that is a multiple of 4.
  explicit FlatBuffer(std::span<const std::byte> bytes)
      : start_(reinterpret_cast<const uint8_t*>(bytes.data())),
        size_(is_readable(bytes) ? bytes.size() : 0),
        verifier_(start_, size_) {}
  FlatBuffer(const FlatBuffer&) = delete;
  FlatBuffer& operator=(const FlatBuffer&) = delete;

  FlatTable root();
  bool damaged() const { return damaged_; }

 private:
  friend class FlatTable;

  static bool is_readable(std::span<const std::byte> bytes) {
    return bytes.size() >= sizeof(flatbuffers::uoffset_t) + flatbuffers::kFileIdentifierLength &&
           bytes.size() < FLATBUFFERS_MAX_BUFFER_SIZE &&
           reinterpret_cast<uintptr_t>(bytes.data()) % alignof(flatbuffers::uoffset_t) == 0;
  }

  bool require(bool sound) {
    damaged_ |= !sound;
    return sound;
  }

  // Where the offset that is stored at `place` leads. Null stands for what is absent.
  const uint8_t* follow(const uint8_t* place) {
    const uint32_t offset = place ? verifier_.VerifyOffset(place - start_) : 0;
    return place && require(offset != 0) ? place + offset : nullptr;
  }

  std::string_view string_at(const uint8_t* place) {
    const auto* text = reinterpret_cast<const flatbuffers::String*>(follow(place));
    return text && require(verifier_.VerifyString(text)) ? text->string_view() : "";
  }

  const uint8_t* start_;
  size_t size_;
  flatbuffers::Verifier verifier_;
  bool damaged_ = false;
};

// An absent table is false, and all its fields are absent.
class FlatTable {
 public:
  FlatTable() = default;
  explicit operator bool() const { return table_ != nullptr; }

  bool has(uint16_t field) const { return address_of(field, 1) != nullptr; }

  // A number, an enumeration or a struct. Read a bool as uint8_t.
  template <class T>
  T scalar(uint16_t field, T fallback = {}) const {
    static_assert(std::is_trivially_copyable_v<T> && !std::is_same_v<T, bool>);
    if (const uint8_t* place = address_of(field, sizeof(T))) {
      std::memcpy(&fallback, place, sizeof(T));
    }
    return fallback;
  }

  // A zero byte follows it.
  std::string_view string(uint16_t field) const {
    return table_ ? buffer_->string_at(offset_of(field)) : "";
  }

  FlatTable table(uint16_t field) const {
    return table_ ? FlatTable(*buffer_, offset_of(field)) : FlatTable();
  }

  // A union's type, which is 0 for none, and its table. `field` is the first of its two numbers.
  std::pair<uint8_t, FlatTable> choice(uint16_t field) const {
    const auto type = scalar<uint8_t>(field);
    return {type, type == 0 ? FlatTable() : table(field + 1)};
  }

  // Of numbers or structs, in place. Elements that are misaligned in memory count as damage.
  template <class T>
  std::span<const T> vector(uint16_t field) const {
    static_assert(std::is_trivially_copyable_v<T> && !std::is_same_v<T, bool>);
    const uint8_t* start = table_ ? buffer_->follow(offset_of(field)) : nullptr;
    if (!start || !buffer_->require(buffer_->verifier_.VerifyVectorOrString(start, sizeof(T)))) {
      return {};
    }
    const auto count = flatbuffers::ReadScalar<flatbuffers::uoffset_t>(start);
    const uint8_t* elements = start + sizeof(count);
    if (count == 0 || !buffer_->require(reinterpret_cast<uintptr_t>(elements) % alignof(T) == 0)) {
      return {};
    }
    return {reinterpret_cast<const T*>(elements), count};
  }

  std::vector<FlatTable> tables(uint16_t field) const {
    if (!table_) {
      return {};
    }
    std::vector<FlatTable> all;
    for (const flatbuffers::uoffset_t& offset : vector<flatbuffers::uoffset_t>(field)) {
      all.push_back({*buffer_, reinterpret_cast<const uint8_t*>(&offset)});
    }
    return all;
  }

 private:
  friend class FlatBuffer;

  // The table that the offset at `place` leads to.
  FlatTable(FlatBuffer& buffer, const uint8_t* place) : buffer_(&buffer) {
    const uint8_t* start = buffer.follow(place);
    if (start && buffer.require(buffer.verifier_.VerifyTableStart(start))) {
      buffer.verifier_.EndTable();
      table_ = reinterpret_cast<const flatbuffers::Table*>(start);
    }
  }

  const uint8_t* address_of(uint16_t field, size_t size) const {
    const uint8_t* place =
        table_ ? table_->GetAddressOf(flatbuffers::FieldIndexToOffset(field)) : nullptr;
    return place && buffer_->require(buffer_->verifier_.VerifyFromPointer(place, size)) ? place
                                                                                        : nullptr;
  }

  const uint8_t* offset_of(uint16_t field) const {
    return address_of(field, sizeof(flatbuffers::uoffset_t));
  }

  FlatBuffer* buffer_ = nullptr;
  const flatbuffers::Table* table_ = nullptr;
};

inline FlatTable FlatBuffer::root() {
  return require(size_ > 0) ? FlatTable(*this, start_) : FlatTable();
}

}  // namespace halyard::runtime
