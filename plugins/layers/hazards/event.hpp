// What an operation, or one call by the host, does to memory.
#pragma once

#include "common/names.hpp"
#include "hazards/happens_before.hpp"

namespace halyard::hazards {

enum class Effect {
  read,
  write,
  atomic,      // a write that does not race with other atomic writes
  undeclared,  // a binding whose kernel does not declare its access
  allocate,
  free,
};

// What one command does to one range of bytes.
struct Use {
  static constexpr uint32_t none = UINT32_MAX;

  uint64_t object = 0;  // a buffer or a file
  uint64_t begin = 0;
  uint64_t end = 0;
  Effect effect = Effect::read;
  const char* action = "";  // such as "fill"
  plugin::SharedName kernel{};
  uint32_t binding = none;
  uint32_t command = 0;
  uint32_t stage = 0;  // the number of barriers before the command
  bool loose = false;  // the kernel touches only a part of the range, which is not known
};

// An operation, or one access by the host, with its place in the happens-before order.
struct Event {
  explicit Event(HappensBefore& order) : order(order) {}
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event() {
    if (stamp.number != 0) {
      order.release(stamp);
    }
  }

  HappensBefore& order;
  Stamp stamp;
  std::vector<Use> uses;  // in the order of their commands
  std::string origin;     // such as "operation 7 on queue 0 of vulkan://0"
  bool in_command_buffer = false;
};

// One use by one event.
struct Access {
  std::shared_ptr<const Event> event;
  const Use* use = nullptr;

  explicit operator bool() const { return use != nullptr; }
  bool operator==(const Access& other) const { return use == other.use; }
};

// Lists what an operation does to memory. `is_loose` says, for each command, whether its kernel has
// loose bindings (HY_OBJECT_LOOSE_BINDINGS).
std::vector<Use> uses_of(const hy_layer_operation& operation, const plugin::Names& names,
                         const std::vector<bool>& is_loose);

// Describes an access for a report, such as `binding 2 of kernel add writes bytes [0, 16): command
// 3 of operation 7 on ...`.
std::string describe(const Access& access);

}  // namespace halyard::hazards
