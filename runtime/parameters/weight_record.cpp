#include "parameters/weight_record.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "formats/tensor/conversion.hpp"
#include "hal/access.hpp"
#include "parameters/catalogue.hpp"
#include "support/text.hpp"

namespace halyard::parameters {
namespace {

// python/halyard_compile/weights_file.py writes this attribute.
constexpr std::string_view record_attribute = "halyard.weights";
constexpr int record_version = 1;

struct RecordedWeight {
  std::string type;  // as MLIR spells it
  std::vector<uint64_t> shape;
};

// As MLIR spells it in a compiled program, whose integers have no sign.
std::string signless_name(Element element) {
  if (element == Element::i1) {
    return "i1";
  }
  if (element == Element::cf64 || element == Element::cf128) {
    return fmt::format("complex<f{}>", formats::bits_of(element) / 2);
  }
  return formats::is_integer(element) ? fmt::format("i{}", formats::bits_of(element))
                                      : formats::element_name(element);
}

std::span<const uint64_t> without_leading_ones(std::span<const uint64_t> shape) {
  return {std::ranges::find_if(shape, [](uint64_t extent) { return extent != 1; }), shape.end()};
}

bool matches_record(const Catalogue& catalogue, const Entry& entry, const RecordedWeight& wanted) {
  if (!entry.type->element) {
    return wanted.type.starts_with('i');  // the program unpacks quantised blocks itself
  }
  // GGUF has no scalars, and its writers drop outer axes of one element.
  const bool has_shape = catalogue.format == "gguf"
                             ? std::ranges::equal(without_leading_ones(entry.shape),
                                                  without_leading_ones(wanted.shape))
                             : std::ranges::equal(entry.shape, wanted.shape);
  const std::string type = signless_name(*entry.type->element);
  // GGUF has no type for truth values either, so bytes stand for them.
  return has_shape && (type == wanted.type || (type == "i8" && wanted.type == "i1"));
}

Status check_rows(const nlohmann::json& rows, std::span<const ScopedParameters> sets) {
  // A program may view one parameter in several ways, and the file then has to match one of them.
  std::map<std::pair<std::string, std::string>, std::vector<RecordedWeight>> weights;
  for (const nlohmann::json& row : rows) {
    std::pair key(row.at("scope").get<std::string>(), row.at("name").get<std::string>());
    weights[std::move(key)].push_back(
        {row.at("type").get<std::string>(), row.at("shape").get<std::vector<uint64_t>>()});
  }
  for (const auto& [key, views] : weights) {
    const auto& [scope, name] = key;
    for (const ScopedParameters& set : sets) {
      const Catalogue* catalogue = detail::RuntimeAccess::state(set.parameters).get();
      const bool applies = catalogue != nullptr && set.scope == scope && !catalogue->unchecked;
      const Entry* entry = applies ? catalogue->find(name) : nullptr;
      if (entry != nullptr && entry->type != nullptr &&
          std::ranges::none_of(views, [&](const RecordedWeight& view) {
            return matches_record(*catalogue, *entry, view);
          })) {
        return invalid(
            "{} is {} [{}] in {}, but the program was compiled for {} [{}]; give it the weights "
            "that it was compiled for",
            describe(name, scope), entry->type->name, fmt::join(entry->shape, ", "),
            catalogue->origin, views[0].type, fmt::join(views[0].shape, ", "));
      }
    }
  }
  return {};
}

}  // namespace

Status check_weight_record(const vm::Module& module, std::span<const ScopedParameters> sets) try {
  const auto text = module.attributes.find(record_attribute);
  if (text == module.attributes.end()) {
    return {};
  }
  const nlohmann::json record = nlohmann::json::parse(text->second);
  if (const int version = record.at("version"); version != record_version) {
    return {Code::unsupported,
            fmt::format("its record of weights has version {}, and this Halyard reads version {}; "
                        "compile the model again",
                        version, record_version)};
  }
  return check_rows(record.at("weights"), sets);
} catch (const nlohmann::json::exception&) {
  return invalid("its record of weights is damaged; compile the model again");
}

}  // namespace halyard::parameters
