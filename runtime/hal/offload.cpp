#include "hal/offload.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "hal/steps.hpp"
#include "halyard/target.hpp"
#include "support/text.hpp"

namespace halyard::hal {
namespace {

// The core refuses a result that overlaps itself, so one that spans only its own count has no gaps.
std::optional<std::pair<uint64_t, uint64_t>> written_bytes(const hy_operation& operation,
                                                           std::span<const Constant> constants) {
  std::array<uint32_t, sizeof(hy_operation_call) / sizeof(uint32_t)> words{};
  std::ranges::transform(constants.first(std::min(constants.size(), words.size())), words.begin(),
                         &Constant::bits);
  const auto call = std::bit_cast<hy_operation_call>(words);
  const hy_view& view = call.views[HY_OPERAND_RESULT];
  uint64_t count = 1;
  uint64_t span = 1;
  for (size_t axis = 0; axis < std::size(call.result); ++axis) {
    count *= call.result[axis];
    span += (call.result[axis] - uint64_t{1}) * view.strides[axis];
  }
  if (count != 0 && count != span) {
    return {};
  }
  const uint64_t size = hy_size_of_type(operation.operands[HY_OPERAND_RESULT].type);
  return std::pair(view.offset * size, count * size);
}

Result<Range> resolve_in(std::span<const Range> table, const Range& range) {
  if (range.slot == Range::no_slot) {
    return range;
  }
  const Range entry = range.slot < table.size() ? table[range.slot] : Range();
  if (!entry.buffer || range.offset > entry.length ||
      (range.length != whole && range.length > entry.length - range.offset)) {
    return invalid("an operand reaches outside slot {} of the binding table", range.slot);
  }
  return Range(entry.buffer, entry.offset + range.offset,
               std::min(range.length, entry.length - range.offset));
}

// Lets the kernel drop the whole pages, which it reads from their file again if they are needed.
void page_out(std::span<std::byte> bytes) {
  const auto page = static_cast<size_t>(::getpagesize());
  void* start = bytes.data();
  size_t length = bytes.size();
  if (std::align(page, page, start, length) != nullptr) {
    ::madvise(start, length / page * page, MADV_PAGEOUT);
  }
}

}  // namespace

// Each call asks for the upload until one has made it. So no call waits for another's inputs, or
// shares its failure.
struct Accelerator::Weight {
  Status upload() {
    const std::lock_guard lock(mutex);
    if (!is_uploaded) {
      HALYARD_ASSIGN(const Mapping mapping,
                     source.buffer.map(MapAccess::read, source.offset, source.length));
      HALYARD_TRY(copy.write(mapping.bytes()));
      if (source.buffer.is_constant()) {
        page_out(mapping.bytes());
      }
      is_uploaded = true;
    }
    return {};
  }

  Range source;
  Buffer copy;
  std::mutex mutex;
  std::atomic<bool> is_uploaded = false;
};

class Accelerator::Execution {
 public:
  Execution(Accelerator& accelerator, const Queue& host, const Fence& wait, const Table& table)
      : accelerator_(accelerator), host_(host), table_(table), steps_(wait) {}

  const Fence& last() const { return steps_.last(); }

  Status run(const OffloadedDispatch& each) {
    if (each.before) {
      HALYARD_TRY(steps_.execute(host_, each.before, table_.ranges));
      current_.clear();
    }
    if (each.written && each.written->second == 0) {
      return {};
    }
    std::vector<Range> bindings(1);
    for (const OffloadedDispatch::Operand& input : std::span(each.operands).subspan(1)) {
      HALYARD_ASSIGN(bindings.emplace_back(), bring(input));
    }
    HALYARD_ASSIGN(const Range result, resolve_in(table_.ranges, each.operands.front().range));
    HALYARD_ASSIGN(const Buffer copy,
                   each.written ? steps_.allocate(queue(), result.length) : upload(result));
    bindings.front() = copy;
    HALYARD_TRY(steps_.execute(queue(), each.dispatch, bindings));

    const auto [offset, length] = each.written.value_or(std::pair(uint64_t{0}, result.length));
    const Range target(result.buffer, result.offset + offset, length);
    HALYARD_TRY(steps_.copy(queue(), copy.range(offset, length), target));
    std::erase_if(current_, [&](const Copy& other) {
      return other.of.buffer == target.buffer && other.of.offset < target.offset + length &&
             target.offset < other.of.offset + other.of.length;
    });
    if (offset == 0) {
      current_.push_back({target, copy});
    }
    return {};
  }

 private:
  struct Copy {
    Range of;
    Buffer buffer;
  };

  const Queue& queue() const { return accelerator_.queue_; }

  Result<Buffer> upload(const Range& source) {
    HALYARD_ASSIGN(const Buffer copy, steps_.allocate(queue(), source.length));
    HALYARD_TRY(steps_.copy(queue(), source, copy));
    return copy;
  }

  Result<Buffer> bring(const OffloadedDispatch::Operand& operand) {
    HALYARD_ASSIGN(const Range source, resolve_in(table_.ranges, operand.range));
    const uint32_t slot = operand.range.slot;
    if (slot == Range::no_slot ? operand.is_weight : table_.is_weight[slot]) {
      HALYARD_ASSIGN(const std::shared_ptr<Weight> weight, accelerator_.weight_for(source));
      if (!weight->is_uploaded) {
        HALYARD_TRY(steps_.call(host_, [weight] { return weight->upload(); }));
      }
      return weight->copy;
    }
    const auto known = std::ranges::find_if(current_, [&](const Copy& each) {
      return each.of.buffer == source.buffer && each.of.offset == source.offset &&
             each.of.length == source.length;
    });
    if (known != current_.end()) {
      return known->buffer;
    }
    HALYARD_ASSIGN(const Buffer copy, upload(source));
    current_.push_back({source, copy});
    return copy;
  }

  Accelerator& accelerator_;
  const Queue& host_;
  const Table& table_;
  Steps steps_;
  // What the accelerator already holds, such as the last result, until the CPU next runs a command.
  std::vector<Copy> current_;
};

Accelerator::Accelerator(Device device) : device_(std::move(device)) {
  const std::vector<QueueInfo>& queues = device_.info().queues;
  const auto first = std::ranges::find_if(queues, &QueueInfo::dispatch);
  queue_ = device_.queue(first == queues.end() ? 0 : first - queues.begin());
}

Result<OffloadedDispatch> Accelerator::record(const Kernel& kernel,
                                              std::vector<OffloadedDispatch::Operand> operands,
                                              std::span<const Constant> constants) const {
  std::vector<Range> slots(operands.size());
  for (uint32_t slot = 0; slot < slots.size(); ++slot) {
    slots[slot] = Range::of_slot(slot);
  }
  HALYARD_ASSIGN(CommandBuffer dispatch,
                 CommandRecorder(device_).dispatch(kernel, {1, 1, 1}, slots, constants).finish());
  return OffloadedDispatch{{},
                           std::move(dispatch),
                           std::move(operands),
                           written_bytes(*operation_of(kernel), constants)};
}

Result<std::shared_ptr<Accelerator::Weight>> Accelerator::weight_for(const Range& source) {
  const std::pair key(source.offset, source.length);
  const std::lock_guard lock(mutex_);
  for (auto [each, end] = weights_.equal_range(key); each != end; ++each) {
    if (each->second->source.buffer == source.buffer) {
      return each->second;
    }
  }
  const auto weight = std::make_shared<Weight>();
  weight->source = source;
  HALYARD_ASSIGN(weight->copy, device_.allocate(source.length));
  weight->copy.set_name("weight");
  return weights_.emplace(key, weight)->second;
}

Status Accelerator::execute(const Queue& host, const Fence& wait, const Fence& signal,
                            std::span<const OffloadedDispatch> dispatches,
                            const CommandBuffer& last, const Table& table) {
  Execution execution(*this, host, wait, table);
  for (const OffloadedDispatch& each : dispatches) {
    HALYARD_TRY(execution.run(each));
  }
  return host.execute(execution.last(), signal, last, table.ranges);
}

}  // namespace halyard::hal
