// The handles of halyard/parameters.hpp.
#include "hal/access.hpp"
#include "parameters/formats.hpp"
#include "parameters/storage.hpp"
#include "parameters/suggestions.hpp"
#include "support/text.hpp"

namespace halyard {
namespace {

using detail::RuntimeAccess;

const parameters::Entry& entry_of(const Parameter& handle) {
  static const parameters::Entry none;
  return handle ? *RuntimeAccess::state(handle) : none;
}

Parameter handle_for(const Parameters& owner, const parameters::Entry* entry) {
  return RuntimeAccess::wrap<Parameter>(
      std::shared_ptr<const parameters::Entry>(RuntimeAccess::state(owner), entry));
}

File file_over(const MemoryParameter& given) {
  if (!given.writable) {
    return File::from_constant_memory(given.bytes, given.owner);
  }
  return File::from_memory({const_cast<std::byte*>(given.bytes.data()), given.bytes.size()},
                           std::const_pointer_cast<void>(given.owner));
}

Status add_type(const MemoryParameter& given, parameters::Entry& entry) {
  entry.type = given.element ? parameters::stored_type_of(*given.element) : nullptr;
  if (!entry.type) {
    return {};
  }
  HALYARD_TRY(parameters::check_rank(given.shape.size()));
  entry.shape.assign(given.shape.begin(), given.shape.end());
  HALYARD_ASSIGN(const uint64_t size, parameters::stored_size(entry));
  return size == entry.size ? Status()
                            : invalid("it has {}, but that type and shape take {}",
                                      parameters::describe_size(entry), size);
}

}  // namespace

std::string_view Parameter::name() const { return entry_of(*this).name; }
uint64_t Parameter::size() const { return entry_of(*this).size; }
std::span<const uint64_t> Parameter::shape() const { return entry_of(*this).shape; }
std::span<const std::byte> Parameter::splat() const { return entry_of(*this).splat; }

std::string_view Parameter::type() const {
  const parameters::StoredType* type = entry_of(*this).type;
  return type ? type->name : std::string_view();
}

std::optional<Element> Parameter::element() const {
  const parameters::StoredType* type = entry_of(*this).type;
  return type ? type->element : std::nullopt;
}

Status Parameter::read(std::span<std::byte> target, uint64_t offset) const {
  if (!*this) {
    return detail::empty_handle("Parameter");
  }
  const parameters::Entry& entry = entry_of(*this);
  const Status fits = parameters::check_slice(entry, offset, target.size());
  const Status outcome = fits.ok() ? parameters::read_entry(entry, offset, target) : fits;
  // Afterwards, so that a change during the read shows too.
  HALYARD_TRY(parameters::check_unchanged(*entry.source, name()));
  return outcome.with_context("reading " + parameters::describe(name()));
}

Result<Parameters> Parameters::from_memory(List<MemoryParameter> parameters) {
  const auto catalogue = std::make_shared<parameters::Catalogue>();
  catalogue->origin = catalogue->format = "memory";
  for (const MemoryParameter& given : parameters) {
    auto source = std::make_shared<const parameters::Source>(
        parameters::Source{file_over(given), given.writable, given.bytes, given.owner});
    parameters::Entry entry{.name = std::pmr::string(given.name),
                            .size = given.bytes.size(),
                            .source = std::move(source)};
    if (const Status typed = add_type(given, entry); !typed.ok()) {
      return typed.with_context(parameters::describe(given.name));
    }
    HALYARD_TRY(catalogue->add(entry));
  }
  HALYARD_TRY(catalogue->seal());
  return RuntimeAccess::wrap<Parameters>(catalogue);
}

Result<Parameters> Parameters::unchecked() const {
  const parameters::Catalogue* original = RuntimeAccess::state(*this).get();
  if (original == nullptr) {
    return detail::empty_handle("Parameters");
  }
  const auto catalogue = std::make_shared<parameters::Catalogue>();
  catalogue->origin = original->origin;
  catalogue->format = original->format;
  catalogue->unchecked = true;
  for (const parameters::Entry* entry : original->entries) {
    HALYARD_TRY(catalogue->add(*entry));
  }
  HALYARD_TRY(catalogue->seal());
  return RuntimeAccess::wrap<Parameters>(catalogue);
}

bool Parameters::contains(std::string_view name) const {
  return *this && RuntimeAccess::state(*this)->find(name) != nullptr;
}

std::string_view Parameters::format() const {
  return *this ? RuntimeAccess::state(*this)->format : std::string_view();
}

std::vector<Parameter> Parameters::entries() const {
  std::vector<Parameter> handles;
  if (const auto& catalogue = RuntimeAccess::state(*this)) {
    handles.reserve(catalogue->entries.size());
    for (const parameters::Entry* entry : catalogue->entries) {
      handles.push_back(handle_for(*this, entry));
    }
  }
  return handles;
}

Result<Parameter> Parameters::find(std::string_view name) const {
  const parameters::Catalogue* catalogue = RuntimeAccess::state(*this).get();
  if (catalogue == nullptr) {
    return detail::empty_handle("Parameters");
  }
  if (const parameters::Entry* entry = catalogue->find(name)) {
    return handle_for(*this, entry);
  }
  return Status(Code::not_found, fmt::format("{} has no parameter {}; {}", catalogue->origin,
                                             parameters::quote_name(name),
                                             parameters::suggest({&catalogue, 1}, name)));
}

}  // namespace halyard
