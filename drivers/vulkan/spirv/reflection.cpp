#include "spirv/reflection.hpp"

#include <algorithm>

#include "error.hpp"

namespace halyard::vulkan::spirv {
namespace {

bool is_array(const Instruction& type) {
  return type.opcode() == Op::TypeArray || type.opcode() == Op::TypeRuntimeArray;
}

bool is_buffer(const Instruction& variable) {
  return variable[3] == storage::StorageBuffer || variable[3] == storage::Uniform;
}

bool is_subgroup_operation(Op opcode) {
  return (opcode >= Op::GroupNonUniformElect && opcode <= Op::GroupNonUniformQuadSwap) ||
         (opcode >= Op::SubgroupAllKHR && opcode <= Op::SubgroupReadInvocationKHR) ||
         opcode == Op::SubgroupBallotKHR || opcode == Op::SubgroupFirstInvocationKHR ||
         opcode == Op::GroupNonUniformQuadAllKHR || opcode == Op::GroupNonUniformQuadAnyKHR;
}

bool is_subgroup_builtin(uint32_t kind) {
  return kind == builtin::SubgroupSize || kind == builtin::NumSubgroups ||
         kind == builtin::SubgroupId || kind == builtin::SubgroupLocalInvocationId ||
         (kind >= builtin::SubgroupEqMask && kind <= builtin::SubgroupLtMask);
}

class Reflector {
 public:
  Reflector(const Index& index, const Layouts& layouts, bool from_hlsl)
      : index_(index), layouts_(layouts), from_hlsl_(from_hlsl) {
    for (const ParsedInstruction& instruction : index.instructions()) {
      const Op opcode = instruction.opcode();
      if (opcode == Op::EntryPoint) {
        entry_points_.push_back(&instruction);
      } else if (opcode == Op::Variable) {
        variables_.push_back(&instruction);
      } else if ((opcode == Op::ExecutionMode && instruction[2] == mode::LocalSize) ||
                 (opcode == Op::ExecutionModeId && instruction[2] == mode::LocalSizeId)) {
        local_sizes_[instruction[1]] = &instruction;
      } else if (opcode == Op::Decorate && instruction[2] == decoration::BuiltIn &&
                 instruction[3] == builtin::WorkgroupSize) {
        size_constant_ = instruction[1];
      }
    }
    number_descriptors();
  }

  ModuleInterface describe_module() const {
    ModuleInterface module{.descriptors = descriptors_};
    for (const ParsedInstruction* entry_point : entry_points_) {
      if ((*entry_point)[1] == model::GLCompute) {
        module.entries.push_back(describe_entry(*entry_point));
      }
    }
    if (module.entries.empty()) {
      throw Error(HY_INVALID_ARGUMENT, "the SPIR-V has no compute entry point");
    }
    std::ranges::sort(module.entries, {}, &EntryInterface::name);
    return module;
  }

 private:
  // The buffers of one entry point that are at one place.
  struct SharedPlace {
    Binding binding;
    uint32_t first_variable;
  };

  Place place_of(uint32_t variable) const {
    return {index_.decoration(variable, decoration::DescriptorSet).value_or(0),
            index_.decoration(variable, decoration::Binding).value_or(0)};
  }

  void number_descriptors() {
    std::map<Place, std::vector<uint32_t>> variables_at;
    for (const ParsedInstruction* variable : variables_) {
      if (is_buffer(*variable) || (*variable)[3] == storage::UniformConstant) {
        variables_at[place_of(variable->result)].push_back(variable->result);
      }
    }
    uint32_t number = 0;
    for (const auto& [place, ids] : variables_at) {
      for (const uint32_t id : ids) {
        descriptors_[id] = number;
      }
      ++number;
    }
  }

  EntryInterface describe_entry(const Instruction& entry_point) const {
    EntryInterface entry{.name = std::string(entry_point.text(3)), .function = entry_point[2]};
    std::map<Place, SharedPlace> places;
    uint64_t aliased_shared_bytes = 0;
    for (const ParsedInstruction* used : index_.reachable_from(entry.function)) {
      note_features(*used, entry);
      if (used->opcode() != Op::Variable) {
        continue;
      }
      const ParsedInstruction& variable = *used;
      const uint32_t type = index_.pointee_of(variable.result).result;
      entry.variables.insert(variable.result);
      count_argument(variable, entry);
      if (is_buffer(variable)) {
        add_buffer(variable, entry.name, places);
      } else if (variable[3] == storage::UniformConstant) {
        refuse_resource(variable, entry.name);
      } else if (variable[3] == storage::PushConstant) {
        entry.constant_block = type;
      } else if (variable[3] == storage::Workgroup && index_.decoration(type, decoration::Block)) {
        // Blocks of shared memory with an explicit layout all start at the same byte.
        aliased_shared_bytes = std::max(aliased_shared_bytes, layouts_.of(type).declared_size);
      } else if (variable[3] == storage::Workgroup) {
        entry.shared_bytes += layouts_.of(type).packed_size;
      }
    }
    entry.shared_bytes += aliased_shared_bytes;
    for (const auto& [place, shared] : places) {
      entry.bindings.push_back(shared.binding);
    }
    // Among several entry points, nothing says which one an unused declaration belongs to.
    if (entry_points_.size() == 1) {
      for (const ParsedInstruction* variable : variables_) {
        count_argument(*variable, entry);
      }
    }
    entry.workgroup_size = workgroup_size(entry);
    return entry;
  }

  void note_features(const ParsedInstruction& used, EntryInterface& entry) const {
    const Op opcode = used.opcode();
    entry.uses_matrices |= opcode == Op::TypeCooperativeMatrixKHR;
    entry.uses_addresses |= opcode == Op::TypePointer && used[2] == storage::PhysicalStorageBuffer;
    entry.uses_subgroups |=
        entry.uses_matrices || is_subgroup_operation(opcode) ||
        (opcode == Op::ControlBarrier && index_.constant(used[1]) == scope::Subgroup) ||
        (opcode == Op::Variable &&
         is_subgroup_builtin(index_.decoration(used.result, decoration::BuiltIn).value_or(0)));
  }

  void count_argument(const ParsedInstruction& variable, EntryInterface& entry) const {
    if (variable[3] == storage::PushConstant) {
      const uint64_t size = layouts_.of(index_.pointee_of(variable.result).result).declared_size;
      entry.constant_bytes = std::max(entry.constant_bytes, size);
    } else if (const auto [set, number] = place_of(variable.result);
               is_buffer(variable) && set == 0) {
      entry.numbered_binding_count = std::max(entry.numbered_binding_count, uint64_t{number} + 1);
    }
  }

  [[noreturn]] void refuse_resource(const ParsedInstruction& variable,
                                    std::string_view entry) const {
    const Instruction* type = &index_.pointee_of(variable.result);
    while (is_array(*type)) {
      type = &index_.definition((*type)[2]);
    }
    const bool is_image = type->opcode() == Op::TypeImage || type->opcode() == Op::TypeSampledImage;
    const char* const other = type->opcode() == Op::TypeSampler ? "sampler" : "resource";
    throw Error(HY_UNSUPPORTED,
                "entry point '{}' uses the {} '{}', but Halyard binds only buffers: images, texel "
                "buffers and samplers are out of its scope, so pass the data in a storage buffer",
                entry, is_image ? "image" : other, index_.variable_name(variable.result));
  }

  bool is_read_only(const ParsedInstruction& variable) const {
    if (index_.decoration(variable.result, decoration::NonWritable)) {
      return true;
    }
    const ParsedInstruction& block = index_.pointee_of(variable.result);
    for (uint32_t member = 0; member + 2 < block.words.size(); ++member) {
      if (!index_.member_decoration(block.result, member, decoration::NonWritable)) {
        return false;
      }
    }
    return true;
  }

  // Several variables at one place are usually views of one buffer. HLSL's registers b0, t0 and u0
  // are different buffers, though, and its compilers put all three at binding 0 by default. glslang
  // also puts a buffer's counter there.
  bool may_be_one_buffer(const SharedPlace& one, const SharedPlace& other) const {
    const auto is_counter = [&](const SharedPlace& each) {
      return index_.variable_name(each.first_variable).ends_with("@count");
    };
    return one.binding.type == other.binding.type &&
           (!from_hlsl_ ||
            (one.binding.written == other.binding.written && is_counter(one) == is_counter(other)));
  }

  void add_buffer(const ParsedInstruction& variable, std::string_view entry,
                  std::map<Place, SharedPlace>& places) const {
    const uint32_t id = variable.result;
    if (is_array(index_.pointee_of(id))) {
      throw Error(HY_UNSUPPORTED,
                  "buffer '{}' of entry point '{}' is an array of buffers; give each its own "
                  "binding",
                  index_.variable_name(id), entry);
    }
    Binding binding{.place = place_of(id), .descriptor = descriptors_.at(id)};
    if (is_uniform_buffer(index_, variable)) {
      binding.type = VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER;
      binding.uniform_bytes = layouts_.of(index_.pointee_of(id).result).declared_size;
    } else {
      binding.written = !is_read_only(variable);
    }
    auto& [known, first] = places.emplace(binding.place, SharedPlace{binding, id}).first->second;
    if (!may_be_one_buffer({known, first}, {binding, id})) {
      throw Error(HY_UNSUPPORTED,
                  "the buffers '{}' and '{}' of entry point '{}' are of different kinds, but are "
                  "both at binding {} of set {}; give each its own binding{}",
                  index_.variable_name(first), index_.variable_name(id), entry,
                  binding.place.second, binding.place.first,
                  from_hlsl_ ? ", with [[vk::binding(N)]], with different register numbers, or "
                               "with the compiler's options that shift and assign bindings"
                             : "");
    }
    known.written |= binding.written;
    known.uniform_bytes = std::max(known.uniform_bytes, binding.uniform_bytes);
  }

  std::array<uint32_t, 3> workgroup_size(const EntryInterface& entry) const {
    // A constant with the WorkgroupSize decoration overrides every entry point's own size.
    std::array<uint32_t, 3> ids{};
    if (size_constant_ != 0) {
      const Instruction& size = index_.definition(size_constant_);
      if (size.opcode() == Op::ConstantComposite || size.opcode() == Op::SpecConstantComposite) {
        ids = {size[3], size[4], size[5]};
      } else if (size.opcode() == Op::ConstantCompositeReplicateEXT) {
        ids.fill(size[3]);
      }
    } else if (const auto found = local_sizes_.find(entry.function); found != local_sizes_.end()) {
      const Instruction& size = *found->second;
      ids = {size[3], size[4], size[5]};
      if (size.opcode() == Op::ExecutionMode) {
        return ids;  // they are literals
      }
    }
    std::array<uint32_t, 3> size{};
    std::ranges::transform(ids, size.begin(), [&](uint32_t id) {
      const std::optional<uint64_t> count = id != 0 ? index_.constant(id) : std::nullopt;
      if (!count) {
        throw Error(HY_UNSUPPORTED,
                    "Halyard cannot evaluate the workgroup size of entry point '{}'; make each "
                    "count a constant or a specialisation constant",
                    entry.name);
      }
      return static_cast<uint32_t>(std::min<uint64_t>(*count, UINT32_MAX));
    });
    return size;
  }

  const Index& index_;
  const Layouts& layouts_;
  const bool from_hlsl_;
  std::vector<const ParsedInstruction*> entry_points_;
  std::vector<const ParsedInstruction*> variables_;
  std::unordered_map<uint32_t, const ParsedInstruction*> local_sizes_;  // by function
  uint32_t size_constant_ = 0;
  DescriptorNumbers descriptors_;
};

}  // namespace

ModuleInterface reflect(const Index& index, const Layouts& layouts, bool from_hlsl) {
  return Reflector(index, layouts, from_hlsl).describe_module();
}

// Before SPIR-V 1.3, a storage buffer had the Uniform storage class and a BufferBlock decoration.
bool is_uniform_buffer(const Index& index, const ParsedInstruction& variable) {
  return variable[3] == storage::Uniform &&
         !index.decoration(index.pointee_of(variable.result).result, decoration::BufferBlock);
}

}  // namespace halyard::vulkan::spirv
