// The functions of channels. Recording a collective is with the other commands.
#include "hal/exports.hpp"
#include "support/text.hpp"

namespace halyard::hal {
namespace {

constexpr int32_t from_the_job = -1;

// Programs ask on every call, and opening takes all ranks, so a context keeps what it has opened.
Result<Ref<ChannelObject>> create_channel(State& state, DeviceObject& device, uint64_t /*affinity*/,
                                          uint64_t /*flags*/, const vm::Buffer* /*id*/,
                                          const vm::Buffer* group, int32_t rank, int32_t count) {
  const std::string name(group ? group->text() : "");
  Ref<ChannelObject>& known = device.channels[name];
  if (!known) {
    HALYARD_ASSIGN(Channel opened, open_channel(device.device, name, {}, state.driver_path));
    known = vm::make<ChannelObject>(std::move(opened));
  }
  const Channel& channel = known->channel;
  if ((rank != from_the_job && std::cmp_not_equal(rank, channel.rank())) ||
      (count != from_the_job && std::cmp_not_equal(count, channel.count()))) {
    return invalid("the program asks to be rank {} of {}, but it runs as rank {} of {}", rank,
                   count, channel.rank(), channel.count());
  }
  return known;
}

Result<Ref<ChannelObject>> split_anew(const ChannelObject& parent, int32_t color, int32_t key) {
  HALYARD_ASSIGN(Channel part, parent.channel.split(color, key));
  return part ? vm::make<ChannelObject>(std::move(part)) : Ref<ChannelObject>();
}

// Programs with replica groups ask on every call too, so a channel keeps the parts that recur.
Result<Ref<ChannelObject>> split_channel(State& state, ChannelObject& parent, int32_t color,
                                         int32_t key, uint64_t /*flags*/) {
  std::optional<Grouping> grouping;
  if (const std::vector<vm::CallSite> stack = vm::Machine::current().call_stack(); !stack.empty()) {
    HALYARD_ASSIGN(grouping, state.split_sites.grouping_at(stack.front()));
  }
  if (!grouping) {
    return split_anew(parent, color, key);
  }
  if (!parent.parts.contains(*grouping)) {
    HALYARD_ASSIGN(Ref<ChannelObject> made, split_anew(parent, color, key));
    parent.parts[*grouping] = {color, key, std::move(made)};
  }
  const ChannelObject::Part& part = parent.parts.at(*grouping);
  if (part.color != color || part.key != key) {
    return invalid(
        "the program splits a channel by its rank in another, which has changed, so pass the color "
        "and the key as arguments or compute them from the rank in the channel that it splits");
  }
  return part.object;
}

std::tuple<uint32_t, uint32_t> rank_and_count(const ChannelObject& object) {
  return {object.channel.rank(), object.channel.count()};
}

}  // namespace

ExportList channel_exports() {
  return {
      native<create_channel>("channel.create", "0rIIrrii_r"),
      native<rank_and_count>("channel.rank_and_count", "0r_ii"),
      native<split_channel>("channel.split", "0riiI_r"),
  };
}

}  // namespace halyard::hal
