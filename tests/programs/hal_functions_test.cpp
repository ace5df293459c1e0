#include "program/hal_functions.hpp"

#include <gtest/gtest.h>

#include "hal/module.hpp"
#include "hal_inline/modules.hpp"
#include "native/services.hpp"
#include "support/error.hpp"

namespace halyard {
namespace {

// One with no role would cost a copy of every input that it is given.
TEST(HalFunctions, EachHasARoleInTheAnalysis) {
  const Device device = open_device().value();
  for (const vm::ModulePtr& module :
       {hal::create_module({.devices = {device}}), hal_inline::create_module(device, {}),
        hal_inline::create_loader_module(device, {})}) {
    EXPECT_FALSE(module->exports.empty());
    for (const vm::Export& function : module->exports) {
      EXPECT_TRUE(detail::hal_role_of(function.name)) << module->name << "." << function.name;
    }
  }
  EXPECT_FALSE(detail::hal_role_of("buffer.unheard_of"));
}

TEST(ModuleServices, ReadAndDiscardAnErrorThatThereWasNoMemoryToHold) {
  const hy_module_host& host = native::module_services();
  host.discard(detail::unallocated_error());
  EXPECT_EQ(host.code(detail::unallocated_error()), HY_OUT_OF_MEMORY);
  EXPECT_STREQ(host.cause(detail::unallocated_error()), "the host is out of memory");
}

}  // namespace
}  // namespace halyard
