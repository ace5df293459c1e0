// The queries of halyard/inspect.hpp, on the compiler's own output.
#include "halyard/inspect.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>

namespace halyard {
namespace {

Module compiled(const std::string& name) {
  return Module::open(HALYARD_PROGRAM_DIR "/" + name + ".vmfb").value();
}

// A format for a CPU ends with the host's architecture.
std::string family_of(const std::string& format) { return format.substr(0, format.rfind('-')); }

TEST(Inspect, ADescriptionHasTheDependenciesAndImports) {
  const ModuleInfo info = describe_module(compiled("importer")).value();
  EXPECT_EQ(info.name, "module");
  EXPECT_FALSE(info.is_native);
  const auto hal = std::ranges::find(info.dependencies, "hal", &ModuleDependency::name);
  ASSERT_NE(hal, info.dependencies.end());
  EXPECT_EQ(hal->minimum_version, 7U);
  EXPECT_EQ(std::ranges::count(info.dependencies, "library", &ModuleDependency::name), 1);
  const auto twice = std::ranges::find(info.imports, "library.twice", &ModuleImport::name);
  ASSERT_NE(twice, info.imports.end());
  EXPECT_FALSE(twice->optional);
}

TEST(Inspect, OptionalDependenciesAndImportsAreMarked) {
  const ModuleInfo info = describe_module(compiled("pong_optional")).value();
  EXPECT_TRUE(std::ranges::any_of(info.dependencies, &ModuleDependency::optional));
  EXPECT_TRUE(std::ranges::any_of(info.imports, &ModuleImport::optional));
}

TEST(Inspect, EachDeviceHasItsOwnTargets) {
  const Module module = compiled("cpu_and_vulkan");
  const std::vector<TargetDevice> devices = list_target_devices(module).value();
  ASSERT_EQ(devices.size(), 2U);
  ASSERT_EQ(devices[0].formats.size(), 1U);
  EXPECT_EQ(family_of(devices[0].formats[0]), "embedded-elf");
  EXPECT_EQ(devices[1].formats, std::vector<std::string>{"vulkan-spirv-fb"});

  const std::vector<ExecutableSummary> executables = list_executables(module).value();
  ASSERT_EQ(executables.size(), 2U);
  for (size_t i = 0; i < executables.size(); ++i) {
    EXPECT_EQ(executables[i].format, devices[i].formats[0]);
    EXPECT_GT(executables[i].bytes, executables[i].count);
  }
}

TEST(Inspect, ANativeModuleHasANameButNoExecutables) {
  const Module module = Module::open_native(HALYARD_SAMPLE_MODULE).value();
  const ModuleInfo info = describe_module(module).value();
  EXPECT_EQ(info.name, "sample");
  EXPECT_TRUE(info.is_native);
  EXPECT_TRUE(list_executables(module).value().empty());
  EXPECT_TRUE(list_target_devices(module).value().empty());
}

TEST(Inspect, AModuleIsReadFromADescriptorThatStaysOpen) {
  const int descriptor = ::open(HALYARD_PROGRAM_DIR "/importer.vmfb", O_RDONLY | O_CLOEXEC);
  const Module module = Module::from_descriptor(descriptor, ModuleMode::preload, "mine").value();
  EXPECT_EQ(module.signatures().value().at(0).name, "main");
  // Nothing is left to read.
  const Status again = Module::from_descriptor(descriptor, ModuleMode::preload, "mine").status();
  EXPECT_TRUE(again.message().starts_with("loading mine: ")) << again.message();
  EXPECT_EQ(::close(descriptor), 0);
}

TEST(Inspect, OnlyAProgramThatUsesTheHalNeedsDevices) {
  const Module native = Module::open_native(HALYARD_SAMPLE_MODULE).value();
  EXPECT_FALSE(needs_devices({native, Module()}));
  EXPECT_TRUE(needs_devices({native, compiled("importer")}));
}

TEST(Inspect, AnEmptyHandleIsAnError) {
  EXPECT_EQ(describe_module({}).status().code(), Code::invalid_argument);
  EXPECT_EQ(list_executables({}).status().code(), Code::invalid_argument);
  EXPECT_EQ(list_target_devices({}).status().code(), Code::invalid_argument);
}

}  // namespace
}  // namespace halyard
