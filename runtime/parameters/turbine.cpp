// What iree-turbine records of each tensor in an archive: PYTORCH:{"dtype": ..., "shape": [...]}.
#include <algorithm>

#include "parameters/formats.hpp"
#include "parameters/json.hpp"

namespace halyard::parameters {
namespace {

constexpr auto torch_dtypes = std::to_array<std::pair<std::string_view, Element>>({
    {"float16", Element::f16},
    {"bfloat16", Element::bf16},
    {"float32", Element::f32},
    {"float64", Element::f64},
    {"complex64", Element::cf64},
    {"complex128", Element::cf128},
    {"bool", Element::i1},
    {"int8", Element::si8},
    {"int16", Element::si16},
    {"int32", Element::si32},
    {"int64", Element::si64},
    {"uint8", Element::ui8},
    {"uint16", Element::ui16},
    {"uint32", Element::ui32},
    {"uint64", Element::ui64},
    {"float8_e4m3fn", Element::f8e4m3fn},
    {"float8_e4m3fnuz", Element::f8e4m3fnuz},
    {"float8_e5m2", Element::f8e5m2},
    {"float8_e5m2fnuz", Element::f8e5m2fnuz},
});

}  // namespace

void read_turbine_metadata(Cursor& file, uint64_t length, Entry& entry) {
  constexpr std::string_view prefix = "PYTORCH:";
  if (length <= prefix.size()) {
    return;
  }
  if (const auto start = file.take_text(prefix.size()); !start.ok() || *start != prefix) {
    return;
  }
  Entry described;
  bool in_shape = false;
  const Status parsed = walk_json(file, length - prefix.size(), [&](const JsonStep& step) {
    if (step.depth == 1) {
      in_shape = step.key == "shape";
      const auto known =
          std::ranges::find(torch_dtypes, step.text, [](const auto& row) { return row.first; });
      if (step.key == "dtype" && known != torch_dtypes.end()) {
        described.type = stored_type_of(known->second);
      }
    } else if (in_shape) {
      described.shape.push_back(step.number);
    }
    return check_rank(described.shape.size());
  });
  if (!parsed.ok() || described.type == nullptr) {
    return;
  }
  if (const Result<uint64_t> size = stored_size(described); size.ok() && *size == entry.size) {
    entry.type = described.type;
    entry.shape = std::move(described.shape);
  }
}

}  // namespace halyard::parameters
