// Encodes the fields of records as bytes. A number is LEB128. Text, lists and nested structures
// start with their length, so a reader can skip fields that it does not know. Missing fields are
// zero.
#pragma once

#include <limits>

#include "formats/capture/error.hpp"
#include "formats/capture/records.hpp"

namespace halyard::capture {

// The most elements in all the lists of one record or command list, however they nest. A limit on
// bytes would not be enough, because an element of one byte can take a hundred in memory.
inline constexpr uint64_t max_elements = uint64_t{1} << 22;
inline constexpr uint64_t max_command_list_length = uint64_t{256} << 20;

template <class T>
concept Structure = requires(T value) { T::fields(value, [](const char*, auto&) {}); };

class FieldEncoder {
 public:
  explicit FieldEncoder(std::string& output) : output_(output) {}

  template <Structure T>
  void fields(const T& value) {
    T::fields(value, [this](const char*, const auto& field) { this->put(field); });
  }

 private:
  void put(uint64_t number) {
    for (; number >= 0x80; number >>= 7) {
      output_ += static_cast<char>(number | 0x80);
    }
    output_ += static_cast<char>(number);
  }

  template <class Enum>
    requires std::is_enum_v<Enum>
  void put(Enum value) {
    put(static_cast<uint64_t>(value));
  }

  void put(const std::string& text) {
    put(text.size());
    output_ += text;
  }

  template <class T>
  void put(const std::vector<T>& list) {
    elements_ += list.size();
    if (elements_ > max_elements) {
      fail("a record or a list of commands has more than the limit of {} elements", max_elements);
    }
    put(list.size());
    for (const T& element : list) {
      put(element);
    }
  }

  template <Structure T>
  void put(const T& value) {
    std::string nested;
    FieldEncoder inner(nested);
    inner.elements_ = elements_;
    inner.fields(value);
    elements_ = inner.elements_;
    put(nested);
  }

  std::string& output_;
  uint64_t elements_ = 0;
};

class FieldDecoder {
 public:
  explicit FieldDecoder(std::string_view input) : input_(input) {}

  template <Structure T>
  T fields() {
    T value;
    T::fields(value, [this](const char* name, auto& field) {
      if (!input_.empty()) {
        name_ = name;
        this->take(field);
      }
    });
    return value;
  }

 private:
  uint64_t number() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && !input_.empty(); shift += 7) {
      const uint64_t byte = static_cast<unsigned char>(input_.front());
      input_.remove_prefix(1);
      value |= (byte & 0x7f) << shift;
      if (byte < (shift == 63 ? 2 : 0x80)) {
        return value;
      }
    }
    fail<Damage>("its field '{}' is no whole number of 64 bits", name_);
  }

  // Reads a count of items that take at least one byte each.
  size_t count() {
    const uint64_t claimed = number();
    if (claimed > input_.size()) {
      fail<Damage>("its field '{}' runs past its end", name_);
    }
    return claimed;
  }

  std::string_view bytes() {
    const size_t length = count();
    const std::string_view taken = input_.substr(0, length);
    input_.remove_prefix(length);
    return taken;
  }

  template <std::unsigned_integral T>
  void take(T& target) {
    const uint64_t value = number();
    if (value > uint64_t{std::numeric_limits<T>::max()}) {
      fail<Damage>("its field '{}' cannot be {}", name_, value);
    }
    target = static_cast<T>(value);
  }

  template <class Enum>
    requires std::is_enum_v<Enum>
  void take(Enum& target) {
    const uint64_t value = number();
    if (value >= names_of(target).size()) {
      fail<TooNew>("its field '{}' has the unknown value {}", name_, value);
    }
    target = static_cast<Enum>(value);
  }

  void take(std::string& text) { text = bytes(); }

  template <class T>
  void take(std::vector<T>& list) {
    const size_t length = count();
    elements_ += length;
    if (elements_ > max_elements) {
      fail<Damage>("its field '{}' takes it past the limit of {} elements", name_, max_elements);
    }
    for (size_t left = length; left > 0; --left) {
      take(list.emplace_back());
    }
  }

  template <Structure T>
  void take(T& value) {
    FieldDecoder inner(bytes());
    inner.elements_ = elements_;
    value = inner.fields<T>();
    elements_ = inner.elements_;
  }

  std::string_view input_;
  const char* name_ = "";
  uint64_t elements_ = 0;
};

}  // namespace halyard::capture
