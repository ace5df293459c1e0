// races DEVICE KERNELS SCENARIO [repaired]: small programs for the hazards layer to judge. Each has
// one planted hazard unless it is repaired. In most, the first access has in fact ended before the
// second begins, so only the declared order shows the mistake.
#include <malloc.h>

#include <future>
#include <halyard/debug.hpp>
#include <halyard/halyard.hpp>
#include <halyard/program.hpp>
#include <iostream>
#include <map>
#include <sstream>

namespace {

using namespace halyard;

Fence new_fence() { return Semaphore::create().at(1); }

struct Stage {
  Buffer buffer(const std::string& name) const {
    Buffer made = *device.allocate(1024, Memory::mappable);
    made.set_name(name);
    return made;
  }

  Buffer filled(const std::string& name) const {
    Buffer made = buffer(name);
    fill({}, made).wait().check();
    return made;
  }

  Fence fill(const Fence& wait, const Range& target) const {
    Fence done = new_fence();
    queue.fill(wait, done, target, 1U).check();
    return done;
  }

  Fence copy(const Fence& wait, const Range& source, const Range& target) const {
    Fence done = new_fence();
    queue.copy(wait, done, source, target).check();
    return done;
  }

  // With `add`, which reads two bindings and writes the third, or `copy`, which does not say.
  Fence dispatch(const Fence& wait, List<Range> bindings) const {
    Fence done = new_fence();
    queue.dispatch(wait, done, kernel(bindings.size() == 3 ? "add" : "copy"), {}, bindings).check();
    return done;
  }

  Kernel kernel(const char* name, bool loose = false) const {
    const Executable executable = *device.load_executable_file(kernels, {.loose_bindings = loose});
    return *executable.kernel(executable.kernels().size() == 1 ? "" : name);
  }

  void execute(CommandRecorder& recorder, List<Range> table = {}) const {
    const Fence done = new_fence();
    queue.execute({}, done, *recorder.finish(), table).check();
    done.wait().check();
  }

  // Waits through a promise, which declares nothing.
  void linger_for(const Fence& fence) const {
    const auto ended = std::make_shared<std::promise<void>>();
    queue
        .host_call(fence, {},
                   [ended] {
                     ended->set_value();
                     return Status();
                   })
        .check();
    ended->get_future().wait();
  }

  // The wait that the planted program forgets.
  Fence after(const Fence& fence) const {
    linger_for(fence);
    return repaired ? fence : Fence();
  }

  Device device;
  Queue queue;
  std::string kernels;
  bool repaired;
};

using Scenario = void (*)(const Stage&);

// Each line has a name, a source and a target as buffer, offset and length, and the names that it
// follows. All are held until the last has been submitted.
void run_graph(const Stage& s) {
  std::map<std::string, Fence> fences;
  std::map<std::string, Buffer> buffers;
  const auto fence = [&](const std::string& name) {
    return fences.try_emplace(name, new_fence()).first->second;
  };
  const auto read_range = [&](std::istream& words) {
    std::string name;
    uint64_t offset = 0;
    uint64_t length = 0;
    words >> name >> offset >> length;
    return buffers.try_emplace(name, s.buffer(name)).first->second.range(offset, length);
  };
  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream words(line);
    std::string name;
    words >> name;
    const Range source = read_range(words);
    const CommandBuffer commands =
        *CommandRecorder(s.device).copy(source, read_range(words)).finish();
    commands.set_name(name);
    Fence wait = fence("start");
    for (std::string earlier; words >> earlier;) {
      wait.extend(fence(earlier));
    }
    s.queue.execute(wait, fence(name), commands).check();
  }
  fence("start").signal().check();
}

// Prints the heap's size after some rounds, and after four times as many.
void run_long(const Stage& s) {
  const Buffer weights = s.filled("weights");
  const Buffer log = *s.device.allocate(1 << 20);
  const Semaphore timeline = Semaphore::create();
  for (uint64_t round = 1; round <= 6'000; ++round) {
    const Scope scope("round");
    const Fence allocated = new_fence();
    const Buffer scratch = *s.queue.allocate({}, allocated, 1024);
    const Fence used = s.copy(allocated, weights, scratch);
    s.queue.copy(used, timeline.at(round), scratch.range(0, 4), log.range(round * 8, 4)).check();
    s.queue.free(timeline.at(round), new_fence(), scratch).check();  // nothing waits for it
    timeline.wait(round).check();
    if (round == 1'500 || round == 6'000) {
      std::cout << mallinfo2().uordblks << '\n';
    }
  }
}

alignas(4096) std::array<std::byte, 8192> host_bytes;

// Fills those through a buffer that is gone when this returns.
Fence fill_and_drop(const Stage& s) {
  auto owner = std::make_shared<std::promise<void>>();
  const std::future<void> gone = owner->get_future();
  Fence filled = s.fill({}, *s.device.import_host_memory(host_bytes, std::move(owner)));
  gone.wait();  // for the promise to be broken
  return filled;
}

// The repair is the way in which the host learns that the work has ended.
template <void (*learn)(const Stage&, const Fence&)>
void read_back(const Stage& s) {
  const Buffer x = s.buffer("x");
  const Fence written = s.fill({}, x);
  s.linger_for(written);
  if (s.repaired) {
    learn(s, written);
  }
  std::array<std::byte, 8> bytes{};
  x.read(bytes, 16).check();
}

void by_waiting(const Stage& /*s*/, const Fence& fence) { fence.wait().check(); }
void by_query(const Stage& /*s*/, const Fence& fence) { fence.query().status().check(); }
void by_value(const Stage& /*s*/, const Fence& fence) {
  fence.timepoints()[0].semaphore.query().status().check();
}
void by_descriptor(const Stage& /*s*/, const Fence& fence) {
  fence.export_descriptor().status().check();
}
void by_closing(const Stage& s, const Fence& /*fence*/) { s.device.close().check(); }
void by_callback(const Stage& /*s*/, const Fence& fence) {
  const auto called = std::make_shared<std::promise<void>>();
  fence.on_done([called](const Status&) { called->set_value(); });
  called->get_future().wait();
}

const std::map<std::string, Scenario> scenarios = {
    {"graph", run_graph},
    {"long", run_long},
    {"wait", read_back<by_waiting>},
    {"query", read_back<by_query>},
    {"value", read_back<by_value>},
    {"descriptor", read_back<by_descriptor>},
    {"close", read_back<by_closing>},
    {"callback", read_back<by_callback>},
    {"write_write",
     [](const Stage& s) {
       const Buffer x = s.buffer("x");
       s.fill(s.after(s.fill({}, x.range(0, 64))), x.range(60, 8));
     }},
    {"write_read",
     [](const Stage& s) {
       const Buffer x = s.buffer("x");
       s.copy(s.after(s.fill({}, x)), x, s.buffer("y"));
     }},
    {"second_reader",
     [](const Stage& s) {
       const Buffer x = s.filled("x");
       const Fence forgotten = s.after(s.copy({}, x, s.buffer("y")));
       s.fill(Fence::join({forgotten, s.copy({}, x, s.buffer("z"))}), x);
     }},
    {"neighbours",
     [](const Stage& s) {
       const Buffer x = s.buffer("x");
       s.linger_for(s.fill({}, x.range(0, 64)));
       s.fill({}, x.range(s.repaired ? 64 : 60, 4));
     }},
    {"early_value",
     [](const Stage& s) {
       const Buffer x = s.buffer("x");
       const Semaphore step = Semaphore::create();
       s.queue.barrier({}, step.at(1)).check();
       s.queue.fill(step.at(1), step.at(2), x, 0U).check();
       s.linger_for(step.at(2));
       s.copy(step.at(s.repaired ? 2 : 1), x, s.buffer("y"));
     }},
    {"host_signal",
     [](const Stage& s) {
       const Buffer x = s.buffer("x");
       const Fence go = new_fence();
       s.copy(go, x, s.buffer("y"));
       s.after(s.fill({}, x)).wait().check();
       go.signal().check();
     }},
    {"upload_in_flight",
     [](const Stage& s) {
       const Buffer x = s.filled("x");
       s.after(s.copy({}, x, s.buffer("y"))).wait().check();
       x.map(MapAccess::write).status().check();
     }},
    {"host_call",
     [](const Stage& s) {
       const Buffer x = s.buffer("x");
       const Fence done = new_fence();
       s.queue.host_call({}, done, [x] { return x.write(std::array<std::byte, 4>()); }).check();
       s.copy(s.after(done), x, s.buffer("y"));
     }},
    {"long_ago",
     [](const Stage& s) {
       const Buffer x = s.buffer("x");
       const Buffer y = s.buffer("y");
       const Fence forgotten = s.after(s.fill({}, x));
       for (int round = 0; round < 5000; ++round) {
         s.fill({}, y).wait().check();
       }
       s.copy(forgotten, x, y);
     }},
    {"two_devices",
     [](const Stage& s) {
       const Device other = *open_device("local-task");
       const Buffer x = s.buffer("x");
       other.queue().copy(s.after(s.fill({}, x)), {}, x, *other.allocate(1024)).check();
     }},
    {"kernels",
     [](const Stage& s) {
       const Buffer in = s.filled("in");
       const Buffer x = s.filled("x");
       s.dispatch({}, {in, in, s.buffer("y")});  // readers need no order
       s.dispatch(s.after(s.dispatch({}, {in, in, x})), {in, x, s.buffer("z")});
     }},
    {"atomics",
     [](const Stage& s) {
       const Buffer x = s.filled("x");
       const std::array counted = {new_fence(), new_fence()};
       for (const Fence& done : counted) {
         s.queue.dispatch({}, done, s.kernel("count"), {}, {x}).check();
       }
       s.copy(Fence::join({s.after(counted[0]), counted[1]}), x, s.buffer("y"));
     }},
    {"indirect_grid",
     [](const Stage& s) {
       const Buffer x = s.buffer("x");
       const Buffer in = s.filled("in");
       s.queue
           .dispatch_indirect(s.after(s.fill({}, x)), {}, s.kernel("add"), x.range(16),
                              {in, in, s.buffer("y")})
           .check();
     }},
    {"barrier",
     [](const Stage& s) {
       const Buffer x = s.buffer("x");
       CommandRecorder recorder(s.device);
       recorder.fill(s.buffer("y"), 0U).barrier().fill(x.range(256, 8), 0U);
       if (s.repaired) {
         recorder.barrier();
       }
       s.execute(recorder.copy(Range::of_slot(0, 4, 8), s.buffer("z").range(0, 8)), {x.range(256)});
     }},
    {"before_allocation",
     [](const Stage& s) {
       const Fence allocated = new_fence();
       const Buffer x = *s.queue.allocate({}, allocated, 64);
       x.set_name("x");
       s.fill(s.after(allocated), x);
     }},
    {"held_allocation",
     [](const Stage& s) {
       const Fence go = new_fence();
       const Fence allocated = new_fence();
       const Buffer x = *s.queue.allocate(go, allocated, 64);
       x.set_name("x");
       const Fence used = s.fill(s.repaired ? allocated : Fence(), x);
       std::ignore = (s.repaired ? Fence() : used).wait();
       go.signal().check();
     }},
    {"early_free",
     [](const Stage& s) {
       const Fence allocated = new_fence();
       const Buffer x = *s.queue.allocate({}, allocated, 64);
       x.set_name("x");
       s.queue.free(Fence::join({allocated, s.after(s.fill(allocated, x))}), {}, x).check();
     }},
    {"after_free",
     [](const Stage& s) {
       const Semaphore step = Semaphore::create();
       const Buffer x = *s.queue.allocate({}, step.at(1), 64);
       x.set_name("x");
       const uint64_t use = s.repaired ? 1 : 2;
       s.queue.fill(step.at(use), step.at(use + 1), x, 0U).check();
       s.queue.free(step.at(3 - use), step.at(4 - use), x).check();
     }},
    {"file",
     [](const Stage& s) {
       const Fence written = new_fence();
       const File file = *File::open("x", FileMode::create);
       s.queue.write({}, written, s.filled("y"), file, 0).check();
       s.queue.read(s.after(written), {}, *File::open("x"), 8, s.buffer("z").range(0, 8)).check();
     }},
    {"imported_twice",
     [](const Stage& s) {
       const Buffer x = *s.device.import_host_memory(host_bytes);
       const Buffer y = *s.device.import_host_memory(std::span(host_bytes).subspan(4096));
       x.set_name("x");
       y.set_name("y");
       s.fill(s.after(s.fill({}, x.range(4096, 4))), y).wait().check();
     }},
    {"import_dropped",
     [](const Stage& s) {
       const Buffer x = *s.device.import_host_memory(std::span(host_bytes).subspan(4096));
       x.set_name("x");
       s.fill(s.after(fill_and_drop(s)), x).wait().check();
     }},
    {"address_reused",
     [](const Stage& s) {
       const Buffer kept = *s.device.import_host_memory(std::span(host_bytes).subspan(4096));
       fill_and_drop(s);
       s.fill({}, *s.device.import_host_memory(std::span(host_bytes).first(4096))).wait().check();
     }},
    {"file_closed",
     [](const Stage& s) {
       const Fence written = new_fence();
       s.queue.write({}, written, s.filled("y"), *File::open("x", FileMode::create), 0).check();
       const Fence forgotten = s.after(written);
       s.queue.read(forgotten, {}, *File::open("x"), 8, s.buffer("z").range(0, 8)).check();
     }},
    {"file_replaced",
     [](const Stage& s) {
       for (int round = 0; round < 20; ++round) {
         const Fence written = new_fence();
         s.queue.write({}, written, s.filled("y"), *File::open("x", FileMode::create), 0).check();
         s.linger_for(written);
         std::filesystem::remove("x");
       }
     }},
    {"program",  // KERNELS is tour.vmfb
     [](const Stage& s) {
       const Program program = *load_program(s.kernels, {.devices = {s.device}});
       const Buffer x = s.buffer("x");
       const Tensor input = *Tensor::wrap(x.range(0, 24), Element::f32, {2, 3});
       const Fence forgotten = s.after(s.fill({}, x));
       program.function("matmul")->call_async({input}, forgotten)->wait().status().check();
     }},
    {"hostile_name",
     [](const Stage& s) {
       const Buffer x = s.buffer("a\"\n\x1b[2J\xff%s{}");
       const Scope scope("b\r\xc2\x9b");
       s.fill(s.after(s.fill({}, x)), x);
     }},
    {"many",
     [](const Stage& s) {
       const Buffer x = s.buffer("x");
       for (int round = 0; round < 100; ++round) {
         s.linger_for(s.fill({}, x));
       }
     }},
    {"crowd",
     [](const Stage& s) {
       const Buffer x = *s.device.allocate(8192);
       for (uint64_t offset = 0; offset < 8192; offset += 4) {
         s.fill({}, x.range(offset, 4));
       }
     }},
    {"undeclared_output",
     [](const Stage& s) {
       const Buffer x = s.buffer("x");
       s.dispatch(s.after(s.dispatch({}, {s.filled("in"), x})), {x, s.buffer("y")});
     }},
    {"undeclared_input",
     [](const Stage& s) {
       const Buffer x = s.filled("x");
       s.dispatch(s.after(s.dispatch({}, {x, s.buffer("y")})), {x, s.buffer("z")});
     }},
    {"loose",
     [](const Stage& s) {
       const Buffer x = s.filled("x");
       const Kernel add = s.kernel("add", s.repaired);
       CommandRecorder recorder(s.device);
       s.execute(recorder.dispatch(add, {}, {x, x, x}).fill(x.range(512), 0U));
     }},
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 4) {
    return 2;
  }
  const Device device = *open_device(argv[1]);
  scenarios.at(argv[3])({device, device.queue(), argv[2], argc > 4});
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 3;
}
