// safetensors: the length of a JSON header, the header, and data that its entries cover exactly.
// A sharded model also has an index, which says what is in each file.
#include <fmt/ranges.h>

#include <algorithm>

#include "hal/tensors.hpp"
#include "parameters/formats.hpp"
#include "parameters/json.hpp"
#include "support/text.hpp"

namespace halyard::parameters {
namespace {

using Step = JsonStep::Kind;

constexpr auto dtypes = std::to_array<StoredType>({
    {"F32", 1, 4, Element::f32},
    {"F16", 1, 2, Element::f16},
    {"BF16", 1, 2, Element::bf16},
    {"F64", 1, 8, Element::f64},
    {"C64", 1, 8, Element::cf64},
    {"BOOL", 1, 1, Element::i1},
    {"I8", 1, 1, Element::si8},
    {"I16", 1, 2, Element::si16},
    {"I32", 1, 4, Element::si32},
    {"I64", 1, 8, Element::si64},
    {"U8", 1, 1, Element::ui8},
    {"U16", 1, 2, Element::ui16},
    {"U32", 1, 4, Element::ui32},
    {"U64", 1, 8, Element::ui64},
    {"F8_E4M3", 1, 1, Element::f8e4m3fn},
    {"F8_E4M3FNUZ", 1, 1, Element::f8e4m3fnuz},
    {"F8_E5M2", 1, 1, Element::f8e5m2},
    {"F8_E5M2FNUZ", 1, 1, Element::f8e5m2fnuz},
    {"F8_E8M0", 1, 1, Element::f8e8m0fnu},
    {"F6_E2M3", 4, 3},
    {"F6_E3M2", 4, 3},
    {"F4", 2, 1},
});

Status check_json_length(uint64_t length) {
  constexpr uint64_t longest = 100'000'000;  // the format's own limit
  return length <= longest
             ? Status()
             : invalid("its header claims {} bytes, but may have 100 MB at most", length);
}

// Takes the steps inside one tensor's object.
class TensorFields {
 public:
  explicit TensorFields(std::string_view name = {}) : entry{.name = std::pmr::string(name)} {}

  Status take(const JsonStep& step) {
    if (step.depth == 2) {
      list_ = nullptr;
      return step.kind == Step::end ? Status() : start_field(step);
    }
    if (list_ == nullptr) {
      return {};
    }
    if (step.kind != Step::whole_number) {
      return invalid("its shape and data_offsets may hold only whole numbers from 0 up");
    }
    list_->push_back(step.number);
    return list_ == &offsets_ && offsets_.size() > 2 ? wrong_offsets() : check_rank(list_->size());
  }

  Status finish() {
    if (const auto absent = std::ranges::find(seen_, false); absent != seen_.end()) {
      return invalid("it has no {}", fields[absent - seen_.begin()]);
    }
    if (offsets_.size() != 2 || offsets_[0] > offsets_[1]) {
      return wrong_offsets();
    }
    entry.offset = offsets_[0];
    HALYARD_ASSIGN(entry.size, stored_size(entry));
    if (entry.size != offsets_[1] - offsets_[0]) {
      return invalid("{} [{}] takes {}, but its data_offsets span {}", entry.type->name,
                     fmt::join(entry.shape, ", "), counted(entry.size, "byte"),
                     offsets_[1] - offsets_[0]);
    }
    return {};
  }

  Entry entry;

 private:
  static constexpr std::array<std::string_view, 3> fields = {"dtype", "shape", "data_offsets"};

  static Status wrong_offsets() {
    return invalid("its data_offsets must be a start, and an end that is no lower");
  }

  Status start_field(const JsonStep& step) {
    const auto field = std::ranges::find(fields, step.key);
    if (field == fields.end()) {
      return {};
    }
    if (std::exchange(seen_[field - fields.begin()], true)) {
      return invalid("its {} appears twice", step.key);
    }
    if (step.key != "dtype") {
      list_ = step.key == "shape" ? &entry.shape : &offsets_;
      return step.kind == Step::array ? Status() : invalid("its {} is not a list", step.key);
    }
    if (step.kind != Step::text) {
      return invalid("its dtype is not a string");
    }
    const auto known = std::ranges::find(dtypes, step.text, &StoredType::name);
    if (known == dtypes.end()) {
      return {Code::unsupported, fmt::format("its dtype, {}, is unknown", quote(step.text))};
    }
    entry.type = &*known;
    return {};
  }

  std::array<bool, fields.size()> seen_{};
  std::pmr::vector<uint64_t> offsets_;
  std::pmr::vector<uint64_t>* list_ = nullptr;  // the one that is being read
};

Status read_tensors(Cursor& file, uint64_t length, Catalogue& catalogue) {
  std::optional<TensorFields> tensor;
  bool had_metadata = false;
  return walk_json(file, length, [&](const JsonStep& step) -> Status {
    if (tensor) {
      if (const Status status = step.depth > 1 ? tensor->take(step) : tensor->finish();
          !status.ok()) {
        return status.with_context(describe(tensor->entry.name));
      }
      return step.depth > 1 ? Status() : catalogue.add(std::exchange(tensor, {})->entry);
    }
    if (step.depth != 1 || step.kind == Step::end) {
      return {};
    }
    if (step.key == "__metadata__") {
      return std::exchange(had_metadata, true) ? invalid("__metadata__ appears twice") : Status();
    }
    if (step.kind != Step::object) {
      return invalid("{} is not described by an object", describe(step.key));
    }
    tensor.emplace(step.key);
    return {};
  });
}

// So that no byte can be read in two ways, and none is hidden.
Status check_cover(Catalogue& catalogue, uint64_t data_start, uint64_t file_size) {
  catalogue.put_in_order();
  uint64_t covered = 0;
  const Entry* previous = nullptr;
  for (Entry* entry : catalogue.entries) {
    if (entry->offset < covered) {
      return invalid("{} overlaps {}", describe(entry->name), quote_name(previous->name));
    }
    if (entry->offset > covered) {
      return invalid("there is a gap of {} before {}", counted(entry->offset - covered, "byte"),
                     describe(entry->name));
    }
    HALYARD_TRY(place(*entry, data_start, file_size));
    covered += entry->size;
    previous = entry;
  }
  if (const uint64_t rest = file_size - data_start - covered; rest > 0) {
    return invalid("it has {} after the last parameter", counted(rest, "byte"));
  }
  return {};
}

// An index may come from anyone, and so may name nothing outside its own folder.
Result<std::filesystem::path> shard_path(const JsonStep& step) {
  if (step.kind != Step::text) {
    return invalid("the weight_map gives no file name for {}", quote_name(step.key));
  }
  HALYARD_TRY(check_name_length(step.text.size()));
  std::filesystem::path path = std::filesystem::path(step.text).lexically_normal();
  if (path.empty() || path.is_absolute() || *path.begin() == ".." ||
      step.text.find('\0') != std::string_view::npos) {
    return invalid("the shard {} is not a file within the index's folder", quote_name(step.text));
  }
  return path;
}

}  // namespace

const StoredType* stored_type_of(Element element) {
  static constexpr StoredType double_complex = {"C128", 1, 16, Element::cf128};
  if (element == double_complex.element) {
    return &double_complex;
  }
  const auto found =
      std::ranges::find_if(dtypes, [&](const StoredType& type) { return type.element == element; });
  if (found != dtypes.end()) {
    return &*found;
  }
  // A signless integer counts as signed.
  const auto fitting = std::ranges::find_if(dtypes, [&](const StoredType& type) {
    return type.name.starts_with('I') && type.element && hal::elements_fit(*type.element, element);
  });
  return fitting == dtypes.end() ? nullptr : &*fitting;
}

Status read_safetensors(Cursor& file, Catalogue& catalogue) {
  HALYARD_ASSIGN(const uint64_t length, file.take<uint64_t>());
  HALYARD_TRY(check_json_length(length));
  HALYARD_TRY(file.require(length));
  HALYARD_TRY(read_tensors(file, length, catalogue));
  HALYARD_TRY(catalogue.seal());
  return check_cover(catalogue, sizeof(length) + length, file.file_size());
}

Result<ShardIndex> read_shard_index(Cursor& file) {
  HALYARD_TRY(check_json_length(file.file_size()));
  ShardIndex index;
  bool in_map = false;
  int maps = 0;
  uint64_t names = 0;
  HALYARD_TRY(walk_json(file, file.file_size(), [&](const JsonStep& step) -> Status {
    if (step.depth == 1) {
      in_map = step.key == "weight_map" && step.kind == Step::object;
      maps += in_map ? 1 : 0;
    } else if (in_map) {
      HALYARD_TRY(check_count(++names));
      HALYARD_ASSIGN(const std::filesystem::path path, shard_path(step));
      index[path].emplace_back(step.key);
    }
    return {};
  }));
  if (maps != 1) {
    return invalid("it is JSON, but not the index of a sharded model: it has {} weight_map",
                   maps == 0 ? "no" : "more than one");
  }
  return index;
}

}  // namespace halyard::parameters
