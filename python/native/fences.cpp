// Semaphores and fences.
#include "halyard/debug.hpp"
#include "objects.hpp"
#include "write_log.hpp"

namespace halyard::python {

void bind_fences(nb::module_& module) {
  using Cause = Typed<"str | BaseException">;
  using Timeout = std::optional<double>;

  nb::class_<FenceDescriptor>(
      module, "FenceDescriptor",
      "Turns readable, for select or poll, once its fence is reached or has failed.")
      .def("fileno", &FenceDescriptor::fd, "It closes with this object. Do not read or close it.");

  nb::class_<Fence>(module, "Fence", "Values that semaphores are to reach. It can be awaited.")
      .def(
          "__init__",
          [](Fence* self, const FenceLike& fences) { new (self) Fence(to_fence(fences)); },
          "fences"_a = nb::none(), "Joins fences. With none, it is reached already.")
      .def(
          "query", [](const Fence& self) { return self.query().value(); },
          "Whether it is reached. Raises its failure, if it has one.")
      .def(
          "signal", [](const Fence& self) { unlocked([&] { return self.signal(); }).check(); },
          "Signals each semaphore to its value.")
      .def(
          "fail",
          [](const Fence& self, const Cause& cause) {
            const Status status = to_status(cause.object);
            acknowledge(status);
            unlocked([&] { self.fail(status); });
          },
          "cause"_a, "Fails each semaphore.")
      .def(
          "wait", [](const Fence& self, Timeout timeout) { wait_for(self, after(timeout)); },
          "timeout"_a = nb::none(),
          "Blocks until it is reached. Raises its failure, or DeadlineExceededError.")
      .def(
          "explain",
          [](const Fence& self) { return to_text(unlocked([&] { return explain(self); })); },
          "Why it is not reached: a verdict, and the chain of waits that leads to the cause.")
      .def(
          "export_descriptor", [](const Fence& self) { return self.export_descriptor().value(); },
          "A descriptor for an event loop other than asyncio.")
      .def(
          "__await__",
          [](nb::handle self) -> Typed<"collections.abc.Generator[typing.Any, None, None]"> {
            return {call_package("_bridge", "reached", nb::make_tuple(self)).attr("__await__")()};
          });

  nb::class_<Semaphore>(module, "Semaphore", "A rising 64-bit value. It works with any device.")
      .def(
          "__init__",
          [](Semaphore* self, uint64_t initial) {
            new (self) Semaphore(Semaphore::create(initial));
          },
          "initial"_a = 0)
      .def(
          "set_name", [](const Semaphore& self, const std::string& name) { self.set_name(name); },
          "name"_a, set_name_doc)
      .def(
          "at", [](const Semaphore& self, uint64_t value) { return Fence(self.at(value)); },
          "value"_a, "The fence that is reached once the semaphore is at this value or above.")
      .def(
          "query", [](const Semaphore& self) { return self.query().value(); },
          "Its value. Raises its failure, if it has one.")
      .def(
          "signal",
          [](const Semaphore& self, uint64_t value) {
            unlocked([&] { return self.signal(value); }).check();
          },
          "value"_a, "Sets the value, which must rise.")
      .def(
          "fail",
          [](const Semaphore& self, const Cause& cause) {
            const Status status = to_status(cause.object);
            acknowledge(status);
            unlocked([&] { self.fail(status); });
          },
          "cause"_a,
          "Fails every wait for a higher value, for good. An Error keeps its class, and any other\n"
          "cause becomes an AbortedError.")
      .def(
          "wait",
          [](const Semaphore& self, uint64_t value, Timeout timeout) {
            wait_for(self.at(value), after(timeout));
          },
          "value"_a, "timeout"_a = nb::none(),
          "Blocks until it reaches the value. Raises its failure, or DeadlineExceededError.")
      .def(
          "reached",
          [](const Semaphore& self,
             uint64_t value) -> Typed<"collections.abc.Coroutine[typing.Any, typing.Any, None]"> {
            return {call_package("_bridge", "reached", nb::make_tuple(Fence(self.at(value))))};
          },
          "value"_a, "A coroutine that ends when it reaches the value, or raises its failure.");
}

}  // namespace halyard::python
