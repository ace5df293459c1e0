// What a program's declarations and the names of its kernels show of the types that it computes
// with. A .vmfb file does not record the type of a parameter, so this is all there is to go by.
#pragma once

#include <set>

#include "parameters/catalogue.hpp"
#include "vm/module.hpp"

namespace halyard::parameters {

class ProgramTypes {
 public:
  explicit ProgramTypes(std::span<const vm::ModulePtr> modules);

  // The type that the program evidently takes `length` bytes of `stored` elements for, if that is
  // another. `supplied` has the types of all the parameters that it has read.
  std::optional<Element> other_reading(Element stored, uint64_t length,
                                       const std::set<Element>& supplied) const;

 private:
  void add_kernel_names(std::string_view bytes, std::string_view marker);
  void add_declaration(std::string_view declaration);
  void add_operation(std::string_view text);

  // Integers are signless here.
  std::set<Element> named_;
  std::set<std::pair<Element, uint64_t>> operands_;  // a type, and a count that it may come in
};

}  // namespace halyard::parameters
