#include "parameters/module.hpp"

#include <algorithm>

#include "hal/access.hpp"
#include "hal/objects.hpp"
#include "hal/tensors.hpp"
#include "parameters/batch.hpp"
#include "parameters/suggestions.hpp"
#include "support/text.hpp"
#include "vm/buffer.hpp"
#include "vm/list.hpp"
#include "vm/native.hpp"

namespace halyard::parameters {
namespace {

using hal::BufferObject;
using hal::DeviceObject;
using hal::FenceObject;

// A program's request comes as two tables, with a row in each for every parameter.
struct KeyRow {
  uint32_t offset;
  uint32_t length;
};

struct SpanRow {
  uint64_t parameter_offset;
  uint64_t buffer_offset;
  uint64_t length;
};

struct Slice : SpanRow {
  const Entry* entry;
};

template <class Row>
Row row_of(const vm::Buffer& table, size_t index) {
  Row row{};
  std::memcpy(&row, table.bytes().data() + index * sizeof(Row), sizeof(Row));
  return row;
}

// A buffer over a parameter's own bytes, or an empty handle if it has to be a copy.
Buffer in_place(const DeviceObject& device, const Slice& slice) {
  const Source& source = *slice.entry->source;
  const uint64_t start = slice.entry->offset + slice.parameter_offset;
  if (source.memory.empty() || source.writable || !slice.entry->splat.empty()) {
    return {};
  }
  return hal::import_constant(device.device, source.memory.subspan(start, slice.length),
                              source.owner);
}

class Provider final : public vm::ModuleState {
 public:
  Provider(std::vector<ScopedParameters> sets, const ProgressSink& sink,
           std::shared_ptr<Usage> usage)
      : sets_(std::move(sets)),
        progress_(sink ? std::make_shared<Progress>(sink) : nullptr),
        usage_(std::move(usage)) {}
  ~Provider() override {
    if (progress_) {
      progress_->drop_sink();
    }
  }

  Result<vm::Ref<vm::List>> load(DeviceObject& device, uint64_t affinity, const FenceObject* wait,
                                 const FenceObject* signal, const vm::Buffer* scope,
                                 uint64_t /*target_affinity*/, uint32_t memory_types,
                                 uint32_t usage, const vm::Buffer& keys, const vm::Buffer& names,
                                 const vm::Buffer& spans) {
    HALYARD_ASSIGN(const std::vector<Slice> slices,
                   resolve(Access::read, scope, keys, names, spans));
    Batch batch(device, affinity, hal::fence_of(wait), progress_);
    std::vector<Buffer> imported;
    uint64_t to_copy = 0;
    for (const Slice& slice : slices) {
      imported.push_back((usage & hal::immutable_usage) != 0 ? in_place(device, slice) : Buffer());
      to_copy += imported.back() ? 0 : slice.length;
    }
    HALYARD_TRY(expect(to_copy));

    const auto list = vm::make<vm::List>(
        vm::ElementType{vm::ElementType::Kind::reference, &vm::type_of<BufferObject>});
    for (size_t index = 0; index < slices.size(); ++index) {
      const Slice& slice = slices[index];
      Range range(imported[index], 0, slice.length);
      if (imported[index]) {
        usage_->note_use_in_place(*slice.entry);
      } else {
        HALYARD_ASSIGN(
            range.buffer,
            batch.allocate(slice.length, hal::AllocatorObject::memory_for(memory_types)));
        HALYARD_TRY(batch.read(*slice.entry, slice.parameter_offset, range));
      }
      range.buffer.set_name(slice.entry->name);
      HALYARD_TRY(list->append(vm::make<BufferObject>(
          std::move(range), vm::Ref<DeviceObject>(imported[index] ? nullptr : &device), usage)));
    }
    HALYARD_TRY(batch.finish(hal::fence_of(signal)));
    return list;
  }

  Status gather(const DeviceObject& device, uint64_t affinity, const FenceObject* wait,
                const FenceObject* signal, const vm::Buffer* scope, const BufferObject& target,
                const vm::Buffer& keys, const vm::Buffer& names, const vm::Buffer& spans) {
    HALYARD_ASSIGN(const std::vector<Slice> slices,
                   resolve(Access::read, scope, keys, names, spans));
    uint64_t to_copy = 0;
    for (const Slice& slice : slices) {
      HALYARD_TRY(target.part(slice.buffer_offset, slice.length).status());
      to_copy += slice.length;
    }
    HALYARD_TRY(expect(to_copy));
    Batch batch(device, affinity, hal::fence_of(wait), progress_);
    for (const Slice& slice : slices) {
      HALYARD_TRY(batch.read(*slice.entry, slice.parameter_offset,
                             *target.part(slice.buffer_offset, slice.length)));
    }
    return batch.finish(hal::fence_of(signal));
  }

  // Nothing is written unless all of it can be.
  Status scatter(const DeviceObject& device, uint64_t affinity, const FenceObject* wait,
                 const FenceObject* signal, const BufferObject& source, const vm::Buffer* scope,
                 const vm::Buffer& keys, const vm::Buffer& names, const vm::Buffer& spans) const {
    HALYARD_ASSIGN(const std::vector<Slice> slices,
                   resolve(Access::write, scope, keys, names, spans));
    for (const Slice& slice : slices) {
      HALYARD_TRY(source.part(slice.buffer_offset, slice.length).status());
      if (const Entry& entry = *slice.entry; !entry.splat.empty() || !entry.source->writable) {
        return {Code::failed_precondition,
                fmt::format("the program writes to {}, {}", describe(entry.name),
                            entry.splat.empty()
                                ? "so it needs the parameter mode update, or writable memory"
                                : "which is a splat and has no bytes to change")};
      }
    }
    Batch batch(device, affinity, hal::fence_of(wait), nullptr);
    for (const Slice& slice : slices) {
      HALYARD_TRY(batch.write(*source.part(slice.buffer_offset, slice.length), *slice.entry,
                              slice.parameter_offset));
    }
    return batch.finish(hal::fence_of(signal));
  }

 private:
  enum class Access { read, write };

  Status expect(uint64_t bytes) { return progress_ ? progress_->expect(bytes) : Status(); }

  Result<std::vector<Slice>> resolve(Access access, const vm::Buffer* scope_name,
                                     const vm::Buffer& keys, const vm::Buffer& names,
                                     const vm::Buffer& spans) const {
    const std::string_view scope = scope_name ? scope_name->text() : "";
    const size_t count = keys.bytes().size() / sizeof(KeyRow);
    if (keys.bytes().size() % sizeof(KeyRow) != 0 ||
        spans.bytes().size() != count * sizeof(SpanRow)) {
      return invalid("the tables of keys and spans, of {} and {} bytes, do not match",
                     keys.bytes().size(), spans.bytes().size());
    }
    std::vector<const Catalogue*> catalogues;
    for (const ScopedParameters& set : sets_) {
      if (set.scope == scope) {
        catalogues.push_back(detail::RuntimeAccess::state(set.parameters).get());
      }
    }
    std::vector<Slice> slices;
    std::set<const Source*> sources;
    for (size_t index = 0; index < count; ++index) {
      const auto key = row_of<KeyRow>(keys, index);
      HALYARD_TRY(names.range(key.offset, key.length).status());
      const std::string_view name = names.text().substr(key.offset, key.length);
      HALYARD_ASSIGN(const Catalogue* holder, look_up(catalogues, scope, name));
      const Entry& entry = *holder->find(name);
      if (sources.insert(entry.source.get()).second) {
        HALYARD_TRY(check_unchanged(*entry.source, name));
      }
      const Slice& slice = slices.emplace_back(Slice{row_of<SpanRow>(spans, index), &entry});
      const Status fits = check_slice(entry, slice.parameter_offset, slice.length);
      if (fits.ok() && access == Access::read && !holder->unchecked) {
        usage_->note_read(scope, entry, slice.parameter_offset, slice.length);
      }
      if (!fits.ok()) {
        return fits.with_context(describe(name, scope));
      }
    }
    return slices;
  }

  // The catalogue that has the name.
  Result<const Catalogue*> look_up(std::span<const Catalogue* const> catalogues,
                                   std::string_view scope, std::string_view name) const {
    const Catalogue* holder = nullptr;
    for (const Catalogue* catalogue : catalogues) {
      if (catalogue->find(name) == nullptr) {
        continue;
      }
      if (holder != nullptr) {
        return invalid("{} of {} is in both {} and {}", describe(name), describe_scope(scope),
                       holder->origin, catalogue->origin);
      }
      holder = catalogue;
    }
    if (holder != nullptr) {
      return holder;
    }
    std::string message =
        catalogues.empty()
            ? fmt::format("the program needs {} of {}, which was given no parameters",
                          describe(name), describe_scope(scope))
            : fmt::format("{} has no parameter {}; {}", describe_scope(scope), quote_name(name),
                          suggest(catalogues, name));
    const auto elsewhere = std::ranges::find_if(sets_, [&](const ScopedParameters& set) {
      return detail::RuntimeAccess::state(set.parameters)->find(name) != nullptr;
    });
    if (elsewhere != sets_.end()) {
      message += fmt::format("; {} has it, but was given for {}",
                             detail::RuntimeAccess::state(elsewhere->parameters)->origin,
                             describe_scope(elsewhere->scope));
    }
    return Status(Code::not_found, std::move(message));
  }

  const std::vector<ScopedParameters> sets_;
  const std::shared_ptr<Progress> progress_;
  const std::shared_ptr<Usage> usage_;
};

}  // namespace

Result<vm::ModulePtr> create_module(std::vector<ScopedParameters> sets, ProgressSink progress,
                                    std::shared_ptr<Usage> usage) {
  if (std::ranges::any_of(sets, [](const ScopedParameters& set) { return !set.parameters; })) {
    return detail::empty_handle("Parameters");
  }
  const auto module = std::make_shared<vm::Module>();
  module->name = module_name;
  module->sharing = vm::StateSharing::concurrent;
  module->exports = {
      vm::native<&Provider::gather>("gather", "0rIrrrrrrr_v"),
      vm::native<&Provider::load>("load", "0rIrrrIiirrr_r"),
      vm::native<&Provider::scatter>("scatter", "0rIrrrrrrr_v"),
  };
  module->create_state = [sets = std::move(sets), progress = std::move(progress),
                          usage = std::move(usage)] {
    return Result<std::unique_ptr<vm::ModuleState>>(
        std::make_unique<Provider>(sets, progress, usage));
  };
  return vm::ModulePtr(module);
}

}  // namespace halyard::parameters
