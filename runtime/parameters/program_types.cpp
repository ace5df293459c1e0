#include "parameters/program_types.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstring>

#include "tensor/text.hpp"
#include "vm/bytecode.hpp"

namespace halyard::parameters {
namespace {

constexpr auto compiler_names = std::to_array<std::pair<std::string_view, Element>>({
    {"i1", Element::i1},
    {"i8", Element::i8},
    {"i16", Element::i16},
    {"i32", Element::i32},
    {"i64", Element::i64},
    {"inde", Element::i64},  // "index", whose x is taken for a separator
    {"f16", Element::f16},
    {"bf16", Element::bf16},
    {"f32", Element::f32},
    {"f64", Element::f64},
    {"f8E5M2", Element::f8e5m2},
    {"f8E4M3FN", Element::f8e4m3fn},
    {"f8E5M2FNUZ", Element::f8e5m2fnuz},
    {"f8E4M3FNUZ", Element::f8e4m3fnuz},
    {"f8E8M0FNU", Element::f8e8m0fnu},
});

uint32_t kind_number(Element element) { return static_cast<uint32_t>(element) >> 24; }
uint32_t byte_width(Element element) { return (static_cast<uint32_t>(element) & 0xff) / 8; }
bool is_float(Element element) {
  return kind_number(element) > kind_number(Element::i1) &&
         kind_number(element) != kind_number(Element::cf64);
}

// Unsigned and narrow integers are how formats and NumPy hold the bits of types that they lack.
std::optional<Element> claimed_type(Element stored) {
  if (stored == Element::si32 || stored == Element::si64) {
    return stored == Element::si32 ? Element::i32 : Element::i64;
  }
  return is_float(stored) ? std::optional(stored) : std::nullopt;
}

bool is_word_character(char each) { return std::isalnum(static_cast<unsigned char>(each)) != 0; }

}  // namespace

ProgramTypes::ProgramTypes(std::span<const vm::ModulePtr> modules) {
  for (const vm::ModulePtr& module : modules) {
    if (!module->bytecode) {
      continue;
    }
    for (const vm::Export& function : module->exports) {
      if (const auto found = function.attributes.find("iree.abi.declaration");
          found != function.attributes.end()) {
        add_declaration(found->second);
      }
    }
    for (const auto& constant : module->bytecode->rodata) {
      add_kernel_names(constant->text(), "_dispatch_");
      add_kernel_names(constant->text(), "_encoding_");
    }
  }
}

// A name goes on as in main_dispatch_3_matmul_8x16x4_f16xf16xf32.
void ProgramTypes::add_kernel_names(std::string_view bytes, std::string_view marker) {
  while (const void* found =
             bytes.empty() ? nullptr
                           : ::memmem(bytes.data(), bytes.size(), marker.data(), marker.size())) {
    bytes.remove_prefix(static_cast<const char*>(found) - bytes.data() + marker.size());
    const auto end = std::ranges::find_if(
        bytes, [](char each) { return each != '_' && !is_word_character(each); });
    const std::string_view name(bytes.begin(), end);
    add_operation(name.substr(std::min(name.find('_'), name.size())));
    bytes.remove_prefix(name.size());
  }
}

void ProgramTypes::add_declaration(std::string_view declaration) {
  declaration.remove_prefix(std::min(declaration.find('('), declaration.size()));
  for (const std::string_view argument : runtime::split(declaration, ',')) {
    add_operation(argument);
  }
}

// An operand spans some of the operation's extents, so its count is a product of them.
void ProgramTypes::add_operation(std::string_view text) {
  constexpr size_t most_counts = 256;
  std::string words(text);
  std::ranges::replace_if(
      words, [](char each) { return each == 'x' || !is_word_character(each); }, ' ');
  std::set<uint64_t> counts = {1};
  std::set<Element> types;
  for (std::string_view word : runtime::split(words, ' ')) {
    word.remove_prefix(word.starts_with("si") || word.starts_with("ui") ? 1 : 0);
    const auto known =
        std::ranges::find(compiler_names, word, [](const auto& row) { return row.first; });
    uint64_t extent = 0;
    if (known != compiler_names.end()) {
      types.insert(known->second);
    } else if (std::from_chars(word.begin(), word.end(), extent).ptr == word.end() && extent > 1 &&
               counts.size() < most_counts) {
      for (const uint64_t count : std::vector(counts.begin(), counts.end())) {
        counts.insert(count * extent);
      }
    }
  }
  // Every operation could take a single element, so that count shows nothing.
  counts.erase(1);
  for (const Element type : types) {
    named_.insert(type);
    for (const uint64_t count : counts) {
      operands_.emplace(type, count);
    }
  }
}

// A kernel's name has only the types of its main operation. A table that it indexes, or an operand
// that it converts on the way in, does not show. So a type's absence is not enough.
std::optional<Element> ProgramTypes::other_reading(Element stored, uint64_t length,
                                                   const std::set<Element>& supplied) const {
  const std::optional<Element> claimed = claimed_type(stored);
  if (!claimed || named_.contains(*claimed)) {
    return std::nullopt;
  }
  const auto has_operand = [&](Element type, uint32_t width) {
    return length % width == 0 && operands_.contains({type, length / width});
  };
  for (const Element type : named_) {
    if (!has_operand(type, byte_width(type))) {
      continue;
    }
    const bool same_width = byte_width(type) == byte_width(stored);
    if (same_width && is_float(type) && is_float(stored)) {
      return type;
    }
    // Otherwise the program must name no other type, and have no parameter that is of this one.
    const auto is_of_type = [&](Element each) { return claimed_type(each) == type; };
    if (named_.size() == 1 && type != Element::i1 && (same_width || is_float(type)) &&
        std::ranges::none_of(supplied, is_of_type) &&
        (same_width || !has_operand(type, byte_width(stored)))) {
      return type;
    }
  }
  return std::nullopt;
}

}  // namespace halyard::parameters
