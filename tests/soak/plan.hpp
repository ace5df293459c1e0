// The random work of one round: steps that are ordered only by the bytes that they share.
#pragma once

#include <deque>
#include <random>

#include "soak/command.hpp"
#include "soak/station.hpp"

namespace halyard::soak {

// The standard's distributions differ between libraries, and a seed must mean one plan.
class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}

  uint64_t next() { return engine_(); }
  uint64_t below(uint64_t bound) { return next() % bound; }
  bool one_in(uint64_t count) { return below(count) == 0; }

 private:
  std::mt19937_64 engine_;
};

// Part of a buffer, or a file, with the bytes that it should have.
struct Variable {
  const Station* station = nullptr;  // null for a file
  Range range;
  File file;
  std::shared_ptr<FILE> stream;  // the same file
  Bytes model;

  bool queue_ordered = false;
  bool freed = false;
  Semaphore versions = Semaphore::create();  // counts its writers
  uint64_t version = 0;
  Fence readers;  // since the last of those
};

struct Step {
  // A refusal touches no fence, so this tells the steps that wait for it.
  void refuse(const Status& cause) {
    refused = true;
    signal.fail(cause);
  }

  std::string kind;
  const Station* station = nullptr;
  Fence wait;
  Fence signal;
  Timepoint end;  // the entry of `signal` that no other step can fail

  // Empty for an allocation, which is submitted at once to get its buffer.
  std::function<Status(const Fence& wait, const Fence& signal)> submit;
  // Does to the model what the step did, and throws if the step saw other bytes than the model's.
  std::function<void()> model;
  bool refused = false;

  // What it may have changed, even if it failed.
  Variable* target = nullptr;
  uint64_t offset = 0;
  uint64_t length = 0;
};

struct Plan {
  std::deque<Variable> variables;
  std::vector<Step> steps;
  Fence gate = Semaphore::create().at(1);  // some steps wait for the host to signal it
};

// Throws unless the bytes are those of the model.
void require_model(const Variable& variable, std::span<const std::byte> seen);

// Throws Exception, before it has submitted any step, if a variable cannot be made.
void make_plan(uint64_t seed, std::span<const std::shared_ptr<Station>> stations, Plan& plan);

}  // namespace halyard::soak
