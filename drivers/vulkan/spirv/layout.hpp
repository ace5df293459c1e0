// The sizes of a module's types, and what lies at each word of a push constant block.
#pragma once

#include "spirv/index.hpp"

namespace halyard::vulkan::spirv {

struct TypeLayout {
  // In bytes, by the type's offsets and strides. An array of unknown length counts as empty.
  uint64_t declared_size = 0;
  // In bytes with no padding, for shared memory, whose layout is the device's choice.
  uint64_t packed_size = 0;
  bool has_8_bit = false;  // whether it holds a number of that width
  bool has_16_bit = false;
};

class Layouts {
 public:
  // The index must outlive this.
  explicit Layouts(const Index& index);

  // All zeros for a type with no size, such as an image.
  TypeLayout of(uint32_t type) const;

  // The letters of hy_entry.constant_types for a block, or none for the id 0. It takes memory in
  // proportion to the block's size, so check that size first.
  std::string constant_types(uint32_t block) const;

 private:
  // A value of some type, at an offset in a block.
  struct Part {
    uint32_t type;
    uint64_t offset;
    uint32_t matrix_stride = 0;  // these two come from the struct member that holds a matrix
    bool row_major = false;
  };

  TypeLayout measure(const ParsedInstruction& type) const;
  TypeLayout measure_struct(const ParsedInstruction& type) const;
  Part member_of(const ParsedInstruction& type, uint32_t member) const;
  void add_parts_of(const Part& whole, std::vector<Part>& parts) const;

  const Index& index_;
  std::unordered_map<uint32_t, TypeLayout> layouts_;
};

}  // namespace halyard::vulkan::spirv
