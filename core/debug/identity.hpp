// What layers and hang reports know an object by.
#pragma once

#include <memory>
#include <string>

#include "support/access.hpp"

namespace halyard::detail {

namespace layers {
class Hooks;
}  // namespace layers

class Identity {
 public:
  Identity() = default;
  Identity(const Identity&) = delete;
  Identity& operator=(const Identity&) = delete;
  ~Identity() { retire(); }

  uint64_t id() const { return id_; }
  // Empty until it is set.
  std::string name() const;
  // It ends at the first NUL.
  void set_name(std::string_view name) const;

  // Tells the layers that know the object that it is gone, while what they point to is valid.
  void retire() {
    if (newest_layer_.load(std::memory_order_relaxed) != 0) {
      report_destruction();
    }
  }

 private:
  friend class layers::Hooks;

  void report_destruction();

  uint64_t id_ = next_id();
  // These change under one lock for the whole process, as they rarely do.
  mutable std::unique_ptr<std::string> name_;
  mutable std::atomic<uint32_t> newest_layer_ = 0;  // layers up to this number know the object
};

}  // namespace halyard::detail
