// Keeps apart two calls of one program if one of them writes to memory that the other was given.
// Calls whose inputs are disjoint, or are only read, still run at once.
#pragma once

#include <condition_variable>
#include <mutex>

#include "program/inputs.hpp"

namespace halyard::detail {

class InputLocks {
 public:
  // Waits until no running call conflicts with these inputs, which must outlive the hold.
  class Hold {
   public:
    Hold(InputLocks& locks, const InputRules& rules, std::span<const Value> inputs);
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    ~Hold();

   private:
    bool writes_input_of(const Hold& other) const;

    InputLocks& locks_;
    const InputRules& rules_;
    const std::span<const Value> inputs_;
  };

 private:
  std::mutex mutex_;
  std::condition_variable released_;
  std::vector<const Hold*> holds_;
};

}  // namespace halyard::detail
