// Finding plugins, refusing bad ones, and naming devices.
#include <algorithm>

#include "core/mock_driver.hpp"

namespace halyard::testing {
namespace {

namespace fs = std::filesystem;

class Loader : public ::testing::Test {
 protected:
  Result<Device> open(const std::string& uri) const {
    return open_device(uri, {mock.folder.path()});
  }

  DriverInfo listing_of(const std::string& name, DriverPath path = {}) const {
    path.push_back(mock.folder.path());
    const std::vector<DriverInfo> drivers = list_drivers(path);
    const auto found = std::ranges::find(drivers, name, &DriverInfo::name);
    return found == drivers.end() ? DriverInfo() : *found;
  }

  // It is listed with the reason, gives the same on opening, and harms no other.
  void expect_passed_over(const std::string& name, const std::string& reason) {
    EXPECT_ERROR(listing_of(name).status, Code::unavailable, reason);
    EXPECT_ERROR(open(name), Code::unavailable, reason);
    EXPECT_OK(listing_of("local-task").status);
    EXPECT_OK(open("local-task"));
  }

  MockDriver mock;
};

TEST_F(Loader, UnknownDriverListsTheKnownOnes) {
  mock.install("mock");
  EXPECT_ERROR(open("warp"), Code::not_found, "'warp'");
  EXPECT_ERROR(open("warp"), Code::not_found, "local-sync, local-task, mock");
}

TEST_F(Loader, DefaultIsLocalTask) { EXPECT_EQ(open_device()->info().uri, "local-task://0"); }

TEST_F(Loader, PassesOverAFileThatIsNoLibrary) {
  mock.folder.write("libhalyard_driver_text.so", "not a library\n");
  mock.folder.write("libhalyard_driver_empty.so", "");
  expect_passed_over("text", "not a shared object");
  expect_passed_over("empty", "not a shared object");
}

TEST_F(Loader, PassesOverATruncatedLibrary) {
  const std::string library = contents_of(HALYARD_FORWARDING_DRIVER);
  for (const size_t length : {10, 100, 1000}) {
    mock.folder.write("libhalyard_driver_cut.so", library.substr(0, length));
    EXPECT_ERROR(open("cut"), Code::unavailable, "truncated");
  }
}

TEST_F(Loader, PassesOverALibraryForAnotherProcessor) {
  std::string library = contents_of(HALYARD_FORWARDING_DRIVER);
  library[18] = 2;  // e_machine: SPARC
  mock.folder.write("libhalyard_driver_alien.so", library);
  expect_passed_over("alien", "another processor");
}

TEST_F(Loader, PassesOverALibraryWithoutTheSymbol) {
  fs::copy(kernel_file("store_one"), mock.folder.path() / "libhalyard_driver_kernels.so");
  expect_passed_over("kernels", "halyard_driver_entry");
}

TEST_F(Loader, PassesOverADanglingLink) {
  fs::create_symlink("gone", mock.folder.path() / "libhalyard_driver_gone.so");
  expect_passed_over("gone", "No such file");
}

TEST_F(Loader, PassesOverAnotherAbiVersion) {
  mock.install("newer-abi");
  expect_passed_over("newer-abi", "ABI version 2, but this Halyard has version 1");
}

TEST_F(Loader, NamesAMissingFunction) {
  mock.install("no-submit");
  mock.install("hollow-semaphore");
  expect_passed_over("no-submit", "device.submit");
  expect_passed_over("hollow-semaphore", "semaphore.submit");
}

TEST_F(Loader, GivesTheReasonForAbsentHardware) {
  mock.install("no-hardware");
  expect_passed_over("no-hardware", "no card is plugged in");
}

TEST_F(Loader, RefusesADescriptionThatTheCoreCannotUse) {
  mock.install("mock");
  mock.info.binding_alignment = 24;
  EXPECT_ERROR(open("mock"), Code::internal, "not a power of two");
  mock.info.binding_alignment = 1;
  mock.heaps[0].flags = HY_HEAP_DEVICE_LOCAL;
  EXPECT_ERROR(open("mock"), Code::internal, "no mappable heap");
  mock.heaps[0].flags = HY_HEAP_MAPPABLE | HY_HEAP_NON_COHERENT;
  EXPECT_ERROR(open("mock"), Code::internal, "no non_coherent extension");
  EXPECT_EQ(mock.closes, 1);
}

TEST_F(Loader, ReadsNothingPastTheEndOfShorterTables) {
  mock.can_abort = true;
  EXPECT_EQ(mock.open("shorter-tables").info().abilities, std::vector<std::string>());
  EXPECT_EQ(mock.open("longer-tables").info().abilities, std::vector<std::string>{"abort"});
}

TEST_F(Loader, ExplicitPathHidesAnInstalledDriver) {
  mock.install("local-task");
  EXPECT_EQ(open("local-task")->info().name, "mock device");
  const std::vector<DriverInfo> drivers = list_drivers({mock.folder.path()});
  const auto first = std::ranges::find(drivers, "local-task", &DriverInfo::name);
  EXPECT_OK(first[0].status);
  EXPECT_ERROR(first[1].status, Code::failed_precondition, "hidden by");
}

TEST_F(Loader, BrokenPluginDoesNotHideAGoodOneOfTheSameName) {
  const CapturedLog log;
  mock.folder.write("libhalyard_driver_local-task.so", "broken");
  EXPECT_OK(open("local-task"));
  EXPECT_CONTAINS(log.text(), "cannot use " + mock.folder.path().string());
}

TEST_F(Loader, TakesAFileAsWellAsAFolder) {
  mock.install("mock");
  EXPECT_OK(open_device("mock", {mock.folder.path() / "libhalyard_driver_mock.so"}));
}

TEST_F(Loader, ReportsAMistypedDriverPath) {
  mock.folder.write("mock.so", "");
  EXPECT_ERROR(listing_of("typo", {"/typo"}).status, Code::not_found, "No such file");
  EXPECT_ERROR(listing_of("mock.so", {mock.folder.path() / "mock.so"}).status,
               Code::invalid_argument, "libhalyard_driver_NAME.so");
  const CapturedLog log;
  EXPECT_OK(open_device("local-task", {"/typo"}));
  EXPECT_CONTAINS(log.text(), "/typo");
}

TEST_F(Loader, SearchesTheVariableButNeverTheWorkingDirectory) {
  mock.install("mock");
  const fs::path before = fs::current_path();
  fs::current_path(mock.folder.path());
  setenv("HALYARD_DRIVER_PATH", "::", 1);
  EXPECT_ERROR(open_device("mock", {""}), Code::not_found, "no driver 'mock'");
  fs::current_path(before);
  setenv("HALYARD_DRIVER_PATH", (":" + mock.folder.path().string()).c_str(), 1);
  EXPECT_OK(open_device("mock"));
  unsetenv("HALYARD_DRIVER_PATH");
}

TEST_F(Loader, LoadsOnlyTheDriverAskedFor) {
  fs::copy(HALYARD_FORWARDING_DRIVER, mock.folder.path() / "libhalyard_driver_bystander.so");
  const auto is_mapped = [this] {
    std::stringstream maps;
    maps << std::ifstream("/proc/self/maps").rdbuf();
    return maps.str().find(mock.folder.path().filename()) != std::string::npos;
  };
  EXPECT_OK(open("local-task"));
  EXPECT_FALSE(is_mapped());
  EXPECT_OK(open("bystander"));
  EXPECT_TRUE(is_mapped());
}

TEST_F(Loader, ChoosesADeviceByIndexOrUuid) {
  mock.device_count = 3;
  for (const auto& [uri, index] : std::vector<std::pair<std::string, uint32_t>>{
           {"mock://", 0},
           {"mock://2", 2},
           {"mock://1/", 1},
           {"mock://00000000-0000-0000-0000-0000000000a2", 2},
           {"mock://GPU-000000000000000000000000000000A1?speed=3", 1}}) {
    mock.open(uri);
    EXPECT_EQ(mock.opened_index, index) << uri;
  }
  EXPECT_ERROR(open("mock://3"), Code::not_found, "mock://2 (mock device)");
}

TEST_F(Loader, RefusesMalformedNames) {
  for (const char* uri : {"../local-task", "local task", "://0", "?workers=1", "local-task:0"}) {
    EXPECT_ERROR(open(uri), Code::invalid_argument, "driver[://index-or-uuid]");
  }
  EXPECT_ERROR(open("local-task?workers"), Code::invalid_argument, "key=value");
  EXPECT_ERROR(open("local-task?workers=1&workers=2"), Code::invalid_argument, "twice");
  EXPECT_ERROR(open("local-task?threads=2"), Code::invalid_argument, "workers, memory_limit");
  EXPECT_ERROR(open("local-sync?workers=2"), Code::invalid_argument, "no option 'workers'");
  EXPECT_ERROR(open("local-task?disable=warp"), Code::invalid_argument, "'warp'");
  for (const char* count : {"-1", "two", "1.5", "5000", "99999999999999999999"}) {
    EXPECT_ERROR(open(std::string("local-task?workers=") + count), Code::invalid_argument,
                 "to 4096");
  }
  EXPECT_ERROR(open("local-task?memory_limit=1GB"), Code::invalid_argument, "GiB");
  EXPECT_ERROR(open("local-task?memory_limit=17179869184GiB"), Code::invalid_argument, "GiB");
}

TEST_F(Loader, ReadsOptionsAsTyped) {
  EXPECT_EQ(open(" local-task://?workers = 3&\r\n")->info().concurrency, 3U);
  EXPECT_EQ(open("local-task?memory_limit=3 MiB")->memory_statistics().limit, 3U << 20);
  const Device device = mock.open("mock?speed=a%26b=100%");
  EXPECT_STREQ(mock.host->option_text(mock.core, "speed"), "a&b=100%");
}

TEST_F(Loader, DisablesOptionalParts) {
  using Names = std::vector<std::string>;
  mock.can_import = mock.can_prepare = true;
  mock.queues[0].flags |= HY_QUEUE_DISPATCH_INDIRECT;
  EXPECT_EQ(mock.open().info().abilities,
            (Names{"semaphore", "host_import", "prepared", "dispatch_indirect"}));
  const Device device = mock.open("mock?disable=semaphore,fence,host_import,dispatch_indirect");
  EXPECT_EQ(device.info().abilities, Names{"prepared"});
  EXPECT_FALSE(device.info().queues[0].dispatch_indirect);
}

}  // namespace
}  // namespace halyard::testing
