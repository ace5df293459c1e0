// A fixture for the shader tests that depend on what the device offers.
#pragma once

#include "fixture.hpp"

namespace halyard::testing {

class ShaderTest : public VulkanTest {
 protected:
  // Empty if the device's properties lack the name.
  static std::string property(const Device& device, std::string_view name) {
    const auto found = device.info().properties.find(name);
    return found == device.info().properties.end() ? "" : found->second;
  }

  static bool offers(const Device& device, std::string_view feature) {
    return property(device, feature) == "1";
  }

  static uint32_t number(const Device& device, std::string_view name) {
    return static_cast<uint32_t>(std::stoul(property(device, name)));
  }

  // A device that checks shaders as the fake would, and compiles an empty one in place of each.
  static Device open_fake(FakeDevice fake) {
    fake.skips_compilation = true;
    pretend({std::move(fake)});
    return open();
  }

  static Result<Executable> load_with_subgroups(const Device& device, std::string_view shader,
                                                uint32_t size,
                                                std::vector<Specialization> specializations = {}) {
    return device.load_executable(
        shader_bytes(shader),
        {.specializations = std::move(specializations), .launches = {{.subgroup_size = size}}});
  }
};

}  // namespace halyard::testing
