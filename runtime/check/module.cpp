#include "check/module.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>

#include "formats/tensor/chunks.hpp"
#include "formats/tensor/compare.hpp"
#include "formats/tensor/element.hpp"
#include "hal/objects.hpp"
#include "hal/tensors.hpp"
#include "vm/native.hpp"

namespace halyard::check {
namespace {

using hal::BufferView;
using hal::DeviceObject;

struct State : vm::ModuleState {
  void count_assertion() const { ++std::atomic_ref(*assertion_count); }

  std::shared_ptr<uint64_t> assertion_count;
};

Status failure(std::string reason) { return {Code::aborted, std::move(reason)}; }

Status expect_true(State& state, int32_t value) {
  state.count_assertion();
  return value != 0 ? Status() : failure("it is false, but true was expected");
}

Status expect_false(State& state, int32_t value) {
  state.count_assertion();
  return value == 0 ? Status() : failure(fmt::format("it is {}, but false was expected", value));
}

bool is_zero(formats::ElementType type, std::span<const std::byte> element) {
  return type.is_real() ? formats::load_real(type, element.data()) == 0
                        : std::ranges::count(element, std::byte{0}) == std::ssize(element);
}

Status expect_all_true(State& state, DeviceObject* /*device*/, BufferView& view) {
  state.count_assertion();
  HALYARD_ASSIGN(const formats::Tensor tensor, formats::to_stored(view.tensor));
  const formats::ElementType type = tensor.type.element();
  if (type.packed_bits != 0) {
    return {Code::unsupported, fmt::format("the elements of {} are packed", tensor.type.name())};
  }
  uint64_t index = 0;
  return formats::read_chunks(view.tensor.range(), [&](std::span<const std::byte> chunk) {
    for (size_t at = 0; at < chunk.size(); at += type.size, ++index) {
      if (is_zero(type, chunk.subspan(at, type.size))) {
        return failure(fmt::format("element at index {} is false, but true was expected", index));
      }
    }
    return Status();
  });
}

// Elements that have no stored form, such as those of 3 bits, can still be compared as bytes.
Result<formats::Tensor> comparable(const Tensor& tensor, bool exact) {
  Result<formats::Tensor> stored = formats::to_stored(tensor);
  return stored.ok() || !exact ? stored : formats::to_stored_bytes(tensor.range());
}

Status compare(const Tensor& actual, const Tensor& expected, const formats::Tolerance& tolerance) {
  if (actual.element() != expected.element() ||
      !std::ranges::equal(actual.shape(), expected.shape())) {
    return failure(fmt::format("it is {}, but {} was expected",
                               hal::type_name(actual.element(), actual.shape()),
                               hal::type_name(expected.element(), expected.shape())));
  }
  HALYARD_ASSIGN(const formats::Tensor got, comparable(actual, tolerance.exact));
  HALYARD_ASSIGN(const formats::Tensor wanted, comparable(expected, tolerance.exact));
  HALYARD_ASSIGN(const auto difference, formats::find_difference(got, wanted, tolerance));
  return difference ? failure(*difference) : Status();
}

Status expect_eq(State& state, DeviceObject* /*device*/, BufferView& actual, BufferView& expected) {
  state.count_assertion();
  return compare(actual.tensor, expected.tensor, {.exact = true});
}

Status expect_almost_eq(State& state, DeviceObject* /*device*/, BufferView& actual,
                        BufferView& expected, float absolute, float relative) {
  state.count_assertion();
  return compare(actual.tensor, expected.tensor,
                 {.absolute_f8 = absolute,
                  .absolute_f16 = absolute,
                  .absolute_bf16 = absolute,
                  .absolute_f32 = absolute,
                  .absolute_f64 = absolute,
                  .relative = relative});
}

}  // namespace

vm::ModulePtr create_module(std::shared_ptr<uint64_t> assertion_count) {
  const auto module = std::make_shared<vm::Module>();
  module->name = module_name;
  module->sharing = vm::StateSharing::concurrent;
  module->exports = {vm::native<expect_all_true>("expect_all_true", "0rr_v"),
                     vm::native<expect_almost_eq>("expect_almost_eq", "0rrrff_v"),
                     vm::native<expect_eq>("expect_eq", "0rrr_v"),
                     vm::native<expect_false>("expect_false", "0i_v"),
                     vm::native<expect_true>("expect_true", "0i_v")};
  module->create_state = [count = std::move(assertion_count)] {
    auto state = std::make_unique<State>();
    state->assertion_count = count;
    return Result<std::unique_ptr<vm::ModuleState>>(std::move(state));
  };
  return module;
}

}  // namespace halyard::check
