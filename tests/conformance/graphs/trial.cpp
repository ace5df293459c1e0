#include "conformance/graphs/trial.hpp"

#include <algorithm>
#include <random>
#include <utility>

namespace halyard::conformance::graphs {
namespace {

constexpr uint32_t threads = 3;
constexpr uint32_t factor = 3;
constexpr uint32_t recorded_addend = 1;

void model_affine(Bytes& bytes, uint32_t addend) {
  for (size_t offset = 0; offset < bytes.size(); offset += 4) {
    uint32_t word = 0;
    std::memcpy(&word, &bytes[offset], 4);
    word = word * factor + addend;
    std::memcpy(&bytes[offset], &word, 4);
  }
}

}  // namespace

Trial::Trial(const Device& device, const Device& second, uint64_t seed)
    : device_(device), second_(second), seed_(seed) {
  for (uint32_t i = 0; i < all_buffers; ++i) {
    const Bytes bytes = noise(buffer_bytes, seed + i);
    const Memory memory = i % 2 == 0 ? Memory::device : Memory::mappable;
    variables_.push_back(
        {(i < local_buffers ? device : second).upload(bytes, memory).value(), bytes});
  }
}

Check Trial::run(const Program& program, std::chrono::milliseconds time_allowed) {
  if (std::ranges::any_of(program, [](const Step& step) {
        return step.action >= Action::dispatch || step.doom == Doom::failed_dispatch;
      })) {
    affine_ = load_kernel(device_, "affine");
    copy_then_affine_ =
        *CommandRecorder(device_)
             .copy(Range::of_slot(0, 0, buffer_bytes), Range::of_slot(1, 0, buffer_bytes))
             .barrier()
             .dispatch(affine_, {buffer_words}, {Range::of_slot(1)}, {factor, recorded_addend})
             .finish();
    const std::vector<Grid> past = grids_past_limit(device_);
    const Grid bad = past.empty() ? Grid() : past[0];
    grids_ = upload_words(device_, {buffer_words, 1, 1, bad.x, bad.y, bad.z});
  }
  for (const Step& step : program) {
    plan(step);
  }

  std::vector<Node> shuffled = nodes_;
  std::ranges::shuffle(shuffled, std::mt19937_64(seed_));
  in_parallel(threads, [&](uint32_t index) {
    for (size_t i = index; i < shuffled.size(); i += threads) {
      // A refusal then shows as the step's outcome.
      if (const Status status = submit(shuffled[i]); !status.ok()) {
        shuffled[i].signal.fail(status);
      }
    }
  });

  const Deadline deadline = time_allowed;
  for (size_t i = 0; i < nodes_.size(); ++i) {
    if (Check ended = check_node(i, deadline); !ended) {
      return ended;
    }
  }
  for (size_t i = 0; i < variables_.size(); ++i) {
    if (Check same = holds(variables_[i].buffer, variables_[i].model); !same) {
      return same << ", in buffer " << i;
    }
  }
  return Check(true);
}

void Trial::plan(const Step& step) {
  Variable& source = variables_[step.source];
  Variable& target = variables_[step.target];
  Node node{.step = step, .earlier = target.readers};
  node.earlier.insert(target.writer.begin(), target.writer.end());
  if (step.reads_source()) {
    node.earlier.insert(source.writer.begin(), source.writer.end());
  }
  node.causes = {.planted = step.doom == Doom::failed_fence || step.doom == Doom::failed_host_call,
                 .grid = step.doom == Doom::failed_dispatch};
  if (step.doom == Doom::previous_doom && last_doomed_) {
    node.earlier.insert(*last_doomed_);
    node.causes = nodes_[*last_doomed_].causes;
  }
  for (const size_t index : node.earlier) {
    node.wait.extend(nodes_[index].signal);
  }

  if (node.causes.planted || node.causes.grid) {
    last_doomed_ = nodes_.size();
  } else {
    apply_to_model(step);
    target.writer = {nodes_.size()};
    target.readers.clear();
    if (step.reads_source()) {
      source.readers.insert(nodes_.size());
    }
  }
  nodes_.push_back(std::move(node));
}

void Trial::apply_to_model(const Step& step) {
  Bytes& target = variables_[step.target].model;
  if (step.reads_source()) {
    model_write(target, step.offset,
                slice(variables_[step.source].model, step.source_offset, step.length));
  }
  if (step.action == Action::fill) {
    model_fill(target, step.offset, step.length, static_cast<uint16_t>(step.value));
  } else if (step.action == Action::update) {
    model_write(target, step.offset, noise(step.length, step.value));
  } else if (step.action >= Action::host_call) {
    model_affine(target, step.action == Action::execute ? recorded_addend : step.value);
  }
}

Status Trial::submit(const Node& node) const {
  if (node.step.doom == Doom::none || node.step.doom == Doom::previous_doom) {
    return submit_action(node.step, node.wait, node.signal);
  }
  const Fence doom = new_fence();
  HALYARD_TRY(submit_action(node.step, Fence::join({node.wait, doom}), node.signal));
  const Queue queue = device_.queue();
  if (node.step.doom == Doom::failed_fence) {
    doom.fail(planted_failure());
    return {};
  }
  if (node.step.doom == Doom::failed_host_call) {
    return queue.host_call(node.wait, doom, planted_failure);
  }
  // The host call keeps the step from following the dispatch onto the device.
  const Fence dispatched = new_fence();
  HALYARD_TRY(queue.host_call(dispatched, doom, [] { return Status(); }));
  return queue.dispatch_indirect(node.wait, dispatched, affine_, grids_.range(12),
                                 {device_.allocate(buffer_bytes).value()}, {factor, 0});
}

Status Trial::submit_action(const Step& step, const Fence& wait, const Fence& signal) const {
  const uint32_t index = queue_index(step);
  const Queue queue = index < device_.info().queues.size() ? device_.queue(index) : second_.queue();
  const Buffer& buffer = variables_[step.target].buffer;
  const Range target = buffer.range(step.offset, step.length);
  const Range source = variables_[step.source].buffer.range(step.source_offset, step.length);
  switch (step.action) {
    case Action::fill:
      return queue.fill(wait, signal, target, static_cast<uint16_t>(step.value));
    case Action::update:
      return queue.update(wait, signal, target, noise(step.length, step.value));
    case Action::copy:
      return queue.copy(wait, signal, source, target);
    case Action::detour: {
      const Semaphore steps = Semaphore::create();
      HALYARD_ASSIGN(const Buffer scratch, queue.allocate(wait, steps.at(1), step.length));
      HALYARD_TRY(queue.free(steps.at(3), signal, scratch));
      HALYARD_TRY(queue.copy(steps.at(2), steps.at(3), scratch, target));
      return queue.copy(steps.at(1), steps.at(2), source, scratch);
    }
    case Action::host_call:
      return queue.host_call(wait, signal, [buffer, addend = step.value] {
        Bytes bytes = bytes_of(buffer);
        model_affine(bytes, addend);
        return buffer.write(bytes);
      });
    case Action::dispatch:
      return queue.dispatch(wait, signal, affine_, {buffer_words}, {target}, {factor, step.value});
    case Action::indirect:
      return queue.dispatch_indirect(wait, signal, affine_, grids_, {target}, {factor, step.value});
    case Action::execute:
      break;
  }
  return queue.execute(wait, signal, copy_then_affine_, {source, target});
}

Check Trial::check_node(size_t index, Deadline deadline) const {
  const Node& node = nodes_[index];
  const Status status = node.signal.wait(deadline);
  Check ended = node.causes.planted ? is_planted(status)
                : node.causes.grid  ? fails_with(status, Code::out_of_range)
                                    : succeeds(status);
  return ended << ", from step " << index;
}

std::string Trial::steps_as_text() const {
  std::string text;
  for (size_t i = 0; i < nodes_.size(); ++i) {
    const uint32_t queue = queue_index(nodes_[i].step);
    text += "\n  step " + std::to_string(i) + ": " + to_text(nodes_[i].step);
    text += queue < device_.info().queues.size() ? "; on queue " + std::to_string(queue)
                                                 : "; on the second device";
    const char* separator = "; waits for step ";
    for (const size_t index : nodes_[i].earlier) {
      text += std::exchange(separator, " and ") + std::to_string(index);
    }
  }
  return text;
}

uint32_t Trial::queue_index(const Step& step) const {
  std::vector<uint32_t> able;
  for (uint32_t i = 0; i < device_.info().queues.size(); ++i) {
    if (step.action < Action::dispatch || device_.info().queues[i].dispatch) {
      able.push_back(i);
    }
  }
  if (step.action == Action::copy) {
    able.push_back(static_cast<uint32_t>(device_.info().queues.size()));
  }
  return able[step.queue % able.size()];
}

}  // namespace halyard::conformance::graphs
