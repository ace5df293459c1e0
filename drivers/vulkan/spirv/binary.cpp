#include "spirv/binary.hpp"

#include <algorithm>
#include <cstring>

#include "error.hpp"

namespace halyard::vulkan::spirv {
namespace {

constexpr uint32_t magic_number = 0x07230203;
constexpr uint32_t length_shift = 16;

bool is_text(std::span<const std::byte> bytes) {
  return std::ranges::none_of(bytes, [](std::byte byte) { return byte < std::byte{'\t'}; });
}

const char* describe_other_format(std::span<const std::byte> bytes) {
  if (is_text(bytes)) {
    return "text and not SPIR-V; compile GLSL with glslangValidator -V, HLSL with dxc -spirv, "
           "Slang with slangc -target spirv, or WGSL with naga";
  }
  if (bytes.size() >= 4 && std::memcmp(bytes.data(), "DXBC", 4) == 0) {
    return "a Direct3D shader and not SPIR-V; compile it with dxc -spirv";
  }
  return "not SPIR-V, as it lacks the magic number";
}

}  // namespace

std::string_view Instruction::text(size_t index) const {
  const std::span rest = words.subspan(std::min(index, words.size()));
  const std::string_view padded(reinterpret_cast<const char*>(rest.data()), rest.size_bytes());
  return padded.substr(0, padded.find('\0'));
}

Words read_module(std::span<const std::byte> bytes) {
  if (bytes.empty()) {
    throw Error(HY_INVALID_ARGUMENT, "the executable is empty, so it is not SPIR-V");
  }
  Words module((bytes.size() - 1) / 4 + 1);
  std::memcpy(module.data(), bytes.data(), bytes.size());
  if (module[0] == __builtin_bswap32(magic_number)) {
    std::ranges::transform(module, module.begin(), [](uint32_t w) { return __builtin_bswap32(w); });
  }
  if (module[0] != magic_number) {
    throw Error(HY_INVALID_ARGUMENT, "the executable is {}", describe_other_format(bytes));
  }
  size_t end = header_words;
  while (end < module.size() && module[end] >> length_shift != 0) {
    end += module[end] >> length_shift;
  }
  if (end * 4 > bytes.size() || bytes.size() % 4 != 0) {
    throw Error(HY_INVALID_ARGUMENT, "the SPIR-V is truncated after {} bytes", bytes.size());
  }
  if (end < module.size()) {
    throw Error(HY_INVALID_ARGUMENT,
                "the SPIR-V is invalid: the instruction at byte {} has a length of 0", end * 4);
  }
  return module;
}

std::vector<Instruction> instructions_of(const Words& module) {
  std::vector<Instruction> instructions;
  for (size_t at = header_words; at < module.size(); at += module[at] >> length_shift) {
    instructions.push_back({std::span(module).subspan(at, module[at] >> length_shift)});
  }
  return instructions;
}

Words header_of(const Words& module) { return {module.begin(), module.begin() + header_words}; }

void append(Words& module, const Instruction& instruction) {
  module.insert(module.end(), instruction.words.begin(), instruction.words.end());
}

void append(Words& module, Op opcode, const Words& operands) {
  module.push_back(static_cast<uint32_t>(operands.size() + 1) << length_shift |
                   static_cast<uint32_t>(opcode));
  module.insert(module.end(), operands.begin(), operands.end());
}

Words literal(std::string_view text) {
  Words words(text.size() / 4 + 1);
  text.copy(reinterpret_cast<char*>(words.data()), text.size());
  return words;
}

}  // namespace halyard::vulkan::spirv
