// IREE's parameter archives: a chain of headers, each with a table of entries.
#include <algorithm>
#include <bit>

#include "parameters/formats.hpp"
#include "support/text.hpp"

namespace halyard::parameters {
namespace {

#pragma pack(push, 1)
struct Extent {
  uint64_t offset;
  uint64_t length;
};

// Its offsets count from its own start.
struct ArchiveHeader {
  std::array<char, 4> magic;
  uint16_t major;
  uint16_t minor;
  uint64_t size;
  uint64_t next;  // zero in the last
  uint64_t flags;
  uint64_t count;
  Extent table;
  Extent names;
  Extent data;
};

enum class RowKind : uint32_t { erased, splat, data, external };

struct Row {
  uint64_t size;  // with what follows for its kind, and without padding
  RowKind kind;
  uint64_t flags;
  Extent name;
  Extent metadata;
  uint64_t alignment;
};

struct SplatTail {
  uint64_t size;
  std::array<std::byte, 16> pattern;
  uint8_t period;
};
#pragma pack(pop)

constexpr uint64_t row_alignment = 16;

class ArchiveReader {
 public:
  ArchiveReader(Cursor& file, Catalogue& catalogue)
      : file_(file), names_(file), catalogue_(catalogue) {}

  Status read() {
    for (;; base_ += header_.next) {
      HALYARD_TRY(read_header());
      HALYARD_TRY(read_table());
      if (header_.next == 0) {
        return catalogue_.seal();
      }
      if (header_.next < sizeof(ArchiveHeader) || header_.next > file_.file_size() - base_) {
        return invalid("the header at offset {} claims another {} bytes on, where none is", base_,
                       uint64_t{header_.next});
      }
    }
  }

 private:
  Status read_header() {
    file_.seek(base_);
    HALYARD_ASSIGN(header_, file_.take<ArchiveHeader>());
    if (std::string_view(header_.magic.data(), header_.magic.size()) != "IRPA") {
      return invalid("there is no header at offset {}, where the last one points", base_);
    }
    if (header_.major != 0 || header_.minor != 0) {
      return {Code::unsupported, fmt::format("it is IRPA version {}.{}, but only 0.0 is supported",
                                             int{header_.major}, int{header_.minor})};
    }
    if (header_.size != sizeof(ArchiveHeader)) {
      return invalid("its header claims {} bytes, but must have {}", uint64_t{header_.size},
                     sizeof(ArchiveHeader));
    }
    for (const Extent& segment : {header_.table, header_.names, header_.data}) {
      if (segment.length > 0) {
        file_.seek(base_);
        HALYARD_TRY(file_.require(segment.offset));
        file_.seek(base_ + segment.offset);
        HALYARD_TRY(file_.require(segment.length));
      }
    }
    // Erased rows and empty headers count too, as they take time.
    HALYARD_TRY(check_count(header_.count));
    rows_ += std::max(uint64_t{header_.count}, uint64_t{1});
    return check_count(rows_);
  }

  Status read_table() {
    uint64_t offset = 0;
    for (uint64_t index = 0; index < header_.count; ++index) {
      if (!lies_within(offset, sizeof(Row), header_.table.length)) {
        return invalid("it claims {} entries, but its table ends after {}", uint64_t{header_.count},
                       index);
      }
      file_.seek(base_ + header_.table.offset + offset);
      HALYARD_ASSIGN(const Row row, file_.take<Row>());
      if (row.size < sizeof(Row) || !lies_within(offset, row.size, header_.table.length)) {
        return invalid("entry {} claims {} bytes, which do not fit its table", index,
                       uint64_t{row.size});
      }
      if (row.kind != RowKind::erased) {
        HALYARD_TRY(read_entry(row));
      }
      offset += (row.size + row_alignment - 1) / row_alignment * row_alignment;
    }
    return {};
  }

  Status read_entry(const Row& row) {
    HALYARD_TRY(check_name_length(row.name.length));
    if (!lies_within(row.name.offset, row.name.length, header_.names.length)) {
      return invalid("an entry's name lies outside the {} that hold the names",
                     counted(header_.names.length, "byte"));
    }
    Entry entry;
    names_.seek(base_ + header_.names.offset + row.name.offset);
    HALYARD_ASSIGN(entry.name, names_.take_text(row.name.length));
    if (const Status status = read_contents(row, entry); !status.ok()) {
      return status.with_context(describe(entry.name));
    }
    // Rows may share their metadata, so the size of the file alone would not bound the time.
    if (lies_within(row.metadata.offset, row.metadata.length, header_.names.length) &&
        row.metadata.length <= file_.file_size() - metadata_read_) {
      metadata_read_ += row.metadata.length;
      names_.seek(base_ + header_.names.offset + row.metadata.offset);
      read_turbine_metadata(names_, row.metadata.length, entry);
    }
    return catalogue_.add(entry);
  }

  Status read_contents(const Row& row, Entry& entry) {
    if (row.kind == RowKind::external) {
      return {Code::unsupported, "it refers to another file, which is not supported"};
    }
    if (row.kind != RowKind::data && row.kind != RowKind::splat) {
      return {Code::unsupported,
              fmt::format("its kind of entry, {}, is unknown", static_cast<uint32_t>(row.kind))};
    }
    if (row.size - sizeof(Row) < (row.kind == RowKind::data ? sizeof(Extent) : sizeof(SplatTail))) {
      return invalid("its entry has only {} bytes", uint64_t{row.size});
    }
    if (row.kind == RowKind::splat) {
      HALYARD_ASSIGN(const SplatTail tail, file_.take<SplatTail>());
      if (!std::has_single_bit(tail.period) || tail.period > tail.pattern.size()) {
        return invalid("it repeats {} bytes, but a splat repeats 1, 2, 4, 8 or 16", tail.period);
      }
      entry.size = tail.size;
      entry.splat.assign(tail.pattern.begin(), tail.pattern.begin() + tail.period);
      return {};
    }
    HALYARD_ASSIGN(const Extent stored, file_.take<Extent>());
    if (!lies_within(stored.offset, stored.length, header_.data.length)) {
      return invalid("it claims {} at offset {} of the data, which has only {}",
                     counted(stored.length, "byte"), uint64_t{stored.offset},
                     uint64_t{header_.data.length});
    }
    entry.size = stored.length;
    entry.offset = stored.offset;
    return place(entry, base_ + header_.data.offset, file_.file_size());
  }

  Cursor& file_;
  Cursor names_;  // a window of their own, since they lie apart from the table
  Catalogue& catalogue_;
  ArchiveHeader header_{};
  uint64_t base_ = 0;
  uint64_t rows_ = 0;
  uint64_t metadata_read_ = 0;
};

}  // namespace

Status read_irpa(Cursor& file, Catalogue& catalogue) {
  return ArchiveReader(file, catalogue).read();
}

}  // namespace halyard::parameters
