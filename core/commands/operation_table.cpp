#include "commands/operation_table.hpp"

#include <algorithm>
#include <bit>
#include <set>

#include "backend/offers.hpp"
#include "support/operation_names.hpp"
#include "support/text.hpp"

namespace halyard::detail {
namespace {

static_assert(std::endian::native == std::endian::little,
              "the table's words are copied as they are");

constexpr std::string_view table_magic = "HYOP";
constexpr uint32_t table_version = 1;
// That of the first release. A longer operation is taken if its further fields are zero.
constexpr uint32_t shortest_operation = 136;

constexpr auto operation_constant_types = [] {
  std::array<char, operation_constant_count + 1> letters{};
  std::fill_n(letters.begin(), operation_constant_count, 'i');
  return letters;
}();

Status damaged_table(std::string_view how) {
  return invalid("the table of operations is damaged: {}", how);
}

class TableReader {
 public:
  explicit TableReader(std::span<const std::byte> bytes)
      : rest_(reinterpret_cast<const char*>(bytes.data()), bytes.size()) {}

  Result<std::vector<DeviceOperation>> read() {
    HALYARD_ASSIGN(const std::string_view magic, take(table_magic.size()));
    if (magic != table_magic) {
      return damaged_table("it does not start with HYOP");
    }
    HALYARD_ASSIGN(const uint32_t version, take_word());
    if (version != table_version) {
      return error(Code::unsupported,
                   "the table of operations has version {}, but Halyard reads version {}", version,
                   table_version);
    }
    HALYARD_ASSIGN(const uint32_t count, take_word());
    std::vector<DeviceOperation> operations;
    for (uint32_t ordinal = 0; ordinal < count; ++ordinal) {
      DeviceOperation& each = operations.emplace_back();
      HALYARD_ASSIGN(each.name, take_name());
      const Status status = take_operation(each.operation);
      if (!status.ok()) {
        return status.with_context("the entry " + quote(each.name));
      }
    }
    if (count == 0 || !rest_.empty()) {
      return damaged_table("it has no entries, or has bytes after the last");
    }
    return operations;
  }

 private:
  Result<std::string_view> take(uint64_t length) {
    if (length > rest_.size()) {
      return damaged_table("it is truncated");
    }
    return std::exchange(rest_, rest_.substr(length)).substr(0, length);
  }

  Result<uint32_t> take_word() {
    uint32_t word = 0;
    HALYARD_ASSIGN(const std::string_view bytes, take(sizeof(word)));
    std::memcpy(&word, bytes.data(), sizeof(word));
    return word;
  }

  Result<std::string_view> take_name() {
    HALYARD_ASSIGN(const uint64_t length, take_word());
    HALYARD_ASSIGN(const std::string_view padded, take((length + 3) / 4 * 4));
    const std::string_view name = padded.substr(0, length);
    if (name.empty() || name.find('\0') != std::string_view::npos || !names_.insert(name).second) {
      return damaged_table("an entry has no name, or that of another");
    }
    return name;
  }

  Status take_operation(hy_operation& operation) {
    const char* const start = rest_.data();
    HALYARD_ASSIGN(const uint32_t size, take_word());
    if (size < shortest_operation || size % sizeof(size) != 0) {
      return damaged_table("an operation has the wrong size");
    }
    HALYARD_TRY(take(size - sizeof(size)).status());
    if (std::string_view(start, size).find_first_not_of('\0', sizeof(operation)) !=
        std::string_view::npos) {
      return {Code::unsupported, "it has a field that this release of Halyard lacks"};
    }
    std::memcpy(&operation, start, std::min<size_t>(size, sizeof(operation)));
    operation.size = sizeof(operation);
    return check_operation(operation);
  }

  std::string_view rest_;
  std::set<std::string_view> names_;
};

Status not_offered(const Backend& backend, const DeviceOperation& needed) {
  return error(Code::unsupported,
               "{} does not offer the operation {}, which {} needs, so compile the model again "
               "for this device",
               backend.uri(), to_text(narrowest_offer(needed.operation)), quote(needed.name));
}

}  // namespace

Result<std::unique_ptr<OperationTable>> OperationTable::load(const Backend& backend,
                                                             std::span<const std::byte> bytes) {
  auto table = std::make_unique<OperationTable>(backend);
  HALYARD_ASSIGN(table->operations_, TableReader(bytes).read());
  // Reserved, so that nothing can fail between preparing an entry and keeping it.
  table->entries_.reserve(table->operations_.size());
  for (DeviceOperation& each : table->operations_) {
    HALYARD_TRY(table->prepare(each));
  }
  return table;
}

Status OperationTable::prepare(DeviceOperation& each) {
  const std::optional<uint32_t> extent =
      offered_extent(backend_.abilities().offers, each.operation);
  if (!extent) {
    return not_offered(backend_, each);
  }
  each.max_extent = *extent;
  each.access.assign(hy_binding_of(&each.operation, HY_OPERAND_COUNT), 'r');
  each.access[HY_OPERAND_RESULT] = 'w';
  void* handle = &each.operation;
  if (const auto function = backend_.abilities().operations.prepare) {
    HALYARD_TRY(backend_.check_not_aborted());
    if (const Status status = adopt(backend_.call(function, &each.operation, &handle));
        !status.ok()) {
      return status.with_context("preparing the operation " + quote(each.name));
    }
  }
  entries_.push_back({.size = sizeof(hy_entry),
                      .binding_count = static_cast<uint32_t>(each.access.size()),
                      .constant_count = operation_constant_count,
                      .workgroup_size = {1, 1, 1},
                      .name = each.name.c_str(),
                      .handle = handle,
                      .access = each.access.c_str(),
                      .constant_types = operation_constant_types.data()});
  return {};
}

OperationTable::~OperationTable() {
  const auto release = backend_.abilities().operations.release;
  if (release && !backend_.inherited()) {
    for (const hy_entry& entry : entries_) {
      backend_.call(release, entry.handle);
    }
  }
}

}  // namespace halyard::detail
