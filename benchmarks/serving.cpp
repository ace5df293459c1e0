// What a server pays: a call through the C API, chained calls, a fork, and many callers.
#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <fstream>

#include "halyard/halyard.h"
#include "halyard/program.hpp"
#include "harness/folders.hpp"
#include "program_calls.hpp"
#include "subjects.hpp"

namespace halyard::bench {
namespace {

using Floats = std::vector<float>;

void check_c(halyard_error* error) {
  if (error) [[unlikely]] {
    const std::unique_ptr<halyard_error, void (*)(halyard_error*)> owned(error,
                                                                         halyard_error_release);
    throw std::runtime_error(halyard_error_message(error));
  }
}

// The function `tiny` and its inputs, through the C API.
class TinyInC {
 public:
  TinyInC(const std::filesystem::path& file, const Floats& a, const Floats& b) {
    halyard_program* program = nullptr;
    halyard_device* device = nullptr;
    check_c(halyard_program_open(file.c_str(), nullptr, &program));
    check_c(halyard_program_find_function(program, "tiny", &function_));
    check_c(halyard_program_get_lead_device(program, &device));
    const uint64_t length = 4;
    for (size_t i = 0; i < 2; ++i) {
      inputs_[i].kind = HALYARD_VALUE_TENSOR;
      check_c(halyard_tensor_upload(device, HALYARD_ELEMENT_F32, &length, 1, (i ? b : a).data(),
                                    length * sizeof(float), &inputs_[i].of.tensor));
    }
    halyard_device_release(device);
    halyard_program_release(program);
  }
  TinyInC(const TinyInC&) = delete;
  TinyInC& operator=(const TinyInC&) = delete;
  ~TinyInC() {
    halyard_values_release(inputs_, 2);
    halyard_function_release(function_);
  }

  // It reads the result only if there is a target.
  void call(Floats* target = nullptr) const {
    halyard_value result;
    check_c(halyard_function_call(function_, inputs_, 2, &result, 1));
    if (target) {
      check_c(halyard_tensor_read(result.of.tensor, HALYARD_ELEMENT_F32, target->data(),
                                  target->size() * sizeof(float)));
    }
    halyard_values_release(&result, 1);
  }

 private:
  halyard_function* function_ = nullptr;
  halyard_value inputs_[2] = {};
};

// Each side starts from two tensors, and gets the result as a tensor, which it then drops.
Measurement measure_c_call() {
  const std::filesystem::path file = module_of({"tiny", "local-task"});
  const Floats first{1, 2, 3, 4};
  const Floats second{5, 6, 7, 8};
  const Floats product{5, 12, 21, 32};
  const TinyInC in_c(file, first, second);
  const auto with_c = [&](const Stopwatch& stopwatch) {
    const Cost cost = stopwatch.time([&] { in_c.call(); });
    Floats found(4);
    in_c.call(&found);
    verify(found == product, "the call through C gave a wrong result");
    return cost;
  };

  const Program program = *load_program(file);
  const Function tiny = *program.function("tiny");
  const Tensor a = *Tensor::upload<float>(program.lead_device(), {4}, first);
  const Tensor b = *Tensor::upload<float>(program.lead_device(), {4}, second);
  const auto call = [&] { return *tiny.call({a, b})->front().tensor(); };
  const auto with_cxx = [&](const Stopwatch& stopwatch) {
    const Cost cost = stopwatch.time(call);
    verify(*call().read<float>() == product, "the call through C++ gave a wrong result");
    return cost;
  };
  return compare_in_rounds({"halyard_function_call", with_c}, {"Function::call", with_cxx}, 41);
}

Measurement measure_chained_calls() {
  constexpr int length = 1000;
  const Program program = *load_program(module_of({"tiny", "local-task"}));
  const Function tiny = *program.function("tiny");
  const Tensor start = *Tensor::upload<float>(program.lead_device(), {4}, {1, 2, 3, 4});
  const Tensor signs = *Tensor::upload<float>(program.lead_device(), {4}, {1, -1, 1, -1});
  const auto side = [&](bool waits) {
    return [&, waits](const Stopwatch& stopwatch) {
      Tensor last;
      const Cost cost = stopwatch.time([&] {
        last = start;
        for (int i = 0; i < length; ++i) {
          last = *tiny.call_async({last, signs})->tensor();
          if (waits || i == length - 1) {
            last.wait().check();
          }
        }
      });
      verify(*last.read<float>() == Floats{1, 2, 3, 4}, "the chain gave a wrong result");
      return cost / length;
    };
  };
  return compare({"one wait at the end", side(false)}, {"a wait after each call", side(true)});
}

// The ratio is the time in milliseconds.
Measurement measure_fork() {
  const Floats ones(size_t{4096} * 4096, 1);
  const Parameters weights =
      *Parameters::from_memory({{.name = "weights", .bytes = std::as_bytes(std::span(ones))}});
  const Program program =
      *load_program(module_of({"stateful", "local-task"}), {.parameters = {{"model", weights}}});
  const auto step = [](const Program& instance) {
    return instance.function("step")->call({7})->front().tensor()->read<float>()->back();
  };
  step(program);

  // The forks are kept, as a server's would be, so each takes new memory.
  std::vector<Program> forks;
  std::vector<double> seconds;
  while (forks.size() < 101) {
    const double start = wall_seconds();
    forks.push_back(*program.fork());
    seconds.push_back(wall_seconds() - start);
  }
  verify(step(forks.front()) == 2 && step(forks.back()) == 2 && step(program) == 2,
         "a fork does not have state of its own");
  std::ranges::sort(seconds);
  const double median = seconds[seconds.size() / 2];
  return {median * 1e3,
          {fmt::format("{} each, and {} at most, with 64 MiB of weights and 1 MiB of state",
                       format_time(median), format_time(seconds.back()))}};
}

// In MiB.
struct ServerMemory {
  double resident = 0;     // the process's peak
  double activations = 0;  // how far the device's pool rose after loading
};

ServerMemory serve_minilm(const std::filesystem::path& model, int callers) {
  // 64 requests of 32 tokens. Both figures come from one run, since the callers' overlap varies.
  const char* script = R"(yes $(seq 2001 2032) | head -n 64 | "$@" 2>"$0")";
  const std::filesystem::path report = program_folder() / "serve_model.txt";
  const Command server = {program_folder() / "serve_model", "local-task", model,
                          std::to_string(callers)};
  const double resident = peak_mebibytes(Command{"sh", "-c", script, report} + server);
  std::string line;
  std::getline(std::ifstream(report), line);
  double loaded = 0;
  double peak = 0;
  const char* format = "device memory: %lf bytes after loading, %lf";
  verify(std::sscanf(line.c_str(), format, &loaded, &peak) == 2, "serve_model gave no report");
  return {resident, (peak - loaded) / (1 << 20)};
}

// The ratio leaves out the activations of the 15 further callers, up to one caller's for each.
Measurement measure_callers() {
  constexpr int callers = 16;
  const std::filesystem::path model = module_of({"MiniLM", "local-task"});
  const ServerMemory one = serve_minilm(model, 1);
  const ServerMemory many = serve_minilm(model, callers);
  const double further = std::min(many.activations, callers * one.activations) - one.activations;
  const auto line = [](std::string_view name, const ServerMemory& memory) {
    return fmt::format("{:<12} {:>6.1f} MiB at the peak, of which activations are {:.1f} MiB", name,
                       memory.resident, memory.activations);
  };
  return {(many.resident - further) / one.resident, {line("16 callers", many), line("one", one)}};
}

}  // namespace

Rows serving_rows() {
  return {
      {"serving: the tiny call through C, beside C++", 1.05, measure_c_call},
      {"serving: 1,000 chained asynchronous calls", 1, measure_chained_calls},
      {"serving: a fork, in milliseconds", 1, measure_fork},
      {"serving: memory of 16 callers of MiniLM", 1.1, measure_callers},
  };
}

}  // namespace halyard::bench
