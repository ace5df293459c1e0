#include "reflection.hpp"

#include <algorithm>

namespace halyard::vulkan {
namespace {

constexpr std::pair<spvc_resource_type, VkDescriptorType> buffer_kinds[] = {
    {SPVC_RESOURCE_TYPE_STORAGE_BUFFER, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER},
    {SPVC_RESOURCE_TYPE_UNIFORM_BUFFER, VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER}};

constexpr std::pair<spvc_resource_type, const char*> other_kinds[] = {
    {SPVC_RESOURCE_TYPE_STORAGE_IMAGE, "image"},
    {SPVC_RESOURCE_TYPE_SAMPLED_IMAGE, "image"},
    {SPVC_RESOURCE_TYPE_SEPARATE_IMAGE, "image"},
    {SPVC_RESOURCE_TYPE_SEPARATE_SAMPLERS, "sampler"},
    {SPVC_RESOURCE_TYPE_ACCELERATION_STRUCTURE, "acceleration structure"}};

// Past any device's limit, and small enough that one more product cannot overflow.
constexpr uint64_t huge_size = UINT32_MAX;

}  // namespace

Reflection::Reflection(const Words& module)
    : module_(module), context_(nullptr, spvc_context_destroy) {
  spvc_context context = nullptr;
  if (spvc_context_create(&context) != SPVC_SUCCESS) {
    throw std::bad_alloc();
  }
  context_.reset(context);
  spvc_parsed_ir parsed = nullptr;
  check(spvc_context_parse_spirv(context, module.data(), module.size(), &parsed));
  check(spvc_context_create_compiler(context, SPVC_BACKEND_NONE, parsed,
                                     SPVC_CAPTURE_MODE_TAKE_OWNERSHIP, &compiler_));
}

std::span<const SpvCapability> Reflection::capabilities() const {
  const SpvCapability* first = nullptr;
  size_t count = 0;
  check(spvc_compiler_get_declared_capabilities(compiler_, &first, &count));
  return {first, count};
}

std::span<const char*> Reflection::extensions() const {
  const char** first = nullptr;
  size_t count = 0;
  check(spvc_compiler_get_declared_extensions(compiler_, &first, &count));
  return {first, count};
}

std::map<uint32_t, uint32_t> Reflection::specialization_widths() const {
  const spvc_specialization_constant* first = nullptr;
  size_t count = 0;
  check(spvc_compiler_get_specialization_constants(compiler_, &first, &count));
  std::map<uint32_t, uint32_t> widths;
  for (const auto& [id, constant_id] : std::span(first, count)) {
    const spvc_type_id type =
        spvc_constant_get_type(spvc_compiler_get_constant_handle(compiler_, id));
    widths[constant_id] = spvc_type_get_bit_width(spvc_compiler_get_type_handle(compiler_, type));
  }
  return widths;
}

std::vector<EntryInterface> Reflection::entries() {
  const spvc_entry_point* first = nullptr;
  size_t count = 0;
  check(spvc_compiler_get_entry_points(compiler_, &first, &count));
  std::vector<EntryInterface> entries;
  for (const auto& [model, name] : std::span(first, count)) {
    if (model == SpvExecutionModelGLCompute) {
      entries.push_back(describe(name, count == 1));
    }
  }
  if (entries.empty()) {
    throw Error(HY_INVALID_ARGUMENT, "the SPIR-V has no compute entry point");
  }
  std::ranges::sort(entries, {}, &EntryInterface::name);  // they come in a hash table's order
  return entries;
}

EntryInterface Reflection::describe(const char* name, bool only_entry) {
  check(spvc_compiler_set_entry_point(compiler_, name, SpvExecutionModelGLCompute));
  spvc_set variables = nullptr;
  spvc_resources used = nullptr;
  check(spvc_compiler_get_active_interface_variables(compiler_, &variables));
  check(spvc_compiler_create_shader_resources_for_active_variables(compiler_, &used, variables));
  refuse_other_resources(used, name);

  EntryInterface entry{.name = name};
  add_used_buffers(used, entry);
  // Among several entry points, nothing says whose an unused declaration is.
  spvc_resources declared = used;
  if (only_entry) {
    check(spvc_compiler_create_shader_resources(compiler_, &declared));
  }
  count_arguments(declared, entry);
  for (const spvc_reflected_resource& block : list(used, SPVC_RESOURCE_TYPE_PUSH_CONSTANT)) {
    // A larger block is past any device's limit, and is refused later.
    entry.constant_types.assign(std::min<uint64_t>(declared_size(block) / 4, 1 << 14), '?');
    mark_constant_types(spvc_compiler_get_type_handle(compiler_, block.base_type_id), 0,
                        entry.constant_types);
  }
  for (unsigned axis = 0; axis < 3; ++axis) {
    entry.workgroup_size[axis] = spvc_compiler_get_execution_mode_argument_by_index(
        compiler_, SpvExecutionModeLocalSize, axis);
  }
  for (const SpvId type : shared_variable_types(module_, name)) {
    entry.shared_bytes += packed_size(type);
  }
  return entry;
}

void Reflection::refuse_other_resources(spvc_resources used, const char* entry) const {
  for (const auto& [type, kind] : other_kinds) {
    if (const auto resources = list(used, type); !resources.empty()) {
      throw Error(HY_UNSUPPORTED,
                  "entry point '{}' uses the {} '{}', but only buffers can be bound", entry, kind,
                  resources.front().name);
    }
  }
}

bool Reflection::is_read_only(const spvc_reflected_resource& buffer) const {
  const SpvDecoration* decorations = nullptr;
  size_t count = 0;
  return spvc_compiler_get_buffer_block_decorations(compiler_, buffer.id, &decorations, &count) ==
             SPVC_SUCCESS &&
         std::ranges::count(std::span(decorations, count), SpvDecorationNonWritable) > 0;
}

void Reflection::add_used_buffers(spvc_resources used, EntryInterface& entry) const {
  for (const auto& [type, descriptor] : buffer_kinds) {
    for (const spvc_reflected_resource& buffer : list(used, type)) {
      const auto refuse = [&](std::string_view problem) {
        return Error(HY_UNSUPPORTED, "buffer '{}' of entry point '{}' {}", buffer.name, entry.name,
                     problem);
      };
      const auto set =
          spvc_compiler_get_decoration(compiler_, buffer.id, SpvDecorationDescriptorSet);
      if (set != 0) {
        throw refuse(fmt::format("is in descriptor set {}, but only set 0 can be bound", set));
      }
      if (spvc_type_get_num_array_dimensions(
              spvc_compiler_get_type_handle(compiler_, buffer.type_id)) != 0) {
        throw refuse("is an array of buffers; give each its own binding");
      }
      const auto binding = spvc_compiler_get_decoration(compiler_, buffer.id, SpvDecorationBinding);
      if (entry.used_bindings.emplace(binding, descriptor).first->second != descriptor) {
        throw refuse(fmt::format("shares binding {} with a storage buffer", binding));
      }
      if (descriptor == VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER) {
        entry.largest_uniform_bytes = std::max(entry.largest_uniform_bytes, declared_size(buffer));
      } else if (!is_read_only(buffer)) {
        entry.written_bindings.insert(binding);
      }
    }
  }
}

void Reflection::count_arguments(spvc_resources resources, EntryInterface& entry) const {
  for (const auto& kind : buffer_kinds) {
    for (const spvc_reflected_resource& buffer : list(resources, kind.first)) {
      if (spvc_compiler_get_decoration(compiler_, buffer.id, SpvDecorationDescriptorSet) == 0) {
        const uint64_t binding =
            spvc_compiler_get_decoration(compiler_, buffer.id, SpvDecorationBinding);
        entry.binding_count = std::max(entry.binding_count, binding + 1);
      }
    }
  }
  for (const spvc_reflected_resource& block : list(resources, SPVC_RESOURCE_TYPE_PUSH_CONSTANT)) {
    entry.constant_bytes = std::max(entry.constant_bytes, declared_size(block));
  }
}

// Sets the letter of each word that holds a 32-bit number, in a struct at the byte `start`.
// NOLINTNEXTLINE(misc-no-recursion): the validator bounds the nesting of structs.
void Reflection::mark_constant_types(spvc_type block, uint64_t start, std::string& letters) const {
  for (unsigned member = 0; member < spvc_type_get_num_member_types(block); ++member) {
    unsigned offset = 0;
    size_t size = 0;
    check(spvc_compiler_type_struct_member_offset(compiler_, block, member, &offset));
    check(spvc_compiler_get_declared_struct_member_size(compiler_, block, member, &size));
    const uint64_t end = std::min<uint64_t>(start + offset + size, 4 * letters.size());
    spvc_type type =
        spvc_compiler_get_type_handle(compiler_, spvc_type_get_member_type(block, member));
    const spvc_basetype base = spvc_type_get_basetype(type);
    if (base == SPVC_BASETYPE_STRUCT) {
      uint64_t stride = size;
      for (unsigned axis = 0; axis < spvc_type_get_num_array_dimensions(type); ++axis) {
        stride /= std::max(spvc_type_get_array_dimension(type, axis), 1U);
      }
      for (uint64_t at = start + offset; stride > 0 && at < end; at += stride) {
        mark_constant_types(type, at, letters);
      }
    } else if (base == SPVC_BASETYPE_FP32 || base == SPVC_BASETYPE_INT32 ||
               base == SPVC_BASETYPE_UINT32) {
      for (uint64_t word = (start + offset) / 4; word < end / 4; ++word) {
        letters[word] = base == SPVC_BASETYPE_FP32 ? 'f' : 'i';
      }
    }
  }
}

std::span<const spvc_reflected_resource> Reflection::list(spvc_resources resources,
                                                          spvc_resource_type type) const {
  const spvc_reflected_resource* first = nullptr;
  size_t count = 0;
  check(spvc_resources_get_resource_list_for_type(resources, type, &first, &count));
  return {first, count};
}

uint64_t Reflection::declared_size(const spvc_reflected_resource& block) const {
  size_t size = 0;
  check(spvc_compiler_get_declared_struct_size(
      compiler_, spvc_compiler_get_type_handle(compiler_, block.base_type_id), &size));
  return size;
}

// With no padding, since the layout of shared memory is the device's choice.
// NOLINTNEXTLINE(misc-no-recursion): the validator bounds the nesting of structs.
uint64_t Reflection::packed_size(spvc_type_id id) const {
  spvc_type type = spvc_compiler_get_type_handle(compiler_, id);
  uint64_t size = 0;
  if (spvc_type_get_basetype(type) == SPVC_BASETYPE_STRUCT) {
    for (unsigned member = 0; member < spvc_type_get_num_member_types(type); ++member) {
      size += packed_size(spvc_type_get_member_type(type, member));
    }
  } else {
    const bool boolean = spvc_type_get_basetype(type) == SPVC_BASETYPE_BOOLEAN;
    size = (boolean ? 4 : spvc_type_get_bit_width(type) / 8) * spvc_type_get_vector_size(type) *
           spvc_type_get_columns(type);
  }
  for (unsigned axis = 0; axis < spvc_type_get_num_array_dimensions(type); ++axis) {
    // A length that could not be folded is left for the device to judge.
    if (spvc_type_array_dimension_is_literal(type, axis)) {
      size = std::min(size, huge_size) * spvc_type_get_array_dimension(type, axis);
    }
  }
  return std::min(size, huge_size);
}

void Reflection::check(spvc_result result) const {
  if (result != SPVC_SUCCESS) {
    throw Error(HY_UNSUPPORTED, "the SPIR-V cannot be reflected: {}",
                spvc_context_get_last_error_string(context_.get()));
  }
}

}  // namespace halyard::vulkan
