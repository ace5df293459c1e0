// The functions of allocators, buffers and buffer views.
#include <algorithm>

#include "hal/exports.hpp"
#include "hal/pending_tensors.hpp"
#include "hal/tensors.hpp"
#include "support/text.hpp"

namespace halyard::hal {
namespace {

Ref<BufferObject> whole_buffer(const Buffer& buffer, uint32_t usage) {
  return vm::make<BufferObject>(buffer.range(0, buffer.size()), nullptr, usage);
}

Result<Ref<BufferObject>> allocate(const AllocatorObject& allocator, uint64_t /*affinity*/,
                                   uint32_t memory_types, uint32_t usage, uint64_t size) {
  HALYARD_ASSIGN(const Buffer buffer,
                 allocator.device.allocate(size, AllocatorObject::memory_for(memory_types)));
  return whole_buffer(buffer, usage);
}

Result<Ref<BufferObject>> import_bytes(const AllocatorObject& allocator, bool only_try,
                                       uint64_t /*affinity*/, uint32_t memory_types, uint32_t usage,
                                       const vm::Buffer& source, int64_t offset, int64_t length) {
  const bool constant = (usage & immutable_usage) != 0;
  if (!constant && !source.writable()) {
    return invalid("read-only bytes can be imported only as a constant");
  }
  if (length == -1 && offset >= 0) {
    length = std::ssize(source.bytes()) - offset;
  }
  HALYARD_ASSIGN(const auto bytes, source.range(offset, length));
  const Device& device = allocator.device;
  if (!constant) {
    const Result<Buffer> imported = import_bindable(device, bytes, source.owner());
    if (!imported.ok() && !only_try) {
      return imported.status();
    }
    return imported.ok() ? whole_buffer(*imported, usage) : Ref<BufferObject>();
  }
  if (const Buffer imported = import_constant(device, bytes, source.owner())) {
    imported.set_name("constants");
    return whole_buffer(imported, usage);
  }
  if (only_try) {
    return Ref<BufferObject>();
  }
  HALYARD_ASSIGN(const Buffer copy,
                 device.upload(bytes, AllocatorObject::memory_for(memory_types)));
  copy.set_name("constants");
  return whole_buffer(copy, usage);
}

// For memory that several devices use: the lead if it is one of them, and otherwise the first.
Result<std::tuple<Ref<DeviceObject>, uint64_t>> select_allocator(
    State& state, uint32_t /*memory_types*/, uint32_t /*usage*/, uint64_t /*flags*/,
    Repeated<DeviceObject&, uint64_t> candidates) {
  if (candidates.empty()) {
    return invalid("there is no device to choose from");
  }
  size_t chosen = 0;
  for (size_t i = 0; i < candidates.size(); ++i) {
    chosen = &std::get<0>(candidates[i]) == state.lead ? i : chosen;
  }
  const auto [device, affinity] = candidates[chosen];
  return std::tuple(Ref<DeviceObject>(&device), affinity);
}

void preserve(BufferObject& buffer) { ++buffer.allocation().owners; }
bool discard(BufferObject& buffer) { return --buffer.allocation().owners == 0; }
bool is_terminal(BufferObject& buffer) { return buffer.allocation().owners == 1; }

// The compiler labels what it has no name for, as in a file from PyTorch, "tensor".
std::string name_of(const BufferObject& buffer, const vm::Buffer& label) {
  return buffer.input && label.text() == "tensor" ? fmt::format("input{}", *buffer.input)
                                                  : std::string(label.text());
}

// Buffers have no usage, and the core says if a device cannot reach one when it is used.
Status assert_buffer(const BufferObject& buffer, const vm::Buffer& label, const AllocatorObject&,
                     uint64_t minimum_length, uint32_t /*memory_types*/, uint32_t /*usage*/) {
  if (buffer.range.length < minimum_length) {
    return invalid("the buffer for {} has {}, but needs {}", name_of(buffer, label),
                   counted(buffer.range.length, "byte"), minimum_length);
  }
  return {};
}

uint64_t buffer_length(const BufferObject& buffer) { return buffer.range.length; }

Result<Range> word_in(const BufferObject& buffer, uint64_t offset, uint32_t length) {
  if (length > sizeof(uint32_t)) {
    return invalid("a load or store moves at most 4 bytes, not {}", length);
  }
  return buffer.part(offset, length);
}

Result<uint32_t> load(const BufferObject& buffer, uint64_t offset, uint32_t length) {
  HALYARD_ASSIGN(const Range range, word_in(buffer, offset, length));
  uint32_t word = 0;
  HALYARD_TRY(
      range.buffer.read(std::as_writable_bytes(std::span(&word, 1)).first(length), range.offset));
  return word;
}

Status store(uint32_t word, const BufferObject& buffer, uint64_t offset, uint32_t length) {
  HALYARD_ASSIGN(const Range range, word_in(buffer, offset, length));
  return range.buffer.write(std::as_bytes(std::span(&word, 1)).first(length), range.offset);
}

Result<Ref<BufferObject>> subspan(BufferObject& buffer, uint64_t offset, uint64_t length) {
  if (offset == 0 && length == buffer.range.length) {
    return Ref<BufferObject>(&buffer);
  }
  HALYARD_ASSIGN(Range range, buffer.part(offset, length));
  return vm::make<BufferObject>(std::move(range), buffer);
}

std::vector<uint64_t> to_vector(Repeated<uint64_t> extents) {
  std::vector<uint64_t> shape;
  shape.reserve(extents.size());
  for (const uint64_t extent : extents) {
    shape.push_back(extent);
  }
  return shape;
}

Result<Ref<BufferView>> create_view(BufferObject& source, uint64_t offset, uint64_t length,
                                    Element element, uint32_t encoding, Repeated<uint64_t> shape) {
  HALYARD_ASSIGN(Ref<BufferObject> buffer, subspan(source, offset, length));
  HALYARD_ASSIGN(Tensor tensor, make_tensor(buffer->range, element, to_vector(shape)));
  return vm::make<BufferView>(std::move(tensor), std::move(buffer), encoding);
}

Status assert_view(State& state, const BufferView& view, const vm::Buffer& label, Element element,
                   uint32_t encoding, Repeated<uint64_t> shape) {
  const std::span<const uint64_t> actual = view.tensor.shape();
  if (actual.size() != shape.size()) {
    // The program has filled in its dynamic extents from the wrong axes, so they would mislead.
    return invalid("{} is {}, but must be {} with {}", name_of(*view.buffer, label),
                   type_name(view.tensor.element(), actual), type_name(element, {}),
                   counted(shape.size(), "dimension"));
  }
  bool fits = elements_fit(view.tensor.element(), element);
  for (size_t i = 0; fits && i < actual.size(); ++i) {
    fits = actual[i] == shape[i];
  }
  if (!fits) {
    return invalid("{} is {}, but must be {}", name_of(*view.buffer, label),
                   type_name(view.tensor.element(), actual), type_name(element, to_vector(shape)));
  }
  constexpr uint32_t any_encoding = 0;
  if (encoding != any_encoding && encoding != view.encoding) {
    return invalid("{} has the encoding {}, but must have {}", label.text(), view.encoding,
                   encoding);
  }
  if (element == Element::i8 && view.tensor.element() == Element::ui8) {
    return state.assumed_signs.check_unsigned_input(label.text());
  }
  return {};
}

Ref<BufferObject> view_buffer(const BufferView& view) { return view.buffer; }
Element view_element(const BufferView& view) { return view.tensor.element(); }
uint32_t view_encoding(const BufferView& view) { return view.encoding; }
uint32_t view_rank(const BufferView& view) { return view.tensor.shape().size(); }

Result<uint64_t> view_extent(const BufferView& view, uint32_t axis) {
  const std::span<const uint64_t> shape = view.tensor.shape();
  if (axis >= shape.size()) {
    return invalid("a tensor is {}, but must have at least {}",
                   type_name(view.tensor.element(), shape),
                   counted(uint64_t{axis} + 1, "dimension"));
  }
  return shape[axis];
}

Status trace(State& state, const vm::Buffer& key, Repeated<const BufferView&> views) {
  std::vector<Tensor> tensors;
  for (const BufferView& view : views) {
    // The sink may keep the tensor, whose bytes are still the program's or its caller's.
    state_of(view.tensor).shares_bytes = true;
    tensors.push_back(view.tensor);
  }
  return state.trace_sink(key.text(), tensors);
}

}  // namespace

ExportList buffer_exports() {
  return {
      native<allocate>("allocator.allocate", "0rIiiI_r"),
      native<import_bytes>("allocator.import", "0riIiirII_r"),
      native<select_allocator>("allocator.select", "0iiICrID_rI"),
      native<discard>("buffer.allocation.discard", "0r_i"),
      native<is_terminal>("buffer.allocation.is_terminal", "0r_i"),
      native<preserve>("buffer.allocation.preserve", "0r_v"),
      native<assert_buffer>("buffer.assert", "0rrrIii_v"),
      native<buffer_length>("buffer.length", "0r_I"),
      native<load>("buffer.load", "0rIi_i"),
      native<store>("buffer.store", "0irIi_v"),
      native<subspan>("buffer.subspan", "0rII_r"),
      native<assert_view>("buffer_view.assert", "0rriiCID_v"),
      native<view_buffer>("buffer_view.buffer", "0r_r"),
      native<create_view>("buffer_view.create", "0rIIiiCID_r"),
      native<view_extent>("buffer_view.dim", "0ri_I"),
      native<view_element>("buffer_view.element_type", "0r_i"),
      native<view_encoding>("buffer_view.encoding_type", "0r_i"),
      native<view_rank>("buffer_view.rank", "0r_i"),
      native<trace>("buffer_view.trace", "0rCrD_v"),
  };
}

}  // namespace halyard::hal
