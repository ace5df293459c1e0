// Makes an export of a plain C++ function, and derives its signature from the function's type.
//
//   Result<Ref<View>> reshape(MyState& state, View& view, Repeated<int64_t> shape);
//   module.exports = {native<reshape>("view.reshape", "0rCID_r")};
//
// The function is a member of the module's state, or takes the state first, or needs none.
//
// | Parameter                     | Letter | Notes                                              |
// | 32 and 64-bit integers, enums | i, I   | also bool, which is an i32                         |
// | float, double                 | f, F   |                                                    |
// | T& and T*, const or not       | r      | borrowed; the type is checked; only T* may be null |
// | Repeated<A, B...>             | C...D  | of the above                                       |
//
// It returns void, Status, R or Result<R>, where R is a number, a Ref<T> or a std::tuple of those.
#pragma once

#include <array>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "vm/module.hpp"

namespace halyard::vm {

namespace binding {

Status wrong_object(const Object* object, std::string_view wanted);
void signature_differs_from_the_function();

template <class T>
concept Number = std::is_arithmetic_v<T> || std::is_enum_v<T>;

template <Number T>
constexpr char letter() {
  static_assert(sizeof(T) == 4 || sizeof(T) == 8 || std::same_as<T, bool>);
  if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 8 ? 'F' : 'f';
  } else {
    return sizeof(T) == 8 ? 'I' : 'i';
  }
}

template <Number T>
constexpr auto& member(auto& cell) {
  if constexpr (letter<T>() == 'i') {
    return cell.i32;
  } else if constexpr (letter<T>() == 'I') {
    return cell.i64;
  } else if constexpr (letter<T>() == 'f') {
    return cell.f32;
  } else {
    return cell.f64;
  }
}

struct Letters {
  std::array<char, 64> text = {};
  size_t size = 0;

  constexpr void add(char letter) { text.at(size++) = letter; }
  constexpr std::string_view view() const { return {text.data(), size}; }
};

// `check` and `take` each step over the parameter's cells.
template <class T>
struct Parameter;

template <Number T>
struct Parameter<T> {
  static constexpr void spell(Letters& letters) { letters.add(letter<T>()); }
  static bool check(const Cell*& cell, Status&) {
    ++cell;
    return true;
  }
  static T take(const Cell*& cell) { return static_cast<T>(member<T>(*cell++)); }
};

template <class T, bool nullable>
struct ObjectParameter {
  static constexpr void spell(Letters& letters) { letters.add('r'); }
  static bool check(const Cell*& cell, Status& error) {
    Object* object = (cell++)->object;
    if (cast<T>(object) != nullptr || (nullable && object == nullptr)) [[likely]] {
      return true;
    }
    if constexpr (std::same_as<T, Object>) {
      error = wrong_object(object, "reference");
    } else {
      error = wrong_object(object, T::type_name);
    }
    return false;
  }
};

template <class T>
struct Parameter<T*> : ObjectParameter<std::remove_const_t<T>, true> {
  static T* take(const Cell*& cell) { return static_cast<T*>((cell++)->object); }
};

template <class T>
struct Parameter<T&> : ObjectParameter<std::remove_const_t<T>, false> {
  static T& take(const Cell*& cell) { return *static_cast<T*>((cell++)->object); }
};

}  // namespace binding

// A variadic argument, valid during the call. An element is a T, or a std::tuple of several.
template <class... T>
class Repeated {
 public:
  struct Iterator {
    const Cell* cell;

    decltype(auto) operator*() const {
      const Cell* next = cell;
      if constexpr (sizeof...(T) == 1) {
        return (binding::Parameter<T>::take(next), ...);
      } else {
        return std::tuple<T...>{binding::Parameter<T>::take(next)...};
      }
    }
    void operator++() { cell += sizeof...(T); }
    bool operator==(const Iterator&) const = default;
  };

  Repeated(const Cell* cells, size_t size) : cells_(cells), size_(size) {}

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  decltype(auto) operator[](size_t index) const { return *Iterator{cells_ + index * sizeof...(T)}; }
  Iterator begin() const { return {cells_}; }
  Iterator end() const { return {cells_ + size_ * sizeof...(T)}; }

 private:
  const Cell* cells_;
  size_t size_;
};

namespace binding {

template <class... T>
struct Parameter<Repeated<T...>> {
  static constexpr void spell(Letters& letters) {
    letters.add('C');
    (Parameter<T>::spell(letters), ...);
    letters.add('D');
  }
  static bool check(const Cell*& cell, Status& error) {
    for (int64_t left = (cell++)->i64; left > 0; --left) {
      if (!(Parameter<T>::check(cell, error) && ...)) {
        return false;
      }
    }
    return true;
  }
  static Repeated<T...> take(const Cell*& cell) {
    const Repeated<T...> group(cell + 1, static_cast<size_t>(cell->i64));
    cell = group.end().cell;
    return group;
  }
};

template <class T>
struct Returned;

template <Number T>
struct Returned<T> {
  static constexpr void spell(Letters& letters) { letters.add(letter<T>()); }
  static Status give(T value, Cell* cell) {
    member<T>(*cell) = static_cast<std::remove_reference_t<decltype(member<T>(*cell))>>(value);
    return {};
  }
};

template <class T>
struct Returned<Ref<T>> {
  static constexpr void spell(Letters& letters) { letters.add('r'); }
  static Status give(Ref<T> value, Cell* cell) {
    cell->object = value.release();
    return {};
  }
};

template <class... T>
struct Returned<std::tuple<T...>> {
  static constexpr void spell(Letters& letters) { (Returned<T>::spell(letters), ...); }
  static Status give(std::tuple<T...> values, Cell* cell) {
    std::apply([&](T&... value) { ((void)Returned<T>::give(std::move(value), cell++), ...); },
               values);
    return {};
  }
};

template <class T>
struct Returned<Result<T>> : Returned<T> {
  static Status give(Result<T> result, Cell* cell) {
    return result.ok() ? Returned<T>::give(std::move(result).value(), cell) : result.status();
  }
};

template <>
struct Returned<void> {
  static constexpr void spell(Letters& letters) { letters.add('v'); }
};

template <>
struct Returned<Status> : Returned<void> {
  static Status give(Status status, Cell*) { return status; }
};

template <class State, class R, class... P>
struct Shape {
  static constexpr Letters signature() {
    Letters letters;
    letters.add('0');
    (Parameter<P>::spell(letters), ...);
    if (sizeof...(P) == 0) {
      letters.add('v');
    }
    letters.add('_');
    Returned<R>::spell(letters);
    return letters;
  }

  template <auto function>
  static Status enter(ModuleState* state, [[maybe_unused]] const Cell* arguments, Cell* results,
                      const Export& /*info*/) {
    [[maybe_unused]] const Cell* checked = arguments;
    if (Status error; !(Parameter<P>::check(checked, error) && ...)) {
      return error;
    }
    const auto call = [&](P... values) -> R {
      if constexpr (std::is_void_v<State>) {
        return function(values...);
      } else {
        return std::invoke(function, *static_cast<State*>(state), values...);
      }
    };
    // Braces, because only they take the arguments in order.
    const std::tuple<P...> values{Parameter<P>::take(arguments)...};
    if constexpr (std::is_void_v<R>) {
      std::apply(call, values);
      return {};
    } else {
      return Returned<R>::give(std::apply(call, values), results);
    }
  }
};

template <class R, class... P>
Shape<void, R, P...> shape(R (*)(P...));
template <class R, std::derived_from<ModuleState> State, class... P>
Shape<State, R, P...> shape(R (*)(State&, P...));
template <class R, class State, class... P>
Shape<State, R, P...> shape(R (State::*)(P...));
template <class R, class State, class... P>
Shape<State, R, P...> shape(R (State::*)(P...) const);

template <auto function>
inline constexpr Letters signature_of = decltype(shape(function))::signature();

// A string literal that compiles only if it is the function's signature.
template <auto function>
struct CheckedSignature {
  consteval CheckedSignature(const char* text) {
    if (text != signature_of<function>.view()) {
      signature_differs_from_the_function();
    }
  }
};

}  // namespace binding

template <auto function>
Export native(std::string_view name) {
  return {.name = std::string(name),
          .signature = std::string(binding::signature_of<function>.view()),
          .entry = &decltype(binding::shape(function))::template enter<function>};
}

template <auto function>
Export native(std::string_view name, binding::CheckedSignature<function>) {
  return native<function>(name);
}

}  // namespace halyard::vm
