#include <array>
#include <bit>
#include <utility>

#include <weft/api/abi/keyvals.hpp>
#include <weft/communicator/world.hpp>

namespace weft::api {
namespace {

/// Clear of the predefined keyvals, and in MPICH's ABI marked as a keyval.
constexpr unsigned first_number = WEFT_MPICH_ABI ? 0xa4000000 : 4096;

struct PredefinedAttribute {
  int keyval;
  std::optional<int> (*read)();
  int shown = 0;  // what the program's pointer points to
};

constinit std::array<PredefinedAttribute, 7> predefined_attributes{{
    {MPI_TAG_UB, [] { return std::optional(highest_tag); }},
    {MPI_HOST, [] { return std::optional<int>(MPI_PROC_NULL); }},
    {MPI_IO, [] { return std::optional<int>(MPI_ANY_SOURCE); }},
    {MPI_WTIME_IS_GLOBAL, [] { return std::optional(0); }},
    {MPI_UNIVERSE_SIZE, [] { return world::launcher().universe_size(); }},
    {MPI_APPNUM, [] { return world::launcher().app_number(); }},
    {MPI_LASTUSEDCODE, [] { return std::optional(last_used_code()); }},
}};

PredefinedAttribute* find_predefined(int keyval) noexcept {
  if (static_cast<unsigned>(keyval) >= first_number) return nullptr;
  for (PredefinedAttribute& attribute : predefined_attributes) {
    const bool fortran_twin = WEFT_MPICH_ABI && keyval == attribute.keyval + 1;
    if (keyval == attribute.keyval || fortran_twin) return &attribute;
  }
  return nullptr;
}

[[noreturn, gnu::cold]] void throw_bad_keyval(int number) {
  if (find_predefined(number) != nullptr)
    throw MpiError(ErrorClass::keyval, "a predefined attribute cannot be changed");
  if (number == MPI_KEYVAL_INVALID) throw MpiError(ErrorClass::keyval, "the keyval is MPI_KEYVAL_INVALID");
  throw MpiError(ErrorClass::keyval, "{} is no keyval, or it has been freed", number);
}

}  // namespace

ProgramKeyval& ProgramKeyval::resolve(int number) {
  Keyval* keyval = find(static_cast<unsigned>(number) - first_number);
  if (keyval == nullptr) throw_bad_keyval(number);
  return static_cast<ProgramKeyval&>(*keyval);
}

int ProgramKeyval::number() const noexcept { return static_cast<int>(first_number + id()); }

void ProgramKeyval::free() noexcept {
  if (!std::exchange(freed_, true)) release();
}

Form form_from_binding(int number) noexcept {
  return number == 0 ? Form::pointer : number == 1 ? Form::address_integer : Form::integer;
}

int form_for_binding(Form form) noexcept { return form == Form::pointer ? 0 : form == Form::address_integer ? 1 : 3; }

void* value_as(Form reader, Attribute& attribute) noexcept {
  static_assert(std::endian::native == std::endian::little, "a pointer to the value also serves as one to an int");
  const bool by_address = reader == Form::pointer && attribute.form != Form::pointer;
  return by_address ? &attribute.value : reinterpret_cast<void*>(attribute.value);
}

void set_attribute(Attributes& attributes, Keyval& keyval, void* value, Form writer) {
  attributes.set(keyval, {reinterpret_cast<std::intptr_t>(value), writer});
}

bool get_attribute(Attributes& attributes, const Keyval& keyval, void*& value, Form reader) {
  Attribute* attribute = attributes.find(keyval);
  if (attribute != nullptr) value = value_as(reader, *attribute);
  return attribute != nullptr;
}

bool get_comm_attribute(Communicator& comm, int keyval, void*& value, Form reader) {
  PredefinedAttribute* attribute = find_predefined(keyval);
  if (attribute == nullptr) return get_attribute(comm.attributes, CommKeyval::resolve(keyval), value, reader);
  const std::optional<int> current = attribute->read();
  if (!current) return false;
  if (attribute->shown != *current) attribute->shown = *current;  // other threads may be reading it
  value = reader == Form::pointer ? &attribute->shown : reinterpret_cast<void*>(std::intptr_t{*current});
  return true;
}

}  // namespace weft::api
