#include "program/state_copy.hpp"

#include <algorithm>
#include <unordered_map>

#include "hal/objects.hpp"
#include "hal/pending_tensors.hpp"

namespace halyard::detail {
namespace {

class StateCopier {
 public:
  // Notes what has to be copied for an object that a changing global holds.
  Status plan(vm::Object& object) {
    if (const auto* fence = vm::cast<hal::FenceObject>(&object)) {
      complete_.extend(fence->fence);
    } else if (changeability_of(object) == Changeability::never) {
      return {};
    } else if (const auto* buffer = vm::cast<hal::BufferObject>(&object)) {
      plan_range(buffer->range);
    } else if (const auto* bytes = vm::cast<vm::Buffer>(&object)) {
      host_bytes_.push_back(bytes);
    } else if (const auto* list = vm::cast<vm::List>(&object)) {
      copies_[&object] = vm::make<vm::List>(list->element());
    } else {
      return error(Code::unsupported,
                   "its state holds a {}, which cannot be copied; load it again instead",
                   object.type().name);
    }
    return {};
  }

  Status copy_bytes(const hal::Interruption& interruption) {
    // This fails if an earlier call lost the state.
    HALYARD_TRY(interruption.wait(complete_));
    HALYARD_TRY(check_host_bytes_are_apart());
    Fence copied;
    for (auto& [key, part] : parts_) {
      const Device device = part.original.buffer.device();
      const Memory memory = part.original.buffer.fast_to_read() ? Memory::mappable : Memory::device;
      HALYARD_ASSIGN(part.copy, device.allocate(part.original.length, memory));
      const Timepoint done = Semaphore::create().at(1);
      HALYARD_TRY(device.queue().copy({}, done, part.original, part.copy));
      copied.insert(done);
    }
    for (const vm::Buffer* original : host_bytes_) {
      const int64_t size = std::ssize(original->bytes());
      HALYARD_ASSIGN(vm::Ref<vm::Buffer> copy, vm::Buffer::allocate(size));
      HALYARD_ASSIGN(const auto target, copy->writable_range(0, size));
      std::ranges::copy(original->bytes(), target.begin());
      copies_[original] = std::move(copy);
    }
    return interruption.wait(copied);
  }

  // Makes a new object for each one that holds something copied, from the innermost kind outwards.
  Status rebuild(std::span<vm::Object* const> objects) {
    for (const bool is_allocation : {true, false}) {
      for (vm::Object* object : objects) {
        auto* buffer = vm::cast<hal::BufferObject>(object);
        if (buffer != nullptr && (&buffer->allocation() == buffer) == is_allocation) {
          rebuild_buffer(*buffer);
        }
      }
    }
    for (vm::Object* object : objects) {
      if (const auto* view = vm::cast<hal::BufferView>(object)) {
        HALYARD_TRY(rebuild_view(*view));
      } else if (const auto* commands = vm::cast<hal::CommandBufferObject>(object)) {
        rebuild_commands(*commands);
      }
    }
    for (vm::Object* object : objects) {
      if (const auto* list = vm::cast<vm::List>(object)) {
        HALYARD_TRY(fill_list(*list));
      }
    }
    return {};
  }

  // The object's copy, or the object itself if the fork shares it.
  template <class T>
  vm::Ref<T> replacement(T* object) const {
    const auto found = copies_.find(object);
    return vm::Ref<T>(found != copies_.end() ? static_cast<T*>(found->second.get()) : object);
  }

 private:
  // The stretch of one buffer that covers every range of it that the state holds.
  struct Part {
    Range original;
    Buffer copy{};
  };

  static const void* key_of(const Range& range) { return Access::state(range.buffer).get(); }

  void plan_range(const Range& range) {
    // Each range keeps its alignment in the copy.
    constexpr uint64_t alignment = 4096;
    if (range.length == 0) {
      return;
    }
    Range& known = parts_.try_emplace(key_of(range), Part{range}).first->second.original;
    const uint64_t end = std::max(known.offset + known.length, range.offset + range.length);
    known.offset = std::min(known.offset, range.offset) / alignment * alignment;
    known.length = end - known.offset;
  }

  // A program in an inline execution model can reach the same memory through two objects, and
  // their copies would drift apart.
  Status check_host_bytes_are_apart() const {
    std::vector<std::span<const std::byte>> spans;
    std::ranges::transform(host_bytes_, std::back_inserter(spans), &vm::Buffer::bytes);
    for (const auto& [key, part] : parts_) {
      if (const Range& range = part.original; !host_bytes_.empty() && range.buffer.fast_to_read()) {
        HALYARD_ASSIGN(const Mapping mapping,
                       range.buffer.map(MapAccess::read, range.offset, range.length));
        spans.emplace_back(mapping.bytes());
      }
    }
    std::erase_if(spans, [](const auto& span) { return span.empty(); });
    std::ranges::sort(spans, {}, [](const auto& span) { return span.data(); });
    const auto overlap = [](const auto& a, const auto& b) {
      return std::less()(b.data(), a.data() + a.size());
    };
    if (std::ranges::adjacent_find(spans, overlap) != spans.end()) {
      return {Code::unsupported,
              "its state holds two host buffers over the same bytes; load it again instead"};
    }
    return {};
  }

  void rebuild_buffer(hal::BufferObject& buffer) {
    const Range& range = buffer.range;
    const auto found = parts_.find(key_of(range));
    const Range* copied = found != parts_.end() ? &found->second.original : nullptr;
    if (copied == nullptr || buffer.is_immutable() || range.offset < copied->offset ||
        range.offset + range.length > copied->offset + copied->length) {
      buffer.allocation().is_shared_with_fork = true;
      return;
    }
    Range moved(found->second.copy, range.offset - copied->offset, range.length);
    if (&buffer.allocation() != &buffer) {
      const vm::Ref<hal::BufferObject> allocation = replacement(&buffer.allocation());
      copies_[&buffer] = vm::make<hal::BufferObject>(std::move(moved), *allocation);
      return;
    }
    auto copy = vm::make<hal::BufferObject>(std::move(moved));
    copy->owners = buffer.owners.load();
    copies_[&buffer] = std::move(copy);
  }

  Status rebuild_view(const hal::BufferView& view) {
    if (const auto buffer = replacement(view.buffer.get()); buffer != view.buffer) {
      const TensorState& old = hal::state_of(view.tensor);
      HALYARD_ASSIGN(Tensor tensor, hal::make_tensor(buffer->range, old.element, old.shape));
      copies_[&view] = vm::make<hal::BufferView>(std::move(tensor), buffer, view.encoding);
    }
    return {};
  }

  // The recorded commands are shared, as they reach every mutable buffer through a slot.
  void rebuild_commands(const hal::CommandBufferObject& original) {
    std::vector<vm::Ref<hal::BufferObject>> slots;
    slots.reserve(original.extra_slots.size());
    for (const vm::Ref<hal::BufferObject>& buffer : original.extra_slots) {
      slots.push_back(replacement(buffer.get()));
    }
    if (original.commands && slots != original.extra_slots) {
      auto copy = vm::make<hal::CommandBufferObject>(*original.device, original.slot_count,
                                                     original.is_reusable);
      copy->commands = original.commands;
      copy->offloaded = original.offloaded;
      copy->uses = original.uses;
      copy->extra_slots = std::move(slots);
      copies_[&original] = std::move(copy);
    }
  }

  Status fill_list(const vm::List& original) {
    auto& copy = static_cast<vm::List&>(*copies_.at(&original));
    for (const vm::Value& item : original.values()) {
      vm::Object* object = vm::cast<vm::Object>(item);
      HALYARD_TRY(copy.append(object != nullptr ? vm::Value(replacement(object)) : item));
    }
    return {};
  }

  Fence complete_;
  std::map<const void*, Part> parts_;
  std::vector<const vm::Buffer*> host_bytes_;
  std::unordered_map<const vm::Object*, vm::Ref<vm::Object>> copies_;
};

}  // namespace

Status copy_mutable_objects(const MutableState& state, const vm::Context& forked,
                            const hal::Interruption& interruption) {
  std::vector<vm::Ref<vm::Object>> all;
  std::vector<vm::Ref<vm::Object>> changing;
  for (const auto& instance : forked.instances()) {
    for (uint32_t i = 0; i < instance->global_refs.size(); ++i) {
      all.push_back(instance->global_refs[i]);
      if (state.may_change(*instance, i)) {
        changing.push_back(all.back());
      }
    }
  }
  StateCopier copier;
  for (vm::Object* object : objects_held_by(changing)) {
    HALYARD_TRY(copier.plan(*object));
  }
  HALYARD_TRY(copier.copy_bytes(interruption));
  HALYARD_TRY(copier.rebuild(objects_held_by(all)));
  for (const auto& instance : forked.instances()) {
    for (vm::Ref<vm::Object>& global : instance->global_refs) {
      global = copier.replacement(global.get());
    }
  }
  return {};
}

}  // namespace halyard::detail
