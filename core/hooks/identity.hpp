// The id and the name by which layers and hang reports know an object.
#pragma once

#include <atomic>
#include <memory>
#include <string>

namespace halyard::detail {

namespace layers {
class Hooks;
}  // namespace layers

// Objects, operations and scopes take their ids from this one series, which never returns 0.
inline uint64_t next_id() {
  static std::atomic<uint64_t> last = 0;
  return last.fetch_add(1, std::memory_order_relaxed) + 1;
}

class Identity {
 public:
  Identity() = default;
  Identity(const Identity&) = delete;
  Identity& operator=(const Identity&) = delete;
  ~Identity() { retire(); }

  uint64_t id() const { return id_; }
  // The name is empty until it is set.
  std::string name() const;
  // The name is cut off at the first NUL.
  void set_name(std::string_view name) const;

  // Tells the layers that know the object that it has been destroyed. The owner calls this before
  // the destructor does if layers hold pointers to something that the owner is about to destroy.
  void retire() {
    if (newest_layer_.load(std::memory_order_relaxed) != 0) {
      report_destruction();
    }
  }

 private:
  friend class layers::Hooks;

  void report_destruction();

  uint64_t id_ = next_id();
  // These two members rarely change, so the process-wide LayerList::identity_mutex guards them.
  mutable std::unique_ptr<std::string> name_;
  mutable std::atomic<uint32_t> newest_layer_ = 0;  // layers up to this number know the object
};

}  // namespace halyard::detail
