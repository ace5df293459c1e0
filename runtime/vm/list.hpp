// !vm.list: a growable sequence of numbers or references.
#pragma once

#include <span>
#include <vector>

#include "halyard/status.hpp"
#include "vm/object.hpp"

namespace halyard::vm {

// What a list may hold, or what a reference is expected to be.
struct ElementType {
  enum class Kind : uint8_t { any, i8, i16, i32, i64, f32, f64, reference };

  Kind kind = Kind::any;
  const Type* object = nullptr;  // For references. Null allows every type.

  bool admits(const Object* held) const {
    return held == nullptr || object == nullptr || &held->type() == object;
  }
};

// One thread at a time may use a list.
class List final : public ObjectOf<List> {
 public:
  static constexpr std::string_view type_name = "vm.list";
  static constexpr int64_t max_size = int64_t{1} << 26;

  explicit List(ElementType element = {}) : element_(element) {}
  ~List() override;

  ElementType element() const { return element_; }
  // Elements of i8 and i16 appear as i32.
  std::span<const Value> values() const { return values_; }
  Result<Value> get(int64_t index) const;
  // Integers are converted to the width of the elements. A list cannot come to contain itself.
  Status set(int64_t index, Value value);
  Status append(Value value);
  // New elements are zero or null.
  Status resize(int64_t size);
  Status reserve(int64_t capacity);

 private:
  Status admit(Value& value);
  Status check_index(int64_t index) const;
  bool is_inside(const List& outer) const;

  ElementType element_;
  std::vector<Value> values_;
  // Until it has been an element, no other list can lead to this one.
  std::atomic<bool> was_nested_ = false;
};

}  // namespace halyard::vm
