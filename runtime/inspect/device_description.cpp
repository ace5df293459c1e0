#include <nlohmann/json.hpp>

#include "executables/executables.hpp"
#include "executables/target_flags.hpp"
#include "halyard/description.hpp"
#include "support/device_kind.hpp"
#include "support/operation_names.hpp"

namespace halyard {
namespace {

using DescriptionJson = nlohmann::ordered_json;

constexpr int description_version = 1;

DescriptionJson describe_target(const KernelTarget& target, const Limits& limits) {
  DescriptionJson json = {{"backend", target.backend},
                          {"settings", DescriptionJson::object()},
                          {"flags", DescriptionJson::array()}};
  for (const auto& [name, value] : target.settings) {
    json["settings"][name] = value;
  }
  const Result<std::vector<std::string>> flags = runtime::executables::target_flags(target);
  if (!flags.ok()) {
    json["problem"] = flags.status().message();
    return json;
  }
  json["flags"] = *flags;
  for (const std::string& flag : runtime::executables::limit_flags(limits)) {
    json["flags"].push_back(flag);
  }
  return json;
}

DescriptionJson describe_offer(const hy_offer& offer) {
  using detail::names_of_bits;
  DescriptionJson operands = DescriptionJson::object();
  for (size_t role = 0; role < HY_OPERAND_COUNT; ++role) {
    if (const auto [type, layout] = offer.operands[role]; type != 0) {
      operands[std::string(detail::role_names[role])] = {
          {"types", names_of_bits(type, detail::type_names)},
          {"layouts", names_of_bits(layout, detail::layout_names)}};
    }
  }
  return {{"kind", detail::name_of_kind(offer.kind)},
          {"operands", operands},
          {"activations", names_of_bits(offer.activations, detail::activation_names)},
          {"variants", names_of_bits(offer.variants, detail::variant_names)},
          {"panel_width", offer.panel_width},
          {"panel_depth", offer.panel_depth},
          {"max_extent", offer.max_extent}};
}

}  // namespace

std::string describe_device(const Device& device) {
  const DeviceInfo& info = device.info();
  const Limits& limits = info.limits;
  const std::optional<KernelTarget> target = runtime::executables::target_of(device);
  DescriptionJson offers = DescriptionJson::array();
  for (const hy_offer& offer : offered_operations(device)) {
    offers.push_back(describe_offer(offer));
  }
  const DescriptionJson json = {
      {"version", description_version},
      {"name", info.name},
      {"kind", detail::name_of_device_kind(info.kind)},
      {"target", target ? describe_target(*target, limits) : DescriptionJson()},
      {"host", describe_target(host_target(), {})},
      {"ids", runtime::executables::device_ids(device)},
      {"formats", info.formats},
      {"limits",
       {{"max_workgroups", limits.max_workgroups},
        {"max_bindings", limits.max_bindings},
        {"max_constants", limits.max_constants},
        {"binding_alignment", limits.binding_alignment},
        {"max_binding_length", limits.max_binding_length}}},
      {"operations", offers}};
  return json.dump(2, ' ', false, DescriptionJson::error_handler_t::replace) + '\n';
}

}  // namespace halyard
