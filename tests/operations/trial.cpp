#include "trial.hpp"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <sstream>
#include <stdexcept>
#include <thread>
#include <vector>

#include "halyard/operations_reference.h"
#include "operations/instruction_sets.hpp"

namespace halyard::testing {
namespace {

namespace operations = local_task::operations;
using operations::panel_width;

template <class Visit>
void for_each_element(const Extents& extents, const Visit& visit) {
  Extents at;
  for (at[0] = 0; at[0] < extents[0]; ++at[0]) {
    for (at[1] = 0; at[1] < extents[1]; ++at[1]) {
      for (at[2] = 0; at[2] < extents[2]; ++at[2]) {
        for (at[3] = 0; at[3] < extents[3]; ++at[3]) {
          visit(at);
        }
      }
    }
  }
}

const operations::Library& library_for(const std::string& name) {
  const std::string path = HALYARD_LIBRARY_DIR "/libhalyard_operations_" + name + ".so";
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* symbol = handle ? dlsym(handle, operations::library_symbol) : nullptr;
  if (!symbol) {
    throw std::runtime_error(dlerror());
  }
  return *static_cast<const operations::Library*>(symbol);
}

bool agree(float actual, float expected, float tolerance) {
  if (!std::isfinite(expected)) {
    return actual == expected || (std::isnan(actual) && std::isnan(expected));
  }
  return std::abs(actual - expected) <= tolerance * (1 + std::abs(expected));
}

}  // namespace

GuardedBytes::GuardedBytes(size_t length) {
  const size_t page = getpagesize();
  const size_t usable = (length / page + 1) * page;
  void* pages = mmap(nullptr, usable + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) {
    throw std::bad_alloc();
  }
  mapping_ = {static_cast<std::byte*>(pages), usable + 2 * page};
  mprotect(&mapping_[page], usable, PROT_READ | PROT_WRITE);
  std::memset(&mapping_[page], 0xFF, usable);
  bytes_ = mapping_.subspan(page + usable - length, length);
}

GuardedBytes::~GuardedBytes() { munmap(mapping_.data(), mapping_.size()); }

Trial::Trial(uint32_t kind, uint32_t seed) : random_(std::mt19937(seed)()) {
  operation = {.size = sizeof(hy_operation), .kind = kind, .scale = 1, .groups = 1};
  workers = one_of({1, 2, 2, 3, 7, 64});
}

hy_view Trial::random_view(uint32_t role, uint32_t layout) {
  const Extents& extents = extents_[role];
  const bool is_dense = layout == HY_LAYOUT_DENSE;
  const bool is_odd = !is_dense && (layout == HY_LAYOUT_STRIDED || one_in(2));
  std::array<size_t, 4> order = {3, 2, 1, 0};  // from the innermost axis
  if (layout == HY_LAYOUT_COLUMNS) {
    std::swap(order[0], order[1]);
  }
  const size_t fixed = layout == HY_LAYOUT_STRIDED ? 0 : 1;
  if (is_odd) {
    std::swap(order[between(fixed, 3)], order[between(fixed, 3)]);
  }
  hy_view view = {.offset = is_dense ? 0 : between(0, 20)};
  uint32_t stride = 1;
  for (size_t place = 0; place < 4; ++place) {
    const size_t axis = order[place];
    const bool is_free = is_odd && place >= fixed;
    if (is_free && role != HY_OPERAND_RESULT && one_in(8)) {
      continue;  // a stride of 0
    }
    stride += is_free && one_in(3) ? between(1, 3) : 0;
    view.strides[axis] = extents[axis] == 1 ? one_of({stride, 0, 1, 12345}) : stride;
    stride *= std::max(extents[axis], 1U);
  }
  return view;
}

size_t Trial::index_of(uint32_t role, const Extents& at) const {
  return hy_reference_index(&operation, &call, role, at[0], at[1], at[2], at[3]);
}

void Trial::add(uint32_t role, const Extents& extents, uint32_t layout, uint32_t type, float size) {
  operation.operands[role] = {type, layout};
  extents_[role] = extents;
  if (role == HY_OPERAND_RESULT || role == HY_OPERAND_INPUT) {
    std::ranges::copy(extents, role == HY_OPERAND_RESULT ? call.result : call.input);
  }
  const bool in_panels = layout == HY_LAYOUT_PANELS;
  if (in_panels) {
    operation.panel_width = panel_width;
    operation.panel_depth = 1;
  } else {
    call.views[role] = random_view(role, layout);
  }

  size_t count = 0;
  if (std::ranges::count(extents, 0U) == 0) {
    count = index_of(role, {extents[0] - 1, extents[1] - 1, extents[2] - 1, extents[3] - 1}) + 1;
    count += in_panels ? (panel_width - count % panel_width) % panel_width : 0;
  }
  memory_[role] = std::make_unique<GuardedBytes>(count * hy_size_of_type(type));
  if (in_panels) {
    std::ranges::fill(memory_[role]->bytes(), std::byte{0});
  }
  if (role != HY_OPERAND_RESULT) {
    for_each_element(extents, [&](const Extents& at) {
      set(role, at, size * (static_cast<float>(random_()) * 0x1p-30F - 1));
    });
  }
}

void Trial::add_ending() {
  const Extents extents = extents_[HY_OPERAND_RESULT];
  if (one_in(2)) {
    add(HY_OPERAND_BIAS, {1, 1, 1, extents[3]});
  }
  if (one_in(3)) {
    add(HY_OPERAND_RESIDUAL, extents);
  }
  if (one_in(5)) {
    add(HY_OPERAND_GATE, extents);
  }
  if (!one_in(3)) {
    operation.activation =
        one_of({HY_ACTIVATION_CLAMP, HY_ACTIVATION_CLAMP, HY_ACTIVATION_GELU,
                HY_ACTIVATION_GELU_TANH, HY_ACTIVATION_SILU, HY_ACTIVATION_HARD_SWISH});
    operation.lowest = one_in(2) ? 0 : -0.75F;
    operation.highest = one_in(2) ? INFINITY : 0.5F;
  }
}

void Trial::set(uint32_t role, const Extents& at, float value) {
  const uint32_t type = operation.operands[role].type;
  hy_reference_store(type, memory_[role]->bytes().data(), index_of(role, at),
                     type == HY_TYPE_BOOL ? static_cast<float>(value > -1e30F) : value);
}

void Trial::spoil(uint32_t role) {
  if (memory_[role]->bytes().empty()) {
    return;
  }
  for (uint32_t left = between(1, 3); left > 0; --left) {
    Extents at;
    std::ranges::transform(extents_[role], at.begin(),
                           [&](uint32_t extent) { return between(0, extent - 1); });
    set(role, at, std::array{INFINITY, -INFINITY, NAN}[between(0, 2)]);
  }
}

// On two threads, so that ThreadSanitizer sees any two workgroups that write the same element.
void Trial::run(const operations::Library& library, void* const* bindings) {
  static const GuardedBytes scratch[2] = {GuardedBytes(library.scratch_length),
                                          GuardedBytes(library.scratch_length)};
  const operations::Dispatch dispatch = {operation, call, bindings};
  plan = library.plan(dispatch, workers);
  const uint64_t claim = one_of({1, 1, 3});
  const auto work = [&](size_t thread) {
    for (uint64_t first = thread * claim; first < plan.workgroups; first += 2 * claim) {
      library.run(dispatch, plan, first, std::min(first + claim, plan.workgroups),
                  scratch[thread].bytes().data());
    }
  };
  std::jthread other;
  if (plan.workgroups > claim) {
    other = std::jthread(work, 1);
  }
  work(0);
}

std::string Trial::difference(float tolerance) {
  std::vector<void*> bindings;
  for (const auto& memory : memory_) {
    if (memory) {
      bindings.push_back(memory->bytes().data());
    }
  }
  const std::span<std::byte> result = memory_[HY_OPERAND_RESULT]->bytes();
  hy_reference_run(&operation, &call, bindings.data());
  std::vector<uint32_t> expected(result.size() / 4);
  std::memcpy(expected.data(), result.data(), result.size());

  for (const operations::InstructionSet& set : operations::instruction_sets) {
    if (!set.is_supported()) {
      continue;
    }
    // No input has this NaN's bits, so it marks the gaps and whatever is left unwritten.
    constexpr uint32_t unwritten = 0xFFFFFFFF;
    std::memset(result.data(), 0xFF, result.size());
    run(library_for(set.name), bindings.data());
    const auto* actual = reinterpret_cast<const uint32_t*>(result.data());
    for (size_t i = 0; i < expected.size(); ++i) {
      const auto is = std::bit_cast<float>(actual[i]);
      const auto should_be = std::bit_cast<float>(expected[i]);
      if ((actual[i] == unwritten) != (expected[i] == unwritten) ||
          !agree(is, should_be, tolerance)) {
        std::ostringstream text;
        text.precision(9);
        text << "on " << set.name << ", element " << i << " of the result's memory is " << is
             << ", not " << should_be;
        return text.str();
      }
    }
  }
  return "";
}

}  // namespace halyard::testing
