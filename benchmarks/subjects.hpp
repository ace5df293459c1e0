// The rows of each subject, defined in the file of its name.
#pragma once

#include "harness/row.hpp"

namespace halyard::bench {

Rows async_rows();
Rows collective_rows();
Rows compile_step_rows();
Rows cuda_rows();
Rows dispatch_rows();
Rows file_rows();
Rows footprint_rows();
Rows hook_rows();
Rows latency_rows();
Rows link_rows();
Rows onnx_runtime_rows();
Rows outside_kernel_rows();
Rows parameter_rows();
Rows program_rows();
Rows python_rows();
Rows jax_rows();
Rows scaling_rows();
Rows serving_rows();
Rows tool_rows();
Rows transfer_rows();
Rows vulkan_rows();

}  // namespace halyard::bench
