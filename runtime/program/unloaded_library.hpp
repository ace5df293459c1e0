// Finds the kernels of an x86-64 CPU library without loading it. Loading would run the file's code,
// which Module::signatures must not do.
#pragma once

#include "executables/binding_writes.hpp"

namespace halyard::detail {

class UnloadedLibrary {
 public:
  // The bytes must outlive it. A library that is not understood gives no answers.
  explicit UnloadedLibrary(std::span<const std::byte> file);

  runtime::executables::BindingWrites writes_of(std::string_view kernel);

 private:
  std::span<const std::byte> code_;
  std::map<std::string_view, size_t> entries_;  // offsets into `code_`
  std::map<size_t, runtime::executables::BindingWrites> known_;
};

}  // namespace halyard::detail
