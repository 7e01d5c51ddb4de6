#include <array>
#include <utility>

#include <weft/api/abi/keyvals.hpp>
#include <weft/communicator/world.hpp>

namespace weft::api {
namespace {

struct PredefinedAttribute {
  int keyval;
  int shown;                     // what the program's pointer points to
  std::optional<int> (*read)();  // null if that never changes
};

constinit std::array<PredefinedAttribute, 7> predefined_attributes{{
    {MPI_TAG_UB, highest_tag},
    {MPI_HOST, MPI_PROC_NULL},
    {MPI_IO, MPI_ANY_SOURCE},
    {MPI_WTIME_IS_GLOBAL, 0},
    {MPI_UNIVERSE_SIZE, 0, [] { return world::launcher().universe_size(); }},
    {MPI_APPNUM, 0, [] { return world::launcher().app_number(); }},
    {MPI_LASTUSEDCODE, 0, [] { return std::optional(last_used_code()); }},
}};

PredefinedAttribute* find_predefined(int keyval) noexcept {
  for (PredefinedAttribute& attribute : predefined_attributes) {
    const bool fortran_twin = WEFT_MPICH_ABI && keyval == attribute.keyval + 1;
    if (keyval == attribute.keyval || fortran_twin) return &attribute;
  }
  return nullptr;
}

}  // namespace

void throw_bad_keyval(int number) {
  if (find_predefined(number) != nullptr)
    throw MpiError(ErrorClass::keyval, "a predefined attribute cannot be changed");
  if (number == MPI_KEYVAL_INVALID) throw MpiError(ErrorClass::keyval, "the keyval is MPI_KEYVAL_INVALID");
  throw MpiError(ErrorClass::keyval, "{} is no keyval, or it has been freed", number);
}

void throw_foreign_keyval() { throw MpiError(ErrorClass::keyval, "the keyval was made for another kind of object"); }

int ProgramKeyval::number() const noexcept { return static_cast<int>(first_keyval + id()); }

void ProgramKeyval::free() noexcept {
  if (!std::exchange(freed_, true)) release();
}

Form form_from_binding(int number) noexcept {
  return number == 0 ? Form::pointer : number == 1 ? Form::address_integer : Form::integer;
}

int form_for_binding(Form form) noexcept { return form == Form::pointer ? 0 : form == Form::address_integer ? 1 : 3; }

void set_attribute(Attributes& attributes, Keyval& keyval, void* value, Form writer) {
  attributes.set(keyval, {reinterpret_cast<std::intptr_t>(value), writer});
}

bool get_predefined_attribute(int keyval, void*& value, Form reader) {
  PredefinedAttribute* attribute = find_predefined(keyval);
  if (attribute == nullptr) throw_bad_keyval(keyval);
  if (attribute->read != nullptr) [[unlikely]] {
    const std::optional<int> current = attribute->read();
    if (!current) return false;
    if (attribute->shown != *current) attribute->shown = *current;  // other threads may be reading it
  }
  value = reader == Form::pointer ? &attribute->shown : reinterpret_cast<void*>(std::intptr_t{attribute->shown});
  return true;
}

}  // namespace weft::api
