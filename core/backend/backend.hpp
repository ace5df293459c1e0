// One open device of a driver: its tables, its description and abilities, and whether it is lost.
// Every call into the driver for this device goes through here.
#pragma once

#include <optional>

#include "backend/abilities.hpp"
#include "backend/driver.hpp"
#include "backend/driver_calls.hpp"
#include "base/lock_order.hpp"
#include "base/process.hpp"
#include "hooks/identity.hpp"
#include "support/error.hpp"
#include "threads/step_forwarder.hpp"

struct hy_core {};

namespace halyard::detail {

class Backend final : public hy_core {
 public:
  // The part of the core that submits work. It is called in an open cascade.
  class Client {
   public:
    // The queue exists, but the serial is whatever the driver gave.
    virtual void work_completed(uint32_t queue, uint64_t serial, const Status& outcome) = 0;
    // Called at each failure, since a later one may add that the hardware has halted.
    virtual void backend_failed(bool is_first_failure) = 0;

   protected:
    ~Client() = default;
  };

  // Hardware that is still running may go on using the memory of the work that it has accepted.
  enum class Hardware { running, halted };

  // `group_id` is the same for devices that are opened together.
  Backend(const Driver& driver, DeviceUri uri, uint64_t group_id);
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  ~Backend();

  // With no index, the driver is given the URI's address. `owner` keeps this object, and the other
  // parts of the same device, in memory. Call `close` in the end even if this fails.
  Status open(std::optional<uint32_t> index, std::weak_ptr<void> owner);
  bool is_open() const { return is_open_; }
  // All memory and executables have been freed.
  void close();

  // A pointer to one part of this device that keeps the whole device in memory.
  template <class Part>
  std::shared_ptr<Part> share(Part& part) const {
    return {owner_.lock(), &part};
  }
  std::shared_ptr<void> owner() const { return owner_.lock(); }

  // The client is set once, and stays alive until `close` has returned.
  void set_client(Client& client) { client_.store(&client, std::memory_order_release); }
  Client& client() const { return *client_.load(std::memory_order_acquire); }

  const Identity& identity() const { return identity_; }
  uint64_t group_id() const { return group_id_; }
  const std::string& uri() const { return description_.info.uri; }
  const DeviceUri& options() const { return options_; }
  // Reads one of the core's options, unless the driver has an option of that name.
  Status core_option(const char* key, uint64_t max, uint64_t& value) const;
  const Description& description() const { return description_; }
  const hy_device_vtable& vtable() const { return vtable_; }
  const Abilities& abilities() const { return abilities_; }
  // The description's `info`, with any host formats that were registered since the device opened.
  // A returned object never changes, and lives as long as the backend.
  const DeviceInfo& current_info() const;

  uint32_t queue_count() const { return description_.queues.size(); }
  Status check_queue(uint32_t index) const;
  bool needs_polling() const { return vtable_.poll != nullptr; }

  bool inherited() const { return process_.inherited(); }
  Status check_process() const { return process_.check("device"); }

  // ---- Calls into the driver. The caller holds no lock. ----

  // A block of the core's own mappable heap has its shadow as its host address.
  Status allocate(uint32_t heap, uint64_t length, hy_memory& memory) const;
  void free(uint32_t heap, hy_memory memory, uint64_t length) const;
  void trim() const;
  Status load_executable(const hy_executable_source& source, hy_executable& loaded) const {
    HALYARD_TRY(check_not_aborted());
    return adopt(call(vtable_.load_executable, &source, &loaded));
  }
  void free_executable(void* handle) const { call(vtable_.free_executable, handle); }
  // Offers consecutive serials of one queue, and sets `accepted` to the count that the driver took.
  // An error belongs to the first submission that was not taken.
  Status submit(std::span<const hy_submission* const> batch, uint32_t& accepted);
  void poll(uint32_t queue, std::chrono::nanoseconds timeout) const {
    call(vtable_.poll, queue, timeout.count());
  }
  Result<std::vector<Counter>> read_counters() const;
  // Asks the driver, once, to stop all running work. The device must have failed already.
  void abort();
  // An aborted driver may be asked only to report work, and to free what it holds.
  Status check_not_aborted() const { return aborted_ ? failure() : Status(); }

  // Calls one of the functions in `abilities`, with the driver's device as its first argument.
  template <class Return, class... Parameters>
  Return call(Return (*function)(hy_device*, Parameters...),
              std::type_identity_t<Parameters>... arguments) const {
    assert_driver_may_be_called();
    HALYARD_ASSERT(is_open_, "the driver's device is open");
    const DriverCall listed(*this, reinterpret_cast<const void*>(function));
    return function(handle_, arguments...);
  }

  // ---- Reports about the device. These three need an open cascade. ----

  void complete(uint32_t queue, uint64_t serial, const Status& outcome);
  // Fails all unfinished and later work.
  void fail(const Status& cause, Hardware hardware);
  // The core can no longer tell what the driver has done, so this fails the device too.
  void report_broken_rule(std::string_view rule, std::string_view how);

  bool has_failed() const { return failure_.has_value(); }
  bool has_halted() const { return halted_; }
  Status failure() const { return failure_.get(); }

 private:
  struct LaterInfo {
    const char* const* formats;
    DeviceInfo info;
    const LaterInfo* earlier;
  };

  // A remote driver may have one thread that both reports completions and reads the replies to its
  // calls. If that thread called the driver, it would wait for a reply that only it can read.
  bool is_remote() const { return vtable_.open_address != nullptr; }
  void move_steps_off_remote_drivers_thread();
  bool has_shadows(uint32_t heap) const {
    return description_.shadowed_heap && heap == description_.mappable_heap;
  }

  const Driver& driver_;
  const hy_device_vtable vtable_ = driver_.device;
  hy_device* handle_ = nullptr;
  bool is_open_ = false;
  std::weak_ptr<void> owner_;
  std::atomic<Client*> client_ = nullptr;
  Abilities abilities_;
  StepForwarder forwarder_;

  Identity identity_;
  ProcessTag process_;
  const uint64_t group_id_;
  const DeviceUri options_;
  Description description_;
  mutable std::atomic<const LaterInfo*> latest_info_ = nullptr;

  FirstError failure_;
  std::atomic<bool> halted_ = false;
  std::atomic<bool> aborted_ = false;
};

}  // namespace halyard::detail
