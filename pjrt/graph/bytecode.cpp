#include "graph/bytecode.hpp"

#include <array>
#include <bit>
#include <cstring>

namespace halyard::pjrt {
namespace {

[[noreturn]] void damaged() { fail(Code::invalid_argument, "the program's bytecode is damaged"); }

class BytecodeReader {
 public:
  explicit BytecodeReader(std::span<const std::byte> file) {
    constexpr uint64_t known_version = 6;
    Cursor cursor(file);
    if (std::memcmp(cursor.take(4).data(), "ML\xefR", 4) != 0 || cursor.number() != known_version) {
      fail(Code::unsupported, "the program is not in version {} of MLIR's bytecode", known_version);
    }
    while (cursor.byte() != 0) {  // the producer's name
    }
    while (!cursor.at_end()) {
      const auto [id, bytes] = read_section(cursor);
      sections_.at(id) = bytes;
    }
  }

  Bytecode read() && {
    read_strings(sections_[strings]);
    read_names(sections_[dialects]);
    read_entries(sections_[entry_sizes], sections_[entries]);
    Cursor& all = sections_[properties];
    for (size_t left = all.at_end() ? 0 : all.count(); left > 0; --left) {
      properties_.emplace_back(all.blob());
    }
    EncodedRegion top;
    read_block(sections_[operations], top, 0);
    code_.module = std::move(top.operations.at(0));
    return std::move(code_);
  }

 private:
  enum Section { strings, dialects, entries, entry_sizes, operations, properties = 8 };
  enum Part {
    has_attributes = 1,
    has_results = 2,
    has_operands = 4,
    has_successors = 8,
    has_regions = 16,
    has_use_orders = 32,
    has_properties = 64
  };

  static std::pair<size_t, Cursor> read_section(Cursor& cursor) {
    constexpr uint8_t is_aligned = 0x80;
    const uint8_t id = cursor.byte();
    const uint64_t length = cursor.number();
    if ((id & is_aligned) != 0) {
      // Only a section of resources is aligned, and VHLO has none.
      fail(Code::unsupported, "the program holds resources, and so is not portable StableHLO");
    }
    return {id, Cursor(cursor.take(length))};
  }

  // The lengths come first, from the last string's to the first's. Each includes a terminator.
  void read_strings(Cursor cursor) {
    std::vector<uint64_t> lengths(cursor.count());
    for (uint64_t& length : lengths) {
      length = cursor.number();
    }
    for (auto length = lengths.rbegin(); length != lengths.rend(); ++length) {
      const std::span text = Cursor(cursor.take(*length)).take(*length - 1);
      code_.strings.emplace_back(reinterpret_cast<const char*>(text.data()), text.size());
    }
  }

  void read_names(Cursor cursor) {
    for (size_t left = cursor.count(); left > 0; --left) {
      const uint64_t name_and_has_version = cursor.number();
      dialects_.push_back(code_.strings.at(name_and_has_version >> 1));
      if ((name_and_has_version & 1) != 0) {
        read_section(cursor);
      }
    }
    cursor.number();  // the count of all names
    while (!cursor.at_end()) {
      const std::string_view dialect = dialects_.at(cursor.number());
      for (size_t left = cursor.count(); left > 0; --left) {
        names_.emplace_back(dialect, code_.strings.at(cursor.number() >> 1));
      }
    }
  }

  void read_entries(Cursor sizes, Cursor bytes) {
    const size_t attribute_count = sizes.count();
    sizes.number();  // the count of types, which follow the attributes
    while (!sizes.at_end()) {
      const std::string_view dialect = dialects_.at(sizes.number());
      for (size_t left = sizes.count(); left > 0; --left) {
        const uint64_t size_and_is_binary = sizes.number();
        (code_.attributes.size() < attribute_count ? code_.attributes : code_.types)
            .push_back({(size_and_is_binary & 1) != 0 ? dialect : "",
                        Cursor(bytes.take(size_and_is_binary >> 1))});
      }
    }
  }

  static std::vector<size_t> read_list(Cursor& cursor) {
    std::vector<size_t> list(cursor.count());
    for (size_t& item : list) {
      item = cursor.number();
    }
    return list;
  }

  static void skip_use_orders(Cursor& cursor, size_t value_count) {
    for (uint64_t left = value_count > 1 ? cursor.number() : 1; left > 0; --left) {
      if (value_count > 1) {
        cursor.number();
      }
      for (uint64_t uses = cursor.number() >> 1; uses > 0; --uses) {
        cursor.number();
      }
    }
  }

  void read_block(Cursor& cursor, EncodedRegion& region, int depth) {
    const uint64_t count_and_has_arguments = cursor.number();
    if ((count_and_has_arguments & 1) != 0) {
      for (size_t left = cursor.count(); left > 0; --left) {
        const uint64_t type_and_has_location = cursor.number();
        region.argument_types.push_back(type_and_has_location >> 1);
        if ((type_and_has_location & 1) != 0) {
          cursor.number();
        }
      }
      if (cursor.byte() != 0) {
        skip_use_orders(cursor, region.argument_types.size());
      }
    }
    for (uint64_t left = count_and_has_arguments >> 1; left > 0; --left) {
      region.operations.push_back(
          read_operation(cursor, region.first_value + region.value_count, depth));
    }
  }

  EncodedOperation read_operation(Cursor& cursor, size_t values_around, int depth) {
    const auto [dialect, name] = names_.at(cursor.number());
    EncodedOperation operation{dialect, name};
    const uint8_t parts = cursor.byte();
    cursor.number();  // the location
    if ((parts & has_attributes) != 0) {
      cursor.number();
    }
    if ((parts & has_properties) != 0) {
      operation.properties = properties_.at(cursor.number());
    }
    if ((parts & has_results) != 0) {
      operation.result_types = read_list(cursor);
    }
    if ((parts & has_operands) != 0) {
      operation.operands = read_list(cursor);
    }
    if ((parts & has_successors) != 0) {
      damaged();
    }
    if ((parts & has_use_orders) != 0) {
      skip_use_orders(cursor, operation.result_types.size());
    }
    if ((parts & has_regions) != 0) {
      read_regions(cursor, operation, values_around, depth + 1);
    }
    return operation;
  }

  void read_regions(Cursor& outer, EncodedOperation& operation, size_t values_around, int depth) {
    constexpr int deepest = 256;
    if (depth > deepest) {
      fail(Code::unsupported, "the program nests over {} regions", deepest);
    }
    const uint64_t count_and_is_isolated = outer.number();
    operation.is_isolated = (count_and_is_isolated & 1) != 0;
    Cursor own = operation.is_isolated ? read_section(outer).second : Cursor();
    Cursor& cursor = operation.is_isolated ? own : outer;
    for (uint64_t left = count_and_is_isolated >> 1; left > 0; --left) {
      EncodedRegion region{operation.is_isolated ? 0 : values_around};
      const uint64_t block_count = cursor.number();
      if (block_count > 1) {
        damaged();
      }
      if (block_count == 1) {
        region.value_count = cursor.count();
        read_block(cursor, region, depth);
      }
      operation.regions.push_back(std::move(region));
    }
  }

  std::array<Cursor, properties + 1> sections_;
  std::vector<std::string_view> dialects_;
  std::vector<std::pair<std::string_view, std::string_view>> names_;
  std::vector<Cursor> properties_;
  Bytecode code_;
};

}  // namespace

std::span<const std::byte> Cursor::take(uint64_t length) {
  if (length > bytes_.size()) {
    damaged();
  }
  return std::exchange(bytes_, bytes_.subspan(length)).first(length);
}

// The zeros at the bottom of the first byte count the bytes that follow it.
uint64_t Cursor::number() {
  const uint8_t first = byte();
  const int more = std::countr_zero(first);
  uint64_t rest = 0;
  std::memcpy(&rest, take(more).data(), more);
  return first == 0 ? rest : (rest << 8 | first) >> (more + 1);
}

int64_t Cursor::signed_number() {
  const uint64_t zigzag = number();
  return static_cast<int64_t>((zigzag >> 1) ^ -(zigzag & 1));
}

size_t Cursor::count() {
  const uint64_t count = number();
  if (count > bytes_.size()) {
    damaged();
  }
  return count;
}

Bytecode read_bytecode(std::span<const std::byte> file) { return BytecodeReader(file).read(); }

}  // namespace halyard::pjrt
