// Channels, and the descriptions of collectives.
#include "objects.hpp"

namespace halyard::python {
namespace {

using OptionalRange = Typed<"halyard._types.RangeLike | None">;
using Rank = std::optional<uint32_t>;
using Timeout = std::optional<double>;

Range to_optional_range(const OptionalRange& range) {
  return range.object.is_none() ? Range() : to_range({range.object});
}

Reduction to_reduction(const std::string& name) {
  return static_cast<Reduction>(choose(name, {"sum", "product", "minimum", "maximum", "average"}));
}

NumberType to_number_type(const std::string& name) {
  return static_cast<NumberType>(choose(
      name, {"i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f16", "f32", "f64", "bf16"}));
}

Deadline to_channel_deadline(Timeout seconds) {
  return seconds ? Deadline(std::chrono::duration<double>(*seconds)) : Deadline();
}

void bind_collective(nb::module_& module) {
  using Name = const std::string&;
  using Bytes = const RangeLike&;
  using MaybeBytes = const OptionalRange&;
  nb::class_<Collective>(module, "Collective",
                         "One rank's part in an exchange, from the range `send` to `receive`.")
      .def_static(
          "all_gather",
          [](Bytes from, Bytes to) { return Collective::all_gather(to_range(from), to_range(to)); },
          "send"_a, "receive"_a, "Receives what every rank sends, in order.")
      .def_static(
          "all_reduce",
          [](Name reduction, Name type, Bytes from, Bytes to) {
            return Collective::all_reduce(to_reduction(reduction), to_number_type(type),
                                          to_range(from), to_range(to));
          },
          "reduction"_a, "type"_a, "send"_a, "receive"_a, "Every rank receives the result.")
      .def_static(
          "all_to_all",
          [](Bytes from, Bytes to) { return Collective::all_to_all(to_range(from), to_range(to)); },
          "send"_a, "receive"_a, "Part j of rank i becomes part i of rank j.")
      .def_static(
          "broadcast",
          [](uint32_t source, MaybeBytes from, MaybeBytes to) {
            return Collective::broadcast(source, to_optional_range(from), to_optional_range(to));
          },
          "source"_a, "send"_a.none(), "receive"_a.none(), "Only the source sends.")
      .def_static(
          "reduce",
          [](uint32_t target, Name reduction, Name type, Bytes from, MaybeBytes to) {
            return Collective::reduce(target, to_reduction(reduction), to_number_type(type),
                                      to_range(from), to_optional_range(to));
          },
          "target"_a, "reduction"_a, "type"_a, "send"_a, "receive"_a.none(),
          "Only the target receives the result.")
      .def_static(
          "reduce_scatter",
          [](Name reduction, Name type, Bytes from, Bytes to) {
            return Collective::reduce_scatter(to_reduction(reduction), to_number_type(type),
                                              to_range(from), to_range(to));
          },
          "reduction"_a, "type"_a, "send"_a, "receive"_a, "Rank i receives part i of the result.")
      .def_static(
          "send",
          [](uint32_t target, Bytes from) { return Collective::send(target, to_range(from)); },
          "target"_a, "send"_a, "It may last until it is received.")
      .def_static(
          "receive",
          [](uint32_t source, Bytes to) { return Collective::receive(source, to_range(to)); },
          "source"_a, "receive"_a, "Matches that rank's sends in order.")
      .def_static(
          "send_receive",
          [](Rank target, MaybeBytes from, Rank source, MaybeBytes to) {
            return Collective::send_receive(target.value_or(no_rank), to_optional_range(from),
                                            source.value_or(no_rank), to_optional_range(to));
          },
          "target"_a.none(), "send"_a.none(), "source"_a.none(), "receive"_a.none(),
          "Both at once. With no source, it receives zeros.");
}

}  // namespace

void bind_channels(nb::module_& module) {
  bind_collective(module);

  using Self = const ChannelObject&;
  nb::class_<ChannelObject>(module, "Channel", "One rank's end of a group of ranks, on one device.")
      .def_prop_ro(
          "rank", [](Self self) { return self.handle.rank(); }, "This one's, from 0.")
      .def_prop_ro(
          "count", [](Self self) { return self.handle.count(); }, "How many ranks it has.")
      .def(
          "split",
          [](Self self, std::optional<int32_t> color, int32_t key, Timeout timeout) {
            const Channel part = unlocked([&] {
                                   return self.handle.split(color.value_or(Channel::no_color), key,
                                                            to_channel_deadline(timeout));
                                 }).value();
            return part ? std::optional<ChannelObject>({self.open, part}) : std::nullopt;
          },
          "color"_a.none(), "key"_a = 0, "timeout"_a = nb::none(),
          "A channel of the ranks with this color, ordered by key. It waits for all ranks.");

  module.def(
      "open_channel",
      [](const DeviceObject& device, const std::string& name, Timeout timeout) {
        return ChannelObject{device.open, unlocked([&] {
                                            return open_channel(device.device(), name,
                                                                to_channel_deadline(timeout));
                                          }).value()};
      },
      "device"_a, "name"_a = "", "timeout"_a = nb::none(),
      "A new channel of all the job's ranks. It waits until each has called this with that name.");
}

}  // namespace halyard::python
