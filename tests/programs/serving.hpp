// What the tests of concurrent calls, chains, donations and forks share.
#pragma once

#include <gmock/gmock.h>

#include "halyard/program.hpp"
#include "support/expect.hpp"

namespace halyard::testing {

using Numbers = std::vector<float>;

inline std::string program_path(const std::string& name) {
  return HALYARD_PROGRAM_DIR "/" + name + ".vmfb";
}

inline Numbers numbers_in(const Tensor& tensor) { return tensor.read<float>().value(); }
inline Numbers numbers_in(const Result<std::vector<Value>>& results) {
  return numbers_in(results.value().at(0).tensor().value());
}

// The parameter names the program.
class LoadedProgram : public ::testing::TestWithParam<std::string> {
 protected:
  Function function(std::string_view name) const { return program.function(name).value(); }
  Tensor upload(const Numbers& values) const {
    return Tensor::upload<float>(program.lead_device(), {values.size()}, values).value();
  }
  Tensor start(std::string_view name, List<Value> inputs, const Fence& wait = {}) const {
    return function(name).call_async(inputs, wait).value().tensor().value();
  }

  Device device = open_device().value();
  Program program = load_program(program_path(GetParam()), {.devices = {device}}).value();
  Semaphore gate = Semaphore::create();
};

inline std::string name_of_program(const ::testing::TestParamInfo<std::string>& test) {
  return test.param;
}

}  // namespace halyard::testing
