// Reads the instructions of a SPIR-V module. The words may be anything: whatever is malformed reads
// as absent, and is left for the driver to refuse.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

namespace halyard::runtime::executables::spirv {

// The opcodes that the runtime looks at, with the numbers of the SPIR-V specification.
enum class Op : uint16_t {
  none = 0,
  ext_inst = 12,
  memory_model = 14,
  entry_point = 15,
  execution_mode = 16,
  capability = 17,
  type_void = 19,
  type_bool = 20,
  type_int = 21,
  type_float = 22,
  type_vector = 23,
  type_runtime_array = 29,
  type_struct = 30,
  type_pointer = 32,
  type_function = 33,
  constant_true = 41,
  constant_false = 42,
  constant = 43,
  constant_composite = 44,
  function = 54,
  variable = 59,
  load = 61,
  store = 62,
  copy_memory_sized = 64,
  access_chain = 65,
  in_bounds_access_chain = 66,
  pointer_access_chain = 67,
  decorate = 71,
  vector_shuffle = 79,
  composite_extract = 81,
  composite_insert = 82,
  convert_signed_to_float = 111,
  convert_unsigned_to_float = 112,
  convert_unsigned = 113,
  convert_signed = 114,
  convert_pointer_to_unsigned = 117,
  convert_unsigned_to_pointer = 120,
  bitcast = 124,
  negate = 126,
  add = 128,
  subtract = 130,
  multiply = 132,
  unsigned_divide = 134,
  signed_divide = 135,
  unsigned_modulo = 137,
  signed_remainder = 138,
  signed_modulo = 139,
  logical_or = 166,
  logical_and = 167,
  logical_not = 168,
  select = 169,
  equal = 170,
  not_equal = 171,
  unsigned_greater = 172,
  signed_greater = 173,
  unsigned_greater_equal = 174,
  signed_greater_equal = 175,
  unsigned_less = 176,
  signed_less = 177,
  unsigned_less_equal = 178,
  signed_less_equal = 179,
  shift_right_logical = 194,
  shift_right_arithmetic = 195,
  shift_left = 196,
  bitwise_or = 197,
  bitwise_xor = 198,
  bitwise_and = 199,
  bitwise_not = 200,
  extract_signed_bits = 202,
  bit_count = 205,
  control_barrier = 224,
  memory_barrier = 225,
  atomic_load = 227,
  atomic_store = 228,
  atomic_and = 240,
  atomic_or = 241,
  atomic_xor = 242,
  phi = 245,
  loop_merge = 246,
  selection_merge = 247,
  label = 248,
  branch = 249,
  branch_conditional = 250,
  signed_dot = 4450,  // the integer dot products run from here to the next
  last_integer_dot = 4455,
  type_matrix = 4456,  // this and the next four are for cooperative matrices
  matrix_load = 4457,
  matrix_store = 4458,
  matrix_multiply_add = 4459,
  matrix_store_nv = 5360,
  atomic_float_min = 5614,
  atomic_float_max = 5615,
  atomic_float_add = 6035,
};

// The instructions of the set GLSL.std.450 that the runtime looks at.
enum class Extended : uint32_t {
  signed_abs = 5,
  unsigned_min = 38,
  signed_min = 39,
  unsigned_max = 41,
  signed_max = 42,
  unsigned_clamp = 44,
  signed_clamp = 45,
  find_unsigned_msb = 75,
};

enum class Storage : uint32_t {
  input = 1,
  output = 3,
  workgroup = 4,
  function = 7,
  push_constant = 9,
  physical_buffer = 5349,
};

enum class BuiltIn : uint32_t { workgroup_count = 24, workgroup_id = 26, local_invocation_id = 27 };

// How a kernel receives its buffers: in a descriptor set, or through a table of their addresses.
enum class Abi : uint8_t { descriptors, addresses };

// With Abi::addresses, this many words of push constants come before the dispatch's own. The first
// two words are the address of the table.
inline constexpr uint32_t root_words = 8;

inline constexpr size_t header_words = 5;
inline constexpr uint32_t local_size_mode = 17;

struct Instruction {
  Op op = Op::none;
  uint32_t type = 0;                     // of the result, or 0
  uint32_t result = 0;                   // the id of a value or a type, or 0
  std::span<const uint32_t> words{};     // the whole instruction
  std::span<const uint32_t> operands{};  // those after the result

  // An operand that is missing reads as 0, which is no id.
  uint32_t operator[](size_t index) const { return index < operands.size() ? operands[index] : 0; }
};

bool is_access_chain(Op op);
// Whether the instruction reads a word, changes it and writes it back in one step.
bool is_atomic_update(Op op);
// The operands that are the ids of values which the instruction computes with or stores. It leaves
// out the literal numbers among the operands of the instructions that the compiler generates.
std::span<const uint32_t> value_operands(const Instruction& instruction);

class Module {
 public:
  // The words must outlive the module.
  Module(std::span<const uint32_t> words, Abi abi);

  std::span<const uint32_t> words() const { return words_; }
  Abi abi() const { return abi_; }
  std::span<const Instruction> instructions() const { return instructions_; }
  size_t count(Op op) const;

  // The instruction that defines the id. Its opcode is Op::none if there is no such instruction.
  const Instruction& operator[](uint32_t id) const;
  // The value of an integer constant, if it is one and has 32 bits.
  std::optional<uint32_t> constant(uint32_t id) const;
  std::optional<BuiltIn> built_in(uint32_t variable) const;
  // The type that a pointer points to, and the storage class that it points into.
  const Instruction& pointee(uint32_t pointer) const;
  Storage storage(uint32_t pointer) const;

  // The binding that a pointer certainly points into.
  std::optional<uint32_t> binding(uint32_t pointer) const;
  // Whether a pointer certainly points into a variable that is no binding.
  bool is_local(uint32_t pointer) const;

  // Whether MLIR wrote the module, as it does for every kernel that IREE's compiler generates.
  // Programs can also hold shaders that were written by hand.
  bool is_generated() const;
  bool has_capability(uint32_t capability) const;
  // `kind` is Op::type_int or Op::type_float.
  bool has_type(Op kind, uint32_t bits) const;
  // Whether the number of invocations in a subgroup can change what the module computes.
  bool depends_on_subgroups() const;

 private:
  static constexpr uint32_t no_binding = UINT32_MAX;

  void trace_pointer(const Instruction& instruction);
  bool is_binding_table(uint32_t pointer) const;

  std::span<const uint32_t> words_;
  Abi abi_;
  std::vector<Instruction> instructions_;
  std::unordered_map<uint32_t, size_t> definitions_;  // indices into instructions_
  std::unordered_map<uint32_t, BuiltIn> built_ins_;
  std::unordered_map<uint32_t, uint32_t> bindings_;  // of each pointer that could be traced
};

}  // namespace halyard::runtime::executables::spirv
