#include "program/arguments.hpp"

#include <algorithm>

#include "program/donation.hpp"
#include "program/values.hpp"
#include "support/text.hpp"

namespace halyard::detail {
namespace {

Status wrong_count(const FunctionState& function, size_t given) {
  return while_calling(function, invalid("it takes {}, but was given {}",
                                         counted(function.inputs.size(), "input"), given));
}

Status wrong_input(const FunctionState& function, size_t index, const Status& cause) {
  return while_calling(function, cause.with_context(function.signature.inputs[index].name));
}

}  // namespace

Status while_calling(const FunctionState& function, const Status& failure) {
  const Signature& signature = function.signature;
  return failure.with_context("calling " + (failure.code() == Code::invalid_argument
                                                ? signature.text
                                                : "@" + signature.name));
}

bool are_plain(std::span<const Value> inputs) {
  return std::ranges::all_of(inputs, [](const Value& input) {
    if (input.kind() != ValueKind::tensor) {
      return input.kind() < ValueKind::list;
    }
    const TensorState& tensor = tensor_state_of(input);
    return !tensor.pending && !tensor.is_donated.load(std::memory_order_relaxed) &&
           RuntimeAccess::input_mode(input) != InputMode::donated;
  });
}

Result<InputSurvey> survey_inputs(const FunctionState& function, std::span<const Value> inputs) {
  if (inputs.size() != function.inputs.size()) {
    return wrong_count(function, inputs.size());
  }
  InputSurvey survey;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Value& input = inputs[i];
    if (input.kind() >= ValueKind::list) {
      survey.has_objects = true;
      survey.opens_list |= input.kind() == ValueKind::list && function.input_rules.opens_list(i);
      survey.at_start.extend(held_object_of(input).ready);
    } else if (input.kind() == ValueKind::tensor) {
      if (const Status usable = hal::check_usable(*input.tensor()); !usable.ok()) {
        return wrong_input(function, i, usable);
      }
      survey.donates |= RuntimeAccess::input_mode(input) == InputMode::donated;
      if (const PendingTensor* pending = tensor_state_of(input).pending.get()) {
        // The runtime itself copies an array without waiting.
        const bool is_read_early =
            function.input_rules.ignores_wait(i) || RuntimeAccess::is_array(input);
        survey.placed.extend(pending->placed);
        (is_read_early ? survey.at_start : survey.ready).extend(pending->ready);
      }
    }
  }
  survey.ready.extend(survey.at_start);
  return survey;
}

Status check_kinds(const FunctionState& function, std::span<const Value> inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].kind() == ValueKind::tensor && function.inputs[i] == ValueKind::reference) {
      continue;
    }
    if (const Status status = to_argument(inputs[i], function.inputs[i]).status(); !status.ok()) {
      return wrong_input(function, i, status);
    }
  }
  return {};
}

Status fill_arguments(const FunctionState& function, std::span<const Value> inputs,
                      Arguments& arguments) {
  if (inputs.size() != function.inputs.size()) {
    return wrong_count(function, inputs.size());
  }
  arguments.values.reserve(inputs.size() + fence_count);
  for (size_t i = 0; i < inputs.size(); ++i) {
    Result<vm::Value> argument = to_argument(inputs[i], function.inputs[i]);
    if (!argument.ok()) {
      return wrong_input(function, i, argument.status());
    }
    arguments.values.push_back(*std::move(argument));
  }
  // With no device, nothing can reach the bytes of a tensor.
  if (function.input_rules.any() && !function.program->devices.empty()) {
    Result<std::vector<InputTask>> tasks = function.input_rules.plan(inputs);
    if (!tasks.ok()) {
      return while_calling(function, tasks.status());
    }
    arguments.tasks = *std::move(tasks);
  }
  return {};
}

Status fill_with_views(const FunctionState& function, std::span<Value> inputs,
                       Arguments& arguments) {
  const auto is_donation = [](const Value& input) {
    return RuntimeAccess::input_mode(input) == InputMode::donated;
  };
  const bool donates = std::ranges::any_of(inputs, is_donation);
  if (donates) {
    withdraw_unsafe_donations(inputs);
  }
  InputValues views(inputs.begin(), inputs.end());
  for (size_t i = 0; i < views.size(); ++i) {
    if (views[i].kind() == ValueKind::tensor) {
      const Result<Tensor> view = hal::plain_view_of(*views[i].tensor());
      if (!view.ok()) {
        return wrong_input(function, i, view.status());
      }
      views[i] = RuntimeAccess::value(*view, RuntimeAccess::input_mode(views[i]));
    }
  }
  HALYARD_TRY(fill_arguments(function, views, arguments));
  // The function would find a wrong type too, but by then the caller would have lost its tensor.
  const Status types = donates ? function.input_rules.check_types(arguments.values) : Status();
  return types.ok() ? types : while_calling(function, types);
}

}  // namespace halyard::detail
