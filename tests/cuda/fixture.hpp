// Opens the cuda driver over the double, which aborts the test if a rule is broken.
#pragma once

#include "halyard/halyard.hpp"
#include "halyard/interop.hpp"
#include "raw.hpp"
#include "support/expect.hpp"

namespace halyard::testing {

using Words = std::vector<uint32_t>;
using Calls = std::map<std::string, uint64_t>;

inline constexpr uint32_t compute_queue = 0;
inline constexpr uint32_t transfer_queue = 1;

CUstream stream_of(const Device& device, uint32_t queue);

// Keeps a queue's work from running. Anything that frees or loads meanwhile waits for it.
class Held {
 public:
  Held(const Device& device, uint32_t queue);
  explicit Held(CUstream stream) : stream_(stream) { cuda_double::hold(stream); }
  Held(const Held&) = delete;
  Held& operator=(const Held&) = delete;
  ~Held() { release(); }

  void release();

 private:
  CUstream stream_;
  bool released_ = false;
};

// Helpers that fail throw, and so fail the test.
class DriverTest : public DoubleTest {
 protected:
  void TearDown() override;

  static Device open(const std::string& uri = "cuda") { return open_device(uri).value(); }
  static Result<Executable> load(const Device& device, std::string_view image,
                                 const Launch& launch = {{1, 1, 1}});
  static Kernel portable(const Device& device, const char* name);
  static Kernel special(const Device& device, const char* name, const Launch& launch = {{1, 1, 1}});

  static Buffer upload(const Device& device, const Words& words, Memory memory = Memory::device);
  static Words words_of(const Buffer& buffer);
  static Fence new_fence() { return Semaphore::create().at(1); }
  // These submit, and wait.
  static Status run(const Device& device, const Kernel& kernel, List<Range> bindings,
                    List<Constant> constants = {});
  static Status run(const Device& device, const CommandBuffer& commands, List<Range> table = {},
                    uint32_t queue = compute_queue);

  // For what has no event to wait on. It allocates nothing.
  static void wait_until(const std::function<bool()>& condition);

  // Leaves out those that enter and leave the context, and those that watch events.
  static Calls calls_during(const Device& device, const std::function<void()>& body);
};

}  // namespace halyard::testing
