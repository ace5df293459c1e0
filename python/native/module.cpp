// The module itself, and the conversions that its parts share.
#include <fmt/ranges.h>

#include "compiling.hpp"
#include "halyard/halyard.hpp"
#include "objects.hpp"

namespace halyard::python {

void refuse(std::string cause) { throw Exception({Code::invalid_argument, std::move(cause)}); }

void wrong_type(nb::handle given, const char* wanted) {
  throw nb::type_error(
      fmt::format("expected {}, but got {}", wanted, nb::inst_name(given).c_str()).c_str());
}

uint32_t choose(const std::string& given, std::initializer_list<std::string_view> names) {
  const auto* const found = std::ranges::find(names, given);
  if (found == names.end()) {
    refuse(fmt::format("'{}' is not one of {}", given, fmt::join(names, ", ")));
  }
  return static_cast<uint32_t>(found - names.begin());
}

Fence to_fence(const FenceLike& fences) {
  const nb::object& given = fences.object;
  if (given.is_none()) {
    return {};
  }
  const char* const wanted = "a Fence, such as semaphore.at(1), or a list of them";
  if (nb::isinstance<Fence>(given)) {
    return nb::cast<const Fence&>(given);
  }
  if (!nb::isinstance<nb::iterable>(given)) {
    wrong_type(given, wanted);
  }
  Fence joined;
  for (const nb::handle each : given) {
    if (!nb::isinstance<Fence>(each)) {
      wrong_type(each, wanted);
    }
    joined.extend(nb::cast<const Fence&>(each));
  }
  return joined;
}

Range to_range(const RangeLike& range) {
  const nb::object& given = range.object;
  if (nb::isinstance<BufferObject>(given)) {
    return nb::cast<const BufferObject&>(given).handle;
  }
  if (nb::isinstance<RangeObject>(given)) {
    return nb::cast<const RangeObject&>(given).handle;
  }
  if (!nb::isinstance<TensorObject>(given)) {
    wrong_type(given, "a Buffer, a Range or a Tensor");
  }
  // A range has no fence. Whoever asks for a pending_result gives its fence to the queue.
  const auto& tensor = nb::cast<const TensorObject&>(given);
  if (tensor.possible_devices) {
    tensor.ready();
  }
  return tensor.lend_range();
}

Range to_range(const RangeLike& range, Fence& ready) {
  if (!nb::isinstance<TensorObject>(range.object)) {
    return to_range(range);
  }
  const auto& tensor = nb::cast<const TensorObject&>(range.object);
  Range bytes = tensor.lend_range();
  ready.extend(tensor.handle.ready());
  return bytes;
}

nb::tuple to_shape(std::span<const uint64_t> shape) {
  return nb::tuple(nb::cast(std::vector(shape.begin(), shape.end())));
}

}  // namespace halyard::python

NB_MODULE(_native, module) {
  using namespace halyard::python;
  module.doc() = "The compiled half of the package. Import its names from halyard.";
  attach_to_interpreter();
  // Python never frees what a daemon thread holds, so an innocent program would get the warnings.
  nb::set_leak_warnings(false);
  module.def("report_leaks", nb::set_leak_warnings, "on"_a = true,
             "Lists, at exit, the objects that were never destroyed.");
  module.def("version", halyard::version);
  module.def(
      "set_log_level",
      [](const std::string& level) {
        halyard::set_log_level(
            halyard::LogLevel{choose(level, {"error", "warning", "info", "debug"})});
      },
      "level"_a, "Sets what goes to standard error: 'error', 'warning', 'info' or 'debug'.");
  bind_process_end(module);
  bind_fences(module);
  bind_notifier(module);
  bind_buffers(module);
  bind_arrays(module);
  bind_dlpack(module);
  bind_executables(module);
  bind_channels(module);
  bind_queues(module);
  bind_devices(module);
  bind_descriptions(module);
  bind_debugging(module);
  bind_parameters(module);
  bind_programs(module);
  bind_compiling(module);
}
