// The RISC-V example's driver, beside the same messages sent straight over the same kind of link.
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>

#include "../plugins/examples/riscv/protocol.h"
#include "harness/compare.hpp"
#include "harness/folders.hpp"
#include "subjects.hpp"

namespace halyard::bench {
namespace {

std::filesystem::path link_folder() { return program_folder().parent_path() / "riscv"; }

// The firmware under its emulator, with no driver and no core.
class BareLink {
 public:
  BareLink() {
    std::array<int, 2> control{};
    std::array<int, 2> commands{};
    verify(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, control.data()) == 0 &&
               ::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, commands.data()) == 0,
           "no sockets");
    posix_spawn_file_actions_t links;
    ::posix_spawn_file_actions_init(&links);
    ::posix_spawn_file_actions_adddup2(&links, control[1], 0);
    ::posix_spawn_file_actions_adddup2(&links, commands[1], 1);
    std::string emulator = "qemu-riscv64";
    std::string firmware = link_folder() / "template.firmware";
    const std::array<char*, 3> command{emulator.data(), firmware.data(), nullptr};
    const int problem =
        ::posix_spawnp(&chip_, command[0], &links, nullptr, command.data(), environ);
    ::posix_spawn_file_actions_destroy(&links);
    ::close(control[1]);
    ::close(commands[1]);
    control_ = control[0];
    commands_ = commands[0];
    verify(problem == 0, "the emulator did not start");
  }
  BareLink(const BareLink&) = delete;
  BareLink& operator=(const BareLink&) = delete;
  ~BareLink() {
    ::close(control_);
    ::close(commands_);
    ::waitpid(chip_, nullptr, 0);
  }

  void transfer(bool writes, std::span<std::byte> bytes) const {
    const request asked = {writes ? request::WRITE : request::READ, 0, bytes.size()};
    reply answer{};
    verify(move_bytes(control_, true, &asked, sizeof(asked)) &&
               move_bytes(control_, true, bytes.data(), writes ? bytes.size() : 0) &&
               move_bytes(control_, false, &answer, sizeof(answer)) && answer.code == 0 &&
               move_bytes(control_, false, bytes.data(), answer.length),
           "the bare link failed");
  }

  void fill_a_word() {
    ++job_.serial;
    ending ended{};
    verify(move_bytes(commands_, true, &job_, sizeof(job_.serial) + sizeof(packet)) &&
               move_bytes(commands_, false, &ended, sizeof(ended)) && ended.serial == job_.serial,
           "the bare link failed");
  }

 private:
  pid_t chip_ = 0;
  int control_ = -1;
  int commands_ = -1;
  job job_{.packets = {{.kind = packet::FILL, .length = 4}}};
};

Device open_linked_device() {
  if (!std::filesystem::exists(link_folder() / "template.firmware")) {
    throw Skipped("needs riscv64-linux-gnu-gcc and qemu-riscv64, to build the RISC-V example");
  }
  return *open_device("riscv", {link_folder()});
}

Measurement measure_link_transfer(bool writes, size_t size) {
  const Device device = open_linked_device();
  const BareLink link;
  const std::vector sent(size, std::byte{7});
  std::vector bytes = sent;
  const Buffer buffer = *device.upload(bytes);
  link.transfer(true, bytes);
  Measurement measured = compare({"Halyard",
                                  [&](const Stopwatch& stopwatch) {
                                    return stopwatch.time([&] {
                                      (writes ? buffer.write(bytes) : buffer.read(bytes)).check();
                                    });
                                  }},
                                 {"the bare link", [&](const Stopwatch& stopwatch) {
                                    return stopwatch.time([&] { link.transfer(writes, bytes); });
                                  }});
  verify(bytes == sent, "other bytes came back");
  return measured;
}

Measurement measure_link_command() {
  const Device device = open_linked_device();
  BareLink link;
  const Queue queue = device.queue();
  const Buffer word = *device.allocate(4);
  const Semaphore done = Semaphore::create();
  uint32_t value = 0;
  const auto fill = [&] {
    ++value;
    queue.fill({}, done.at(value), word, value).check();
    done.wait(value).check();
  };
  Measurement measured = compare_latency(
      {"Halyard", [&](const Stopwatch& stopwatch) { return stopwatch.time(fill); }},
      {"the bare link",
       [&](const Stopwatch& stopwatch) { return stopwatch.time([&] { link.fill_a_word(); }); }});
  uint32_t seen = 0;
  word.read(std::as_writable_bytes(std::span(&seen, 1))).check();
  verify(seen == value, "the last fill did not run");
  return measured;
}

}  // namespace

Rows link_rows() {
  Rows rows = {{"over a socket: the smallest command", 1.3, measure_link_command}};
  for (const size_t kibibytes : {64, 16 << 10}) {
    for (const bool writes : {true, false}) {
      rows.push_back({fmt::format("over a socket: {} {} KiB", writes ? "write" : "read", kibibytes),
                      1.11, [=] { return measure_link_transfer(writes, kibibytes << 10); }});
    }
  }
  return rows;
}

}  // namespace halyard::bench
