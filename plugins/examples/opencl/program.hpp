// The format opencl-c: source that is built when it is loaded.
#pragma once

#include <array>

#include "api.hpp"

namespace opencl {

struct Kernel {
  struct Binding {
    cl_uint parameter;
    bool written;
    uint64_t longest;  // in bytes
  };

  Owned<cl_kernel, clReleaseKernel> handle;
  std::string name;
  std::string problem;           // why it cannot run, or empty
  std::string constant_types{};  // for hy_entry
  std::vector<Binding> bindings;
  std::vector<cl_uint> constants;  // the index of each constant's parameter
  std::array<size_t, 3> workgroup_size{};
};

class Program {
 public:
  Program(cl_context context, cl_device_id device, const hy_executable_source& source);

  const std::vector<hy_entry>& entries() const { return entries_; }

 private:
  Owned<cl_program, clReleaseProgram> handle_;
  std::vector<Kernel> kernels_;  // the entries point into these
  std::vector<hy_entry> entries_;
};

}  // namespace opencl
