// One random operation, run by local-task's library on each instruction set and by the reference.
#pragma once

#include <array>
#include <cstddef>
#include <initializer_list>
#include <memory>
#include <random>
#include <span>
#include <string>

#include "operations/library.hpp"

namespace halyard::testing {

using Extents = std::array<uint32_t, 4>;

// Bytes that end where an inaccessible page begins. All their bits start as 1, which is a NaN.
class GuardedBytes {
 public:
  explicit GuardedBytes(size_t length);
  GuardedBytes(const GuardedBytes&) = delete;
  GuardedBytes& operator=(const GuardedBytes&) = delete;
  ~GuardedBytes();

  std::span<std::byte> bytes() const { return bytes_; }

 private:
  std::span<std::byte> mapping_;
  std::span<std::byte> bytes_;
};

class Trial {
 public:
  Trial(uint32_t kind, uint32_t seed);

  uint32_t between(uint32_t lowest, uint32_t highest) {
    return lowest + random_() % (highest - lowest + 1);
  }
  bool one_in(uint32_t count) { return random_() % count == 0; }
  uint32_t one_of(std::initializer_list<uint32_t> choices) {
    return choices.begin()[random_() % choices.size()];
  }
  uint32_t any_float() { return one_of({HY_TYPE_F32, HY_TYPE_F32, HY_TYPE_F16, HY_TYPE_BF16}); }
  // Half of the time this layout, and otherwise any that has strides.
  uint32_t often(uint32_t layout) {
    return one_in(2)
               ? layout
               : one_of({HY_LAYOUT_DENSE, HY_LAYOUT_ROWS, HY_LAYOUT_COLUMNS, HY_LAYOUT_STRIDED});
  }

  // Adds an operand, with the result and the input first. Its values run from -size to size, and
  // its strides are as odd as the layout allows.
  void add(uint32_t role, const Extents& extents, uint32_t layout = HY_LAYOUT_ROWS,
           uint32_t type = HY_TYPE_F32, float size = 1);
  // Adds some of a bias, a residual, an activation and a gate. Call it after adding the result.
  void add_ending();
  void set(uint32_t role, const Extents& at, float value);
  // Puts a few infinities and NaNs in an operand.
  void spoil(uint32_t role);

  // Compares the results, to within `tolerance` times (1 + the expected value's size). Returns the
  // first difference in words, or an empty string. Nothing outside the result may change.
  std::string difference(float tolerance);

  hy_operation operation = {};
  hy_operation_call call = {};
  uint32_t workers;
  local_task::operations::Plan plan = {};  // of the last instruction set that ran

 private:
  hy_view random_view(uint32_t role, uint32_t layout);
  size_t index_of(uint32_t role, const Extents& at) const;
  void run(const local_task::operations::Library& library, void* const* bindings);

  std::minstd_rand random_;
  std::array<Extents, HY_OPERAND_COUNT> extents_ = {};
  std::array<std::unique_ptr<GuardedBytes>, HY_OPERAND_COUNT> memory_;
};

}  // namespace halyard::testing
