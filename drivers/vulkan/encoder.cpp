#include "encoder.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

namespace halyard::vulkan {

namespace {

constexpr VkPipelineStageFlags transfers = VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkPipelineStageFlags kernels = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
constexpr VkPipelineStageFlags all_commands = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
constexpr VkAccessFlags any_access = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT;
// Naming them, in place of any access, more than halves the time of a barrier on NVIDIA's GPUs.
constexpr VkAccessFlags own_writes = VK_ACCESS_TRANSFER_WRITE_BIT | VK_ACCESS_SHADER_WRITE_BIT;
constexpr VkAccessFlags own_reads =
    VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_UNIFORM_READ_BIT;

VkBufferMemoryBarrier buffer_barrier(const VkDescriptorBufferInfo& bytes,
                                     uint32_t from = VK_QUEUE_FAMILY_IGNORED,
                                     uint32_t to = VK_QUEUE_FAMILY_IGNORED) {
  return {VK_STRUCTURE_TYPE_BUFFER_MEMORY_BARRIER,
          nullptr,
          VK_ACCESS_MEMORY_WRITE_BIT,
          any_access,
          from,
          to,
          bytes.buffer,
          bytes.offset,
          bytes.range};
}

}  // namespace

Encoder::Encoder(const Context& context, Builtins& builtins, const Engine& engine)
    : context_(context),
      vk_(context.vk),
      builtins_(builtins),
      engine_(engine),
      stages_(engine.family == context.adapter.compute_family ? transfers | kernels : all_commands),
      writes_(stages_ == all_commands ? VkAccessFlags{VK_ACCESS_MEMORY_WRITE_BIT} : own_writes),
      scratch_(context),
      descriptors_(context) {
  const VkCommandBufferAllocateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                         .commandPool = engine.pool.get(),
                                         .level = VK_COMMAND_BUFFER_LEVEL_PRIMARY,
                                         .commandBufferCount = 1};
  check(vk_.AllocateCommandBuffers(context.device, &info, &commands_), "allocate a command buffer");
}

void Encoder::begin(bool reusable) {
  // Beginning does not reset a recording that an error left unfinished.
  check(vk_.ResetCommandBuffer(commands_, 0), "reset a command buffer");
  descriptors_.reset();
  scratch_.reset();
  bound_ = nullptr;
  grid_count_ = 0;
  const VkCommandBufferBeginInfo info{
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
      .flags = reusable ? 0 : VkFlags{VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT}};
  check(vk_.BeginCommandBuffer(commands_, &info), "begin a command buffer");
}

void Encoder::end() {
  // A semaphore alone does not show device writes to the host. This orders no device work, so
  // synchronisation validation still sees a missing wait.
  memory_barrier(VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT | VK_ACCESS_HOST_WRITE_BIT);
  check(vk_.EndCommandBuffer(commands_), "record a command buffer");
}

void Encoder::barrier() {
  memory_barrier(stages_, stages_ == all_commands ? any_access : own_reads | own_writes);
}

void Encoder::memory_barrier(VkPipelineStageFlags stages, VkAccessFlags accesses) {
  const VkMemoryBarrier barrier{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, writes_, accesses};
  vk_.CmdPipelineBarrier(commands_, stages_, stages, 0, 1, &barrier, 0, nullptr, 0, nullptr);
}

void Encoder::record(const hy_submission& submission) {
  reserve_cells(submission);
  acquire_shared(submission);
  for (const hy_command& command : std::span(submission.commands, submission.command_count)) {
    switch (command.kind) {
      case HY_COMMAND_BARRIER:
        barrier();
        break;
      case HY_COMMAND_FILL: {
        const hy_span target = hy_resolve(&submission, command.as.fill.target);
        vk_.CmdFillBuffer(commands_, block_of(target).buffer(), target.offset, target.length,
                          std::bit_cast<uint32_t>(command.as.fill.pattern));
        break;
      }
      case HY_COMMAND_UPDATE:
        update(hy_resolve(&submission, command.as.update.target), command.as.update.data);
        break;
      case HY_COMMAND_COPY: {
        const hy_span source = hy_resolve(&submission, command.as.copy.source);
        const hy_span target = hy_resolve(&submission, command.as.copy.target);
        const VkBufferCopy region{source.offset, target.offset, source.length};
        vk_.CmdCopyBuffer(commands_, block_of(source).buffer(), block_of(target).buffer(), 1,
                          &region);
        break;
      }
      case HY_COMMAND_DISPATCH: {
        bind_arguments(submission, command.as.dispatch);
        const uint32_t* grid = command.as.dispatch.grid.direct;
        vk_.CmdDispatch(commands_, grid[0], grid[1], grid[2]);
        break;
      }
      case HY_COMMAND_DISPATCH_INDIRECT:
        dispatch_indirect(submission, command.as.dispatch);
        break;
      case HY_COMMAND_TIMESTAMP:
        write_timestamp(hy_resolve(&submission, command.as.timestamp));
        break;
      default:
        throw Error(HY_UNSUPPORTED, "the Vulkan driver has no command of kind {}", command.kind);
    }
  }
  release_shared();
}

// On NVIDIA's copy engine, vkCmdUpdateBuffer has been seen to land after a later fill despite a
// barrier between them. No vendor's copy engine is given that command.
void Encoder::update(const hy_span& target, const void* bytes) {
  VkBuffer buffer = block_of(target).buffer();
  if (engine_.family == context_.adapter.compute_family) {
    vk_.CmdUpdateBuffer(commands_, buffer, target.offset, target.length, bytes);
    return;
  }
  const ScratchMemory::Piece staged = scratch_.take(target.length, 4);
  std::memcpy(staged.host_address(), bytes, target.length);
  const VkBufferCopy region{staged.offset, target.offset, target.length};
  vk_.CmdCopyBuffer(commands_, staged.block.buffer(), buffer, 1, &region);
}

// Nothing tells the driver when another process or API has its turn with shared memory, so that
// side owns it except during a submission.
void Encoder::acquire_shared(const hy_submission& submission) {
  shared_.clear();
  for (const hy_span& slot : std::span(submission.slots, submission.slot_count)) {
    if (slot.length == 0 || !block_of(slot).shared_type()) {
      continue;
    }
    const Block& block = block_of(slot);
    const auto known = std::ranges::find(shared_, block.buffer(), &VkBufferMemoryBarrier::buffer);
    if (known == shared_.end()) {
      shared_.push_back(buffer_barrier({block.buffer(), slot.offset, slot.length},
                                       block.shared_type()->outside_family, engine_.family));
    } else {
      const uint64_t end = std::max(known->offset + known->size, slot.offset + slot.length);
      known->offset = std::min(known->offset, slot.offset);
      known->size = end - known->offset;
    }
  }
  for (const VkBufferMemoryBarrier& barrier : shared_) {
    pipeline_barrier(all_commands, all_commands, barrier);
  }
}

void Encoder::release_shared() {
  for (VkBufferMemoryBarrier& barrier : shared_) {
    std::swap(barrier.srcQueueFamilyIndex, barrier.dstQueueFamilyIndex);
    pipeline_barrier(all_commands, all_commands, barrier);
  }
}

void Encoder::pipeline_barrier(VkPipelineStageFlags from, VkPipelineStageFlags to,
                               const VkBufferMemoryBarrier& barrier) {
  vk_.CmdPipelineBarrier(commands_, from, to, 0, 0, nullptr, 1, &barrier, 0, nullptr);
}

void Encoder::bind_arguments(const hy_submission& submission, const hy_dispatch& dispatch) {
  const Kernel& kernel = *static_cast<const Kernel*>(dispatch.entry);
  if (kernel.takes_address_table) {
    bind_address_table(kernel, submission, dispatch);
    return;
  }
  buffers_.clear();
  for (const spirv::Binding& binding : kernel.interface.bindings) {
    const hy_span span = hy_resolve(&submission, dispatch.bindings[buffers_.size()]);
    buffers_.push_back(describe_binding(binding, span));
  }
  bind(kernel, buffers_, {dispatch.constants, dispatch.constant_count});
}

VkDescriptorBufferInfo Encoder::describe_binding(const spirv::Binding& binding,
                                                 const hy_span& span) {
  if (span.length == 0) {
    return builtins_.empty_binding();
  }
  // A kernel may reach narrow elements through words, and would lose one that is bound in part.
  const Block& block = block_of(span);
  const uint64_t length = std::min((span.length + 3) / 4 * 4, block.length() - span.offset);
  const VkPhysicalDeviceLimits& limits = context_.limits();
  if (binding.type == VK_DESCRIPTOR_TYPE_STORAGE_BUFFER) {
    return {block.buffer(), span.offset, std::min<uint64_t>(length, limits.maxStorageBufferRange)};
  }
  // Loading checked that the kernel's block is within the limit. Whole vectors of 16 bytes are
  // bound where the range has them, since a device may load the last member as part of one.
  const uint64_t readable = std::max<uint64_t>((binding.uniform_bytes + 15) / 16 * 16, 16);
  const VkDescriptorBufferInfo uniform{
      block.buffer(), span.offset,
      std::min<uint64_t>({length, readable, limits.maxUniformBufferRange})};
  return span.offset % limits.minUniformBufferOffsetAlignment == 0 ? uniform
                                                                   : aligned_copy(uniform);
}

// The core aligns every binding for storage, and some devices need more for a uniform buffer. The
// copy is a command, so it reads the bytes that the kernel would have read, on every submission.
VkDescriptorBufferInfo Encoder::aligned_copy(const VkDescriptorBufferInfo& uniform) {
  const ScratchMemory::Piece piece =
      scratch_.take(uniform.range, context_.limits().minUniformBufferOffsetAlignment);
  const VkDescriptorBufferInfo copy{piece.block.buffer(), piece.offset, uniform.range};
  const VkBufferCopy region{uniform.offset, copy.offset, copy.range};
  vk_.CmdCopyBuffer(commands_, uniform.buffer, copy.buffer, 1, &region);
  pipeline_barrier(transfers, kernels, buffer_barrier(copy));
  return copy;
}

// A kept recording is submitted again only with the same blocks and offsets, so its table holds.
void Encoder::bind_address_table(const Kernel& kernel, const hy_submission& submission,
                                 const hy_dispatch& dispatch) {
  constexpr uint64_t stride = sizeof(VkDeviceAddress);
  const ScratchMemory::Piece table = scratch_.take(dispatch.binding_count * stride, stride);
  for (uint32_t i = 0; i < dispatch.binding_count; ++i) {
    const hy_span span = hy_resolve(&submission, dispatch.bindings[i]);
    // Nothing bounds an access through an address, so even an empty binding points at memory.
    const VkDeviceAddress address =
        span.length == 0 ? builtins_.placeholder().address() : address_of(span);
    std::memcpy(table.host_address() + i * stride, &address, stride);
  }
  const VkDeviceAddress table_address = table.block.address() + table.offset;
  constants_.assign(address_root_words, 0);
  std::memcpy(constants_.data(), &table_address, stride);
  constants_.insert(constants_.end(), dispatch.constants,
                    dispatch.constants + dispatch.constant_count);
  bind(kernel, {}, constants_);
}

void Encoder::bind(const Kernel& kernel, std::span<const VkDescriptorBufferInfo> buffers,
                   std::span<const uint32_t> constants) {
  if (std::exchange(bound_, &kernel) != &kernel) {
    vk_.CmdBindPipeline(commands_, VK_PIPELINE_BIND_POINT_COMPUTE, kernel.pipeline.get());
  }
  if (!buffers.empty()) {
    VkDescriptorSet set = descriptors_.make_set(kernel, buffers);
    vk_.CmdBindDescriptorSets(commands_, VK_PIPELINE_BIND_POINT_COMPUTE, kernel.layout.get(), 0, 1,
                              &set, 0, nullptr);
  }
  if (!constants.empty()) {
    vk_.CmdPushConstants(commands_, kernel.layout.get(), VK_SHADER_STAGE_COMPUTE_BIT, 0,
                         static_cast<uint32_t>(constants.size_bytes()), constants.data());
  }
}

uint64_t Encoder::cell_stride() const {
  return std::max<uint64_t>(std::bit_ceil(sizeof(GuardedGrid)),
                            context_.adapter.binding_alignment());
}

VkDescriptorBufferInfo Encoder::cell(uint64_t index) const {
  return {cells_->buffer(), index * cell_stride(), sizeof(GuardedGrid)};
}

void Encoder::reserve_cells(const hy_submission& submission) {
  uint64_t needed = 0;
  for (const hy_command& command : std::span(submission.commands, submission.command_count)) {
    if (command.kind == HY_COMMAND_DISPATCH_INDIRECT) {
      needed = std::max<uint64_t>(needed, 1) + 1;
    } else if (command.kind == HY_COMMAND_TIMESTAMP && context_.limits().timestampPeriod != 1) {
      needed = std::max<uint64_t>(needed, 1);
    }
  }
  if (needed > cell_capacity_) {
    cells_ = Block::allocate_coherent(context_, std::bit_ceil(needed) * cell_stride());
    cell_capacity_ = std::bit_ceil(needed);
  }
}

// The grid is copied because it need not be aligned for binding, and so the host can see it later.
void Encoder::dispatch_indirect(const hy_submission& submission, const hy_dispatch& dispatch) {
  const VkDescriptorBufferInfo grid = cell(++grid_count_);
  const hy_span source = hy_resolve(&submission, dispatch.grid.indirect);
  const VkBufferCopy region{source.offset, grid.offset, sizeof(GuardedGrid::requested)};
  vk_.CmdCopyBuffer(commands_, block_of(source).buffer(), grid.buffer, 1, &region);
  pipeline_barrier(transfers, kernels, buffer_barrier(grid));

  bind(builtins_.grid_guard(), {&grid, 1}, context_.limits().maxComputeWorkGroupCount);
  vk_.CmdDispatch(commands_, 1, 1, 1);
  pipeline_barrier(kernels, VK_PIPELINE_STAGE_DRAW_INDIRECT_BIT, buffer_barrier(grid));

  bind_arguments(submission, dispatch);
  vk_.CmdDispatchIndirect(commands_, grid.buffer, grid.offset + offsetof(GuardedGrid, allowed));
}

// One query serves every timestamp, because the commands on a query run in order.
void Encoder::write_timestamp(const hy_span& target) {
  if (!query_) {
    const VkQueryPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                     .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                     .queryCount = 1};
    query_ = context_.create(vk_.CreateQueryPool, vk_.DestroyQueryPool, info, "create a query");
  }
  vk_.CmdResetQueryPool(commands_, query_.get(), 0, 1);
  vk_.CmdWriteTimestamp(commands_, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, query_.get(), 0);
  const auto copy_ticks = [&](VkBuffer buffer, uint64_t offset) {
    vk_.CmdCopyQueryPoolResults(commands_, query_.get(), 0, 1, buffer, offset, sizeof(uint64_t),
                                VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT);
  };
  const double period = context_.limits().timestampPeriod;
  if (period == 1) {
    copy_ticks(block_of(target).buffer(), target.offset);
    return;
  }

  const VkDescriptorBufferInfo time = cell(0);
  pipeline_barrier(transfers, transfers, buffer_barrier(time));
  copy_ticks(time.buffer, time.offset);
  pipeline_barrier(transfers, kernels, buffer_barrier(time));
  const auto fixed = static_cast<uint64_t>(period * 0x1p32);
  const uint32_t parts[] = {static_cast<uint32_t>(fixed >> 32), static_cast<uint32_t>(fixed)};
  bind(builtins_.tick_scaler(), {&time, 1}, parts);
  vk_.CmdDispatch(commands_, 1, 1, 1);
  pipeline_barrier(kernels, transfers, buffer_barrier(time));
  const VkBufferCopy region{time.offset, target.offset, sizeof(uint64_t)};
  vk_.CmdCopyBuffer(commands_, time.buffer, block_of(target).buffer(), 1, &region);
}

hy_status Encoder::outcome() const {
  const auto& limit = context_.limits().maxComputeWorkGroupCount;
  for (uint64_t index = 1; index <= grid_count_; ++index) {
    uint32_t grid[3];
    std::memcpy(grid, cells_->host_address() + cell(index).offset, sizeof(grid));
    if (!std::ranges::equal(grid, limit, std::less_equal())) {
      return host->error(HY_OUT_OF_RANGE,
                         "an indirect grid of %u,%u,%u workgroups exceeds the device's limit of "
                         "%u,%u,%u",
                         grid[0], grid[1], grid[2], limit[0], limit[1], limit[2]);
    }
  }
  return HY_OK;
}

}  // namespace halyard::vulkan
