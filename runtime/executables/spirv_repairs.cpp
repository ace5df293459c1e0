#include "executables/spirv_repairs.hpp"

#include <algorithm>
#include <array>
#include <iterator>
#include <unordered_set>

#include "executables/spirv_packed_integers.hpp"

namespace halyard::runtime::executables::spirv {
namespace {

constexpr uint32_t first_word(Op op, size_t length) {
  return static_cast<uint32_t>(length) << 16U | static_cast<uint32_t>(op);
}

// For a target with no narrow storage, the compiler stores a narrow value with these two atomics.
// Unlike other atomics, they can be repeated with no effect on memory.
bool stores_part_of_word(const Instruction& each) {
  return each.op == Op::atomic_and || each.op == Op::atomic_or;
}

// Before version 1.4, an entry point lists only its inputs and outputs. For a target with a later
// version the compiler lists every variable, but writes 1.0 or 1.3 in the header.
bool lists_every_variable(const Module& module) {
  const auto ends_name = [](uint32_t word) { return word >> 24U == 0; };
  const auto is_other_variable = [&](uint32_t id) {
    return module.storage(id) != Storage::input && module.storage(id) != Storage::output;
  };
  return std::ranges::any_of(module.instructions(), [&](const Instruction& entry) {
    if (entry.op != Op::entry_point || entry.operands.size() < 3) {
      return false;
    }
    const auto name_end = std::find_if(entry.operands.begin() + 2, entry.operands.end(), ends_name);
    return name_end != entry.operands.end() &&
           std::any_of(name_end + 1, entry.operands.end(), is_other_variable);
  });
}

// For each axis of a workgroup, whether the invocations along that axis can act differently.
//
// The compiler sometimes sizes a workgroup along one axis and spreads the work along another, as it
// does for a convolution whose output has an odd width. All the invocations along the first axis
// then add to the same words, which gives the right sums only if they happen to run in lockstep.
std::array<bool, 3> axes_in_use(const Module& module) {
  constexpr std::array<bool, 3> all = {true, true, true};
  if (module.depends_on_subgroups()) {
    return all;
  }
  std::array<bool, 3> used{};
  // The values that can tell invocations apart, unless they are used only in the ways below.
  std::unordered_set<uint32_t> distinct;
  for (const Instruction& each : module.instructions()) {
    const std::optional<BuiltIn> built_in = module.built_in(each.result);
    if (built_in && built_in != BuiltIn::workgroup_id && built_in != BuiltIn::workgroup_count) {
      if (built_in != BuiltIn::local_invocation_id) {
        return all;
      }
      distinct.insert(each.result);
    } else if ((each.op == Op::load && distinct.contains(each[0])) || stores_part_of_word(each)) {
      distinct.insert(each.result);
    } else if (each.op == Op::composite_extract) {
      if (distinct.contains(each[0]) && each[1] < used.size()) {
        used[each[1]] = true;
      }
    } else if (is_atomic_update(each.op)) {
      return all;
    }
  }
  const auto uses_otherwise = [&](const Instruction& each) {
    return each.op != Op::load && each.op != Op::composite_extract &&
           std::ranges::any_of(value_operands(each),
                               [&](uint32_t id) { return distinct.contains(id); });
  };
  return std::ranges::any_of(module.instructions(), uses_otherwise) ? all : used;
}

// Adds to the memory operand of an instruction, which is the word at `position` if it is present.
// With the Vulkan memory model, a barrier orders only the accesses that are marked as not private.
// An access by address must also state its alignment, which the compiler omits for a matrix.
void mark_access(const Module& module, uint32_t pointer, size_t position,
                 std::vector<uint32_t>& words) {
  constexpr uint32_t aligned = 0x2, non_private = 0x20;
  if (module.storage(pointer) == Storage::workgroup && words.size() >= position) {
    words.resize(std::max(words.size(), position + 1));
    words[position] |= non_private;
  } else if (module.storage(pointer) == Storage::physical_buffer && words.size() == position) {
    const Instruction& element = module.pointee(pointer);
    const uint32_t bits = element.op == Op::type_vector ? module[element[0]][0] : element[0];
    words.insert(words.end(), {aligned, bits / 8});
  }
}

// Rewrites a module from the GLSL450 memory model to the Vulkan one, an instruction at a time.
class MemoryModelChange {
 public:
  MemoryModelChange(const Module& module, uint32_t& next_id) : module_(module), next_id_(next_id) {}

  static bool is_needed(const Module& module) {
    return module.has_capability(cooperative_matrix) && !module.has_capability(vulkan_model);
  }

  // Changes the words of the instruction, and returns those of one to put after it, if any.
  std::vector<uint32_t> apply(const Instruction& each, std::vector<uint32_t>& words) {
    constexpr uint32_t vulkan = 3;
    constexpr uint32_t acquire_release = 0x8, make_available = 0x2000, make_visible = 0x4000;
    switch (each.op) {
      case Op::capability:
        if (each[0] == cooperative_matrix) {
          return {first_word(Op::capability, 2), vulkan_model};
        }
        break;
      case Op::memory_model:
        words.back() = vulkan;
        break;
      case Op::constant:
        // Barriers name their semantics by a constant, which other instructions may share.
        if (orders_memory_.contains(each.result) && (each[0] & acquire_release) != 0) {
          replacements_[each.result] = next_id_;
          return {first_word(Op::constant, 4), each.type, next_id_++,
                  each[0] | make_available | make_visible};
        }
        break;
      case Op::control_barrier:
      case Op::memory_barrier:
        if (const auto found = replacements_.find(words.back()); found != replacements_.end()) {
          words.back() = found->second;
        }
        break;
      case Op::load:
        mark_access(module_, each[0], 4, words);
        break;
      case Op::store:
        mark_access(module_, each[0], 3, words);
        break;
      case Op::matrix_load:
        mark_access(module_, each[0], 6, words);
        break;
      case Op::matrix_store:
        mark_access(module_, each[0], 5, words);
        break;
      default:
        break;
    }
    return {};
  }

 private:
  static constexpr uint32_t vulkan_model = 5345, cooperative_matrix = 6022;  // capabilities

  static std::unordered_set<uint32_t> semantics_of_barriers(const Module& module) {
    std::unordered_set<uint32_t> ids;
    for (const Instruction& each : module.instructions()) {
      if (each.op == Op::control_barrier || each.op == Op::memory_barrier) {
        ids.insert(each.words.back());
      }
    }
    return ids;
  }

  const Module& module_;
  uint32_t& next_id_;
  std::unordered_set<uint32_t> orders_memory_ = semantics_of_barriers(module_);
  std::unordered_map<uint32_t, uint32_t> replacements_;
};

// Extends the sign of each field that the kernel unpacks from a word, an instruction at a time.
class SignRestoration {
 public:
  SignRestoration(const Module& module, uint32_t& next_id) : module_(module), next_id_(next_id) {}

  // Changes the words of the instruction, and returns those of any to put after it.
  std::vector<uint32_t> apply(const Instruction& each, std::vector<uint32_t>& words) {
    if (each.op == Op::type_int && each[0] == 32 && zero_ == 0) {
      zero_ = next_id_++;
      eight_ = next_id_++;
      sixteen_ = next_id_++;
      const uint32_t constant = first_word(Op::constant, 4);
      return {constant, each.result, zero_,    0,           constant, each.result,
              eight_,   8,           constant, each.result, sixteen_, 16};
    }
    const uint32_t bits = unpacked_bits(module_, each);
    if (bits == 0) {
      return {};
    }
    // The shift gets a new result, and the instruction after it takes over the old one.
    const uint32_t fields = words[2] = next_id_++;
    return {first_word(Op::extract_signed_bits, 6), each.type, each.result, fields, zero_,
            bits == 8 ? eight_ : sixteen_};
  }

 private:
  const Module& module_;
  uint32_t& next_id_;
  uint32_t zero_ = 0, eight_ = 0, sixteen_ = 0;  // the ids of these constants
};

// Gives relaxed ordering to the atomics that store part of a word, an instruction at a time. They
// stand for plain stores, which order nothing. Lavapipe 22.3 loses such stores in a loop if they
// acquire and release, as the compiler has them do.
class AtomicRelaxation {
 public:
  AtomicRelaxation(const Module& module, uint32_t& next_id)
      : is_needed_(std::ranges::any_of(module.instructions(), stores_part_of_word)),
        next_id_(next_id) {}

  // Changes the words of the instruction, and returns those of one to put after it, if any.
  std::vector<uint32_t> apply(const Instruction& each, std::vector<uint32_t>& words) {
    constexpr size_t semantics_word = 5;
    if (is_needed_ && each.op == Op::type_int && each[0] == 32 && relaxed_ == 0) {
      relaxed_ = next_id_++;
      return {first_word(Op::constant, 4), each.result, relaxed_, 0};
    }
    if (stores_part_of_word(each) && words.size() > semantics_word) {
      words[semantics_word] = relaxed_;
    }
    return {};
  }

 private:
  bool is_needed_;
  uint32_t& next_id_;
  uint32_t relaxed_ = 0;  // the id of the constant 0
};

}  // namespace

std::vector<uint32_t> repaired(const Module& module, bool restores_signs) {
  constexpr size_t version_word = 1, bound_word = 3;
  constexpr uint32_t version_1_4 = 0x10400;
  constexpr uint32_t signed_factors = 0x3, signed_sums = 0xc;
  const std::span<const uint32_t> original = module.words();
  if (!module.is_generated() || module.instructions().empty()) {
    return {original.begin(), original.end()};
  }
  std::vector<uint32_t> output(original.begin(), original.begin() + header_words);
  if (lists_every_variable(module)) {
    output[version_word] = std::max(output[version_word], version_1_4);
  }

  const std::array<bool, 3> used = axes_in_use(module);
  const bool changes_model = MemoryModelChange::is_needed(module);
  uint32_t next_id = output[bound_word];
  MemoryModelChange model(module, next_id);
  SignRestoration signs(module, next_id);
  AtomicRelaxation atomics(module, next_id);
  std::vector<uint32_t> words;
  size_t read = header_words;
  for (const Instruction& each : module.instructions()) {
    words.assign(each.words.begin(), each.words.end());
    read += words.size();
    if (each.op == Op::execution_mode && each[1] == local_size_mode && words.size() == 6) {
      for (size_t axis = 0; axis < used.size(); ++axis) {
        words[3 + axis] = used[axis] ? words[3 + axis] : 1;
      }
    }
    if (each.op == Op::matrix_multiply_add && each[3] == signed_factors) {
      words.back() |= signed_sums;  // without saturation, the bits of the sums are the same
    }
    // No instruction concerns both changes.
    auto added = changes_model ? model.apply(each, words) : std::vector<uint32_t>();
    if (restores_signs && added.empty()) {
      added = signs.apply(each, words);
    }
    std::ranges::copy(atomics.apply(each, words), std::back_inserter(added));
    words[0] = first_word(each.op, words.size());
    output.insert(output.end(), words.begin(), words.end());
    output.insert(output.end(), added.begin(), added.end());
  }
  output[bound_word] = next_id;
  // Words that could not be read stay, so that the driver refuses the module.
  const std::span<const uint32_t> unread = original.subspan(read);
  output.insert(output.end(), unread.begin(), unread.end());
  return output;
}

}  // namespace halyard::runtime::executables::spirv
