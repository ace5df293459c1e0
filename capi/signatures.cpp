// What functions take and give.
#include "capi/handles.hpp"

using namespace halyard;
using namespace halyard::capi;

namespace {

const std::vector<Signature>& signatures_of(halyard_module* module) {
  const Module& source = object_of(module);
  return module->signatures.get([&](Storage&) { return source.signatures().value(); });
}

void write_value_info(halyard_value_info* info, const ValueInfo& value) {
  write_struct(info,
               {.kind = static_cast<halyard_value_kind>(value.kind),
                .name = value.name.c_str(),
                .type = value.type.c_str(),
                .shape = value.shape ? value.shape->data() : nullptr,
                .rank = value.shape ? count_of(*value.shape) : 0,
                .element = static_cast<halyard_element>(value.element.value_or(Element{})),
                .flags = flag_if(value.shape.has_value(), HALYARD_VALUE_HAS_SHAPE) |
                         flag_if(value.is_copied, HALYARD_VALUE_IS_COPIED),
                .written = static_cast<halyard_writes>(value.written),
                .storage_for = value.storage_for ? static_cast<int32_t>(*value.storage_for)
                                                 : int32_t{HALYARD_NO_INDEX}},
               "halyard_value_info");
}

}  // namespace

HALYARD_API halyard_error* halyard_function_get_signature(halyard_function* function,
                                                          halyard_signature** signature) {
  return give(__func__, signature, [&] { return object_of(function).describe(); });
}

HALYARD_API halyard_error* halyard_module_get_function_count(halyard_module* module,
                                                             uint32_t* count) {
  return answer(__func__, count, [&] { return signatures_of(module).size(); });
}

HALYARD_API halyard_error* halyard_module_get_signature(halyard_module* module, uint32_t index,
                                                        halyard_signature** signature) {
  return give(__func__, signature,
              [&] { return item_of(signatures_of(module), index, "function"); });
}

HALYARD_API halyard_error* halyard_signature_get_info(halyard_signature* signature,
                                                      halyard_signature_info* info) {
  return guard(__func__, [&] {
    const Signature& source = object_of(signature);
    write_struct(info,
                 {.flags = flag_if(source.takes_fences, HALYARD_SIGNATURE_TAKES_FENCES),
                  .name = source.name.c_str(),
                  .text = source.text.c_str(),
                  .input_count = count_of(source.inputs),
                  .result_count = count_of(source.results)},
                 "halyard_signature_info");
  });
}

HALYARD_API halyard_error* halyard_signature_get_input(halyard_signature* signature, uint32_t index,
                                                       halyard_value_info* info) {
  return guard(__func__, [&] {
    write_value_info(info, item_of(object_of(signature).inputs, index, "input"));
  });
}

HALYARD_API halyard_error* halyard_signature_get_result(halyard_signature* signature,
                                                        uint32_t index, halyard_value_info* info) {
  return guard(__func__, [&] {
    write_value_info(info, item_of(object_of(signature).results, index, "result"));
  });
}

HALYARD_API void halyard_signature_release(halyard_signature* signature) { delete signature; }
