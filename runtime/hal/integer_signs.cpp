#include "hal/integer_signs.hpp"

#include <cstdlib>

#include "support/text.hpp"
#include "vm/machine.hpp"

namespace halyard::hal {
namespace {

constexpr const char* sign_variable = "HALYARD_COLLECTIVE_SIGN";

// What declarations say of the tensors whose elements are integers of one width.
struct SignEvidence {
  bool has_declaration = false;
  bool has_signed = false;  // or signless, which StableHLO reads as signed
  bool takes_unsigned = false;
  bool returns_unsigned = false;
};

// A declaration reads "func @f(%a: tensor<4xi8> {iree.abi.encoding = tensor<4xui8>}) -> (%b: ...)".
void read_signs(const vm::Export& function, uint32_t width, SignEvidence& evidence) {
  const auto declaration = function.attributes.find("iree.abi.declaration");
  if (declaration == function.attributes.end()) {
    return;
  }
  evidence.has_declaration = true;
  bool is_result = false;
  for (const std::string_view value : split(declaration->second, '%')) {
    const size_t encoding = value.find("iree.abi.encoding");
    const size_t tensor = value.find("tensor<", encoding == std::string_view::npos ? 0 : encoding);
    if (tensor != std::string_view::npos) {
      std::string_view element = value.substr(0, value.find_first_of(",>", tensor));
      element.remove_prefix(element.find_last_of("x<") + 1);
      if (element == fmt::format("ui{}", width)) {
        (is_result ? evidence.returns_unsigned : evidence.takes_unsigned) = true;
      } else if (element == fmt::format("i{}", width) || element == fmt::format("si{}", width)) {
        evidence.has_signed = true;
      }
    }
    is_result = is_result || value.find(") -> (") != std::string_view::npos;
  }
}

// From the innermost running function that has a declaration. An initialiser has none, and may be
// recording for any function of its module.
SignEvidence gather_evidence(std::span<const vm::CallSite> stack, uint32_t width) {
  SignEvidence evidence;
  for (const vm::CallSite& place : stack) {
    for (const vm::Export& function : place.module->exports) {
      if (function.function == place.function) {
        read_signs(function, width, evidence);
      }
    }
    if (evidence.has_declaration) {
      return evidence;
    }
  }
  if (!stack.empty()) {
    for (const vm::Export& function : stack.front().module->exports) {
      read_signs(function, width, evidence);
    }
  }
  return evidence;
}

}  // namespace

Status settle_sign(Collective& collective) {
  if (collective.type > NumberType::u64) {
    return {};
  }
  // Each signed type comes just before its unsigned one, and then the width doubles.
  const NumberType as_written = collective.type;
  const auto index = static_cast<uint32_t>(as_written);
  collective.type = static_cast<NumberType>(index & ~1U);
  if (collective.type == as_written || collective.reduction < Reduction::minimum) {
    return {};
  }
  const uint32_t width = 8U << index / 2;
  const SignEvidence evidence = gather_evidence(vm::Machine::current().call_stack(), width);
  if (evidence.has_signed && !evidence.takes_unsigned && !evidence.returns_unsigned) {
    return {};
  }
  // Unsigned values on one side alone, such as pixels in or a replica's id out, say too little.
  if (!evidence.has_signed && evidence.takes_unsigned && evidence.returns_unsigned) {
    collective.type = as_written;
    return {};
  }
  const char* variable = secure_getenv(sign_variable);
  const std::string_view stated = variable ? variable : "";
  if (stated.empty()) {
    collective.set_sign_unknown(fmt::format(
        "the compiler does not record the sign, so set {0}=signed or {0}=unsigned on every rank, "
        "or reduce them in a function that takes and returns {1}-bit integers of one sign only",
        sign_variable, width));
  } else if (stated == "unsigned") {
    collective.type = as_written;
  } else if (stated != "signed") {
    return invalid("{} is {}, but it has to be signed or unsigned", sign_variable, quote(stated));
  }
  return {};
}

}  // namespace halyard::hal
