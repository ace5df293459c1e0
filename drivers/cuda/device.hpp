// One open GPU.
#pragma once

#include <chrono>
#include <optional>
#include <shared_mutex>

#include "queue.hpp"
#include "reaper.hpp"

struct hy_device {
  // The context is current.
  hy_device(hy_core* core, std::shared_ptr<const halyard::cuda::Context> opened);

  // Runs a call of the core's with the context current, and loses the device on a sticky error.
  template <class Function>
  hy_status run(const Function& function) {
    return halyard::cuda::guarded([&] {
      try {
        const halyard::cuda::Current current(*context);
        function();
      } catch (const halyard::cuda::Error& error) {
        if (error.code() == HY_DEVICE_LOST) {
          lose(error);
        }
        throw;
      }
    });
  }

  // Stops submissions, and tells the core once the GPU has stopped too.
  void lose(const halyard::cuda::Error& cause);

  hy_core* core;
  std::shared_ptr<const halyard::cuda::Context> context;
  halyard::cuda::Description description;
  halyard::cuda::Builtins builtins;
  halyard::cuda::Multiplier multiplier;
  hy_operations_extension operations{};  // filled when the core asks for it
  std::array<std::unique_ptr<halyard::cuda::Queue>, halyard::cuda::queue_count> queues;
  hy_interop_extension interop;
  std::chrono::microseconds spin_time{};
  std::shared_mutex loss_mutex;  // shared while submitting
  std::optional<halyard::cuda::Error> loss;
  halyard::cuda::Reaper reaper;
};

namespace halyard::cuda {

hy_interop_extension make_interop_extension(const Context& context);
void free_block(hy_device* device, hy_memory memory, uint64_t length);

}  // namespace halyard::cuda
