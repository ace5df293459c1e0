#include "backend/abilities.hpp"

#include <bit>

#include "backend/offers.hpp"
#include "backend/targets.hpp"
#include "support/error.hpp"
#include "support/sized.hpp"
#include "support/text.hpp"

namespace halyard::detail {
namespace {

class AbilityChooser {
 public:
  AbilityChooser(const Driver& driver, hy_device* device, const char* disabled)
      : driver_(driver),
        device_(device),
        disabled_(split_nonempty(disabled ? disabled : "", ',')) {}

  // Whether an ability that may be disabled is in use.
  bool use(const char* name, bool present) {
    choices_.emplace_back(name);
    if (!present || std::ranges::count(disabled_, name) > 0) {
      return false;
    }
    in_use.emplace_back(name);
    return true;
  }

  template <class Table>
  void find(Table& table, const char* name) const {
    assert_driver_may_be_called();
    const auto find = driver_.device.find_extension;
    table = read_sized(static_cast<const Table*>(find ? find(device_, name, 1) : nullptr));
  }

  template <class Table>
  void use_extension(Table& table, const char* name) {
    // A driver may do work to answer, such as loading a library.
    if (std::ranges::count(disabled_, name) == 0) {
      find(table, name);
    }
    if (!use(name, table.size != 0)) {
      table = {};
    }
  }

  // For an extension that the core cannot stand in for, and that therefore cannot be disabled.
  template <class Table>
  void use_essential_extension(Table& table, const char* name) {
    find(table, name);
    if (table.size != 0) {
      in_use.emplace_back(name);
    }
  }

  Status check_disabled() const {
    for (const std::string& name : disabled_) {
      if (std::ranges::count(choices_, name) == 0) {
        return error(Code::invalid_argument, "cannot disable '{}': the choices are {}", name,
                     listed(choices_));
      }
    }
    return {};
  }

  std::vector<std::string> in_use;

 private:
  const Driver& driver_;
  hy_device* device_;
  std::vector<std::string> disabled_;
  std::vector<std::string> choices_;
};

const char* find_flaw(const Abilities& abilities, const Description& description) {
  const auto uses_dma = [](const hy_heap_info& heap) { return (heap.flags & HY_HEAP_DMA) != 0; };
  const auto is_non_coherent = [&](const hy_heap_info& heap) {
    return (heap.flags & HY_HEAP_NON_COHERENT) != 0 && !uses_dma(heap);
  };
  if (std::ranges::any_of(description.heaps, uses_dma) &&
      !(abilities.dma.write && abilities.dma.read)) {
    return "it has a heap for DMA, but no dma extension with both functions";
  }
  if (std::ranges::any_of(description.heaps, is_non_coherent) &&
      !(abilities.non_coherent.flush && abilities.non_coherent.invalidate)) {
    return "it has a non-coherent heap, but no non_coherent extension";
  }
  if (const hy_host_import_extension& table = abilities.host_import;
      table.size != 0 &&
      !(table.import_memory && table.release && std::has_single_bit(table.alignment))) {
    return "its host_import extension lacks a function, or an alignment that is a power of two";
  }
  if (abilities.abort.size != 0 && !abilities.abort.abort) {
    return "its abort extension lacks the function";
  }
  if ((abilities.counters.size != 0 && !abilities.counters.read) ||
      (abilities.faults.size != 0 && !abilities.faults.inject)) {
    return "its counters or faults extension lacks the function";
  }
  if (abilities.prepared.size != 0 && !abilities.prepared.release) {
    return "its prepared extension lacks release";
  }
  const hy_interop_extension& interop = abilities.interop;
  if (((interop.allocate_shared || interop.import_memory) && !interop.release_memory) ||
      (interop.import_sync && !interop.release_sync)) {
    return "its interop extension lacks release_memory or release_sync";
  }
  if (abilities.collectives.size != 0 && !is_complete(abilities.collectives)) {
    return "its collectives extension lacks a required function, or a protocol of 1 to 31 bytes";
  }
  return nullptr;
}

}  // namespace

bool is_complete(const hy_transport& transport) {
  return transport.create && transport.connect && transport.start && transport.leave &&
         transport.destroy && transport.protocol && *transport.protocol != '\0' &&
         std::strlen(transport.protocol) <= longest_protocol;
}

void Abilities::add_own_formats(std::vector<std::string>& formats) const {
  // A driver may list the format itself, so that it shows before the device is open.
  std::erase(formats, HY_OPERATIONS_FORMAT);
  if (operations.size != 0) {
    formats.emplace_back(HY_OPERATIONS_FORMAT);
  }
}

Result<Abilities> Abilities::choose(const Driver& driver, hy_device* device, const DeviceUri& uri,
                                    Description& description) {
  Abilities abilities;
  AbilityChooser chooser(driver, device, uri.option_text("disable"));
  if (chooser.use("semaphore", driver.semaphore.submit != nullptr)) {
    abilities.semaphore = driver.semaphore;
  }
  if (abilities.semaphore.submit || !driver.device.submit) {
    abilities.submit_batch = driver.semaphore.submit;
  }
  if (chooser.use("fence", driver.fence.wait != nullptr)) {
    abilities.fence = driver.fence;
  }
  const bool polls = driver.device.poll && (description.limits.flags & HY_DEVICE_WAITERS_POLL);
  abilities.waiters_poll = chooser.use("waiters_poll", polls && !driver.fence.wait);
  chooser.use_essential_extension(abilities.non_coherent, HY_EXTENSION_NON_COHERENT);
  chooser.use_essential_extension(abilities.dma, HY_EXTENSION_DMA);
  chooser.use_extension(abilities.host_import, HY_EXTENSION_HOST_IMPORT);
  chooser.use_extension(abilities.abort, HY_EXTENSION_ABORT);
  chooser.use_extension(abilities.prepared, HY_EXTENSION_PREPARED);
  chooser.use_extension(abilities.timestamps, HY_EXTENSION_TIMESTAMPS);
  chooser.use_extension(abilities.interop, HY_EXTENSION_INTEROP);
  chooser.use_extension(abilities.collectives, HY_EXTENSION_COLLECTIVES);
  chooser.use_extension(abilities.operations, HY_EXTENSION_OPERATIONS);
  chooser.use_extension(abilities.counters, HY_EXTENSION_COUNTERS);
  chooser.use_extension(abilities.faults, HY_EXTENSION_FAULTS);
  hy_target_extension target{};
  chooser.use_extension(target, HY_EXTENSION_TARGET);

  DeviceInfo& info = description.info;
  if (!chooser.use("dispatch_indirect",
                   std::ranges::any_of(info.queues, &QueueInfo::dispatch_indirect))) {
    for (size_t i = 0; i < info.queues.size(); ++i) {
      info.queues[i].dispatch_indirect = false;
      description.queues[i].flags &= ~HY_QUEUE_DISPATCH_INDIRECT;
    }
  }
  HALYARD_TRY(chooser.check_disabled());
  if (!driver.device.load_executable &&
      std::ranges::any_of(info.formats, [](auto& name) { return name != HY_OPERATIONS_FORMAT; })) {
    return broken_rule("tables-complete", "it lists a format, but lacks device.load_executable");
  }
  if (const char* flaw = find_flaw(abilities, description)) {
    return broken_rule("tables-complete", flaw);
  }
  if (target.size != 0) {
    if (!target.backend || *target.backend == '\0') {
      return broken_rule("tables-complete", "its target extension names no back end");
    }
    abilities.target = std::make_shared<const KernelTarget>(read_target(target));
  }
  HALYARD_ASSIGN(abilities.offers, read_offers(abilities.operations, description.limits));
  abilities.add_own_formats(info.formats);
  info.abilities = std::move(chooser.in_use);
  info.shared_types = read_names(abilities.interop.shared_types);
  return abilities;
}

}  // namespace halyard::detail
