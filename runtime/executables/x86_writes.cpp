#include "executables/x86_writes.hpp"

#include <array>
#include <bit>
#include <set>
#include <utility>
#include <vector>

#include "executables/x86_instruction.hpp"
#include "halyard/firmware/library.h"

namespace halyard::runtime::executables {
namespace x86 {
namespace {

constexpr int64_t pointer_size = 8;

// What a 64-bit value may point into. Data points nowhere.
struct Pointer {
  enum Area : uint8_t { stack = 1, dispatch = 2, binding_table = 4, workgroup = 8, scratch = 16 };

  uint64_t bindings = 0;
  uint8_t areas = 0;
  bool has_offset = false;  // only if it points into one area, and nowhere else
  int64_t offset = 0;

  friend bool operator==(const Pointer&, const Pointer&) = default;

  bool is_data() const { return bindings == 0 && areas == 0; }
  Pointer plus(int64_t distance) const {
    return {bindings, areas, has_offset, has_offset ? offset + distance : 0};
  }
};

// What is computed from two values may point where either does.
Pointer mix(const Pointer& a, const Pointer& b) {
  return {a.bindings | b.bindings, static_cast<uint8_t>(a.areas | b.areas)};
}

bool widen(Pointer& known, const Pointer& other) {
  const Pointer before = std::exchange(known, known == other ? known : mix(known, other));
  return before != known;
}

struct Frame {
  std::array<Pointer, vectors + 1> registers;
  // The pointers on the stack. What a kernel indexes there is an array of data.
  std::map<int64_t, Pointer> spills;
};

class PointerTracer {
 public:
  explicit PointerTracer(std::span<const std::byte> code) : code_(code) {}

  BindingWrites trace(size_t entry) && {
    frame_.registers[rsp] = {0, Pointer::stack, true};
    frame_.registers[rsi] = {0, Pointer::dispatch, true};
    frame_.registers[rdx] = {0, Pointer::workgroup, true};
    flow({entry});
    while (!pending_.empty()) {
      place_ = pending_.extract(pending_.begin()).value();
      frame_ = entries_.at(place_);
      if (!follow_run()) {
        return {};
      }
    }
    BindingWrites writes{0, 0};
    for (const auto& [place, address] : stores_) {
      if (address.is_data()) {
        return {};
      }
      const bool is_sure = std::has_single_bit(address.bindings) && address.areas == 0;
      (is_sure ? writes.certain : writes.possible) |= address.bindings;
    }
    return writes;
  }

 private:
  // The addresses that calls return to, and then that of the instruction.
  using Place = std::vector<size_t>;

  // Up to the next change of control. False if the kernel cannot be followed.
  bool follow_run() {
    constexpr size_t most_steps = 1 << 22;
    constexpr size_t most_depth = 16;
    while (++steps_ < most_steps && place_.size() < most_depth && place_.back() < code_.size()) {
      const std::optional<Instruction> instruction = decode(code_.subspan(place_.back()));
      if (!instruction) {
        return false;
      }
      place_.back() += instruction->length;
      if (instruction->action >= Action::jump) {
        transfer_control(*instruction);
        return true;
      }
      execute(*instruction);
    }
    return false;
  }

  void transfer_control(const Instruction& instruction) {
    const size_t target = place_.back() + instruction.immediate;
    switch (instruction.action) {
      case Action::branch:
        flow(place_);
        [[fallthrough]];
      case Action::jump:
        place_.back() = target;
        break;
      case Action::call:
        push({});
        place_.push_back(target);
        break;
      case Action::ret:
        pop();
        place_.pop_back();
        break;
      default:
        return;
    }
    if (!place_.empty()) {
      flow(place_);
    }
  }

  void execute(const Instruction& instruction) {
    const Operand& target = instruction.target;
    const Operand& source = instruction.source;
    switch (instruction.action) {
      case Action::move:
        write(target, read(source, instruction.width), instruction.width);
        break;
      case Action::combine:
        write(target, mix(read(target), read(source, instruction.width)));
        break;
      case Action::touch:
        if (target.kind == Operand::Kind::in_memory) {
          write(target, {}, 0);
        }
        break;
      case Action::add:
        write(target, read(target).plus(instruction.immediate));
        break;
      case Action::mask:
        // An aligned stack pointer starts a part of the frame that nothing else addresses.
        write(target, target.kind == Operand::Kind::in_register && target.base == rsp
                          ? read(target).plus(-(int64_t{1} << 32))
                          : mix(read(target), {}));
        break;
      case Action::load_address:
        write(target, address_of(source));
        break;
      case Action::exchange: {
        const Pointer first = read(target);
        write(target, read(source));
        write(source, first);
        break;
      }
      case Action::push:
        push(read(source));
        break;
      case Action::pop:
        write(target, pop());
        break;
      case Action::leave:
        frame_.registers[rsp] = frame_.registers[rbp];
        frame_.registers[rbp] = pop();
        break;
      default:
        break;
    }
    for (uint32_t left = instruction.clobbered; left != 0; left &= left - 1) {
      frame_.registers.at(std::countr_zero(left)) = {};
    }
  }

  Pointer address_of(const Operand& operand) const {
    const Pointer base = operand.base == no_register ? Pointer() : frame_.registers[operand.base];
    if (operand.index == no_register && operand.is_exact) {
      return base.plus(operand.displacement);
    }
    // A vector holds either whole addresses, or offsets from the base.
    const bool adds_data =
        operand.index == no_register || (operand.index == vectors && !base.is_data());
    return mix(base, adds_data ? Pointer() : frame_.registers[operand.index]);
  }

  Pointer read(const Operand& operand, int64_t width = pointer_size) const {
    if (operand.kind != Operand::Kind::in_memory) {
      return operand.kind == Operand::Kind::none ? Pointer() : frame_.registers[operand.base];
    }
    const Pointer address = address_of(operand);
    Pointer value = load(address);
    for (int64_t offset = pointer_size; offset < width; offset += pointer_size) {
      value = mix(value, load(address.plus(offset)));
    }
    return value;
  }

  Pointer load(const Pointer& address) const {
    if (!address.has_offset) {
      const bool table = (address.areas & Pointer::binding_table) != 0;
      const bool dispatch = (address.areas & Pointer::dispatch) != 0;
      return {table ? UINT64_MAX : 0, dispatch ? Pointer::binding_table : Pointer::Area()};
    }
    const int64_t offset = address.offset;
    if (address.areas == Pointer::stack) {
      const auto spill = frame_.spills.find(offset);
      return spill == frame_.spills.end() ? Pointer() : spill->second;
    }
    if (address.areas == Pointer::binding_table) {
      const auto binding = static_cast<uint64_t>(offset / pointer_size);
      return {binding < BindingWrites::most_bindings ? uint64_t{1} << binding : 0};
    }
    if (address.areas == Pointer::dispatch && offset == offsetof(hy_library_dispatch, bindings)) {
      return {0, Pointer::binding_table, true};
    }
    if (address.areas == Pointer::workgroup &&
        offset == offsetof(hy_library_workgroup, local_memory)) {
      return {0, Pointer::scratch};
    }
    return {};
  }

  void write(const Operand& operand, const Pointer& value, int64_t width = pointer_size) {
    if (operand.kind == Operand::Kind::in_register) {
      frame_.registers[operand.base] = value;
      return;
    }
    const Pointer address = address_of(operand);
    Pointer& seen = stores_[place_.back()];
    seen = mix(seen, address);
    spill(address, value, width);
  }

  void spill(const Pointer& address, const Pointer& value, int64_t width) {
    if (address.areas != Pointer::stack || !address.has_offset) {
      return;
    }
    for (int64_t at = address.offset; at < address.offset + width; at += pointer_size) {
      if (value.is_data()) {
        frame_.spills.erase(at);
      } else {
        frame_.spills[at] = value;
      }
    }
  }

  void push(const Pointer& value) {
    Pointer& top = frame_.registers[rsp];
    spill(top.plus(-pointer_size), value, pointer_size);
    top = top.plus(-pointer_size);
  }

  Pointer pop() {
    Pointer& top = frame_.registers[rsp];
    return load(std::exchange(top, top.plus(pointer_size)));
  }

  void flow(const Place& target) {
    auto [entry, changed] = entries_.try_emplace(target, frame_);
    Frame& known = entry->second;
    for (size_t i = 0; i < known.registers.size(); ++i) {
      changed |= widen(known.registers[i], frame_.registers[i]);
    }
    for (auto& [offset, value] : known.spills) {
      changed |= !frame_.spills.contains(offset) && widen(value, {});
    }
    for (const auto& [offset, value] : frame_.spills) {
      changed |= widen(known.spills[offset], value);
    }
    if (changed) {
      pending_.insert(target);
    }
  }

  std::span<const std::byte> code_;
  std::map<Place, Frame> entries_;
  std::set<Place> pending_;
  std::map<size_t, Pointer> stores_;  // where each instruction that stores may do so
  size_t steps_ = 0;
  // Of the run that is being followed.
  Place place_;
  Frame frame_;
};

}  // namespace
}  // namespace x86

BindingWrites writes_of_x86_kernel(std::span<const std::byte> code, size_t entry) {
  return x86::PointerTracer(code).trace(entry);
}

}  // namespace halyard::runtime::executables
