// Sets of parameters, and the parameters in them.
#include "capi/handles.hpp"

using namespace halyard;
using namespace halyard::capi;

namespace {

MemoryParameter memory_parameter_of(const halyard_memory_parameter& from,
                                    const std::shared_ptr<Context>& owner) {
  check_flags(from.flags, HALYARD_PARAMETER_WRITABLE, "halyard_memory_parameter");
  const std::span shape = array_of(from.shape, from.rank, "a parameter's shape");
  MemoryParameter parameter{.name = std::string(text_of(from.name, "a parameter's name")),
                            .bytes = bytes_of(from.bytes, from.length),
                            .owner = owner,
                            .writable = (from.flags & HALYARD_PARAMETER_WRITABLE) != 0,
                            .shape = {shape.begin(), shape.end()}};
  if (from.element != HALYARD_ELEMENT_NONE) {
    parameter.element = static_cast<Element>(from.element);
  }
  return parameter;
}

const std::vector<Parameter>& entries_of(halyard_parameters* parameters) {
  const Parameters& source = object_of(parameters);
  return parameters->entries.get([&](Storage&) { return source.entries(); });
}

halyard_parameter_info describe_parameter(const Parameter& parameter, Storage& storage) {
  return {.element = static_cast<halyard_element>(parameter.element().value_or(Element{})),
          .name = storage.text(parameter.name()),
          .type = storage.text(parameter.type()),
          .length = parameter.size(),
          .shape = parameter.shape().data(),
          .splat = parameter.splat().data(),
          .rank = count_of(parameter.shape()),
          .splat_length = count_of(parameter.splat())};
}

}  // namespace

HALYARD_API halyard_error* halyard_parameters_open(const char* path, halyard_parameter_mode mode,
                                                   halyard_parameters** parameters) {
  return give(__func__, parameters, [&] {
    return Parameters::open(
        text_of(path, "the path"),
        choice_of(mode, ParameterMode::file, ParameterMode::update, "halyard_parameter_mode"));
  });
}

HALYARD_API halyard_error* halyard_parameters_from_memory(const halyard_memory_parameter* items,
                                                          uint32_t count,
                                                          halyard_release_fn release, void* context,
                                                          halyard_parameters** parameters) {
  Context owner(release, context);
  return give(__func__, parameters, [&] {
    const std::shared_ptr<Context> shared = owner.share();
    std::vector<MemoryParameter> converted;
    for (const auto& item : read_structs(items, count, "halyard_memory_parameter")) {
      converted.push_back(memory_parameter_of(item, shared));
    }
    return Parameters::from_memory(converted);
  });
}

HALYARD_API halyard_error* halyard_parameters_unchecked(halyard_parameters* parameters,
                                                        halyard_parameters** unchecked) {
  return give(__func__, unchecked, [&] { return object_of(parameters).unchecked(); });
}

HALYARD_API halyard_error* halyard_parameters_get_info(halyard_parameters* parameters,
                                                       halyard_parameters_info* info) {
  return guard(__func__, [&] {
    const uint32_t count = count_of(entries_of(parameters));
    const auto describe = [&](Storage& storage) {
      return halyard_parameters_info{.count = count,
                                     .format = storage.text(parameters->object.format())};
    };
    write_struct(info, parameters->info.get(describe), "halyard_parameters_info");
  });
}

HALYARD_API halyard_error* halyard_parameters_get(halyard_parameters* parameters, uint32_t index,
                                                  halyard_parameter** parameter) {
  return give(__func__, parameter,
              [&] { return item_of(entries_of(parameters), index, "parameter"); });
}

HALYARD_API halyard_error* halyard_parameters_find(halyard_parameters* parameters, const char* name,
                                                   halyard_parameter** parameter) {
  return give(__func__, parameter,
              [&] { return object_of(parameters).find(text_of(name, "the name")); });
}

HALYARD_API void halyard_parameters_release(halyard_parameters* parameters) { delete parameters; }

HALYARD_API halyard_error* halyard_parameter_get_info(halyard_parameter* parameter,
                                                      halyard_parameter_info* info) {
  return guard(__func__, [&] {
    const Parameter& source = object_of(parameter);
    const auto describe = [&](Storage& storage) { return describe_parameter(source, storage); };
    write_struct(info, parameter->info.get(describe), "halyard_parameter_info");
  });
}

HALYARD_API halyard_error* halyard_parameter_read(halyard_parameter* parameter, uint64_t offset,
                                                  void* target, uint64_t length) {
  return guard(__func__,
               [&] { return object_of(parameter).read(bytes_of(target, length), offset); });
}

HALYARD_API void halyard_parameter_release(halyard_parameter* parameter) { delete parameter; }
