// An executable in the format HY_OPERATIONS_FORMAT, which the core loads in the driver's place.
#pragma once

#include "backend/backend.hpp"

namespace halyard::detail {

// One entry: a hy_operation that the device offers.
struct DeviceOperation {
  hy_operation operation{};
  uint32_t max_extent = 0;  // of any axis of any operand
  std::string name;
  std::string access;  // as hy_entry.access
};

class OperationTable {
 public:
  // The bytes may be damaged. An operation that the device does not offer is Code::unsupported.
  // The backend must outlive the table.
  static Result<std::unique_ptr<OperationTable>> load(const Backend& backend,
                                                      std::span<const std::byte> bytes);

  explicit OperationTable(const Backend& backend) : backend_(backend) {}
  OperationTable(const OperationTable&) = delete;
  OperationTable& operator=(const OperationTable&) = delete;
  ~OperationTable();

  // The entries, as a driver would have given them.
  hy_executable executable() const {
    return {nullptr, entries_.data(), static_cast<uint32_t>(entries_.size())};
  }
  const DeviceOperation& at(size_t ordinal) const { return operations_[ordinal]; }

 private:
  Status prepare(DeviceOperation& each);

  const Backend& backend_;
  std::vector<DeviceOperation> operations_;
  std::vector<hy_entry> entries_;  // of the operations that have been prepared
};

}  // namespace halyard::detail
