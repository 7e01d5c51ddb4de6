// Keyvals that call a program's functions, and attribute values as each language sees them.
#pragma once

#include <bit>
#include <cstdint>
#include <optional>

#include <weft/api/abi/arguments.hpp>
#include <weft/api/calls/attributes.hpp>

namespace weft::api {

using Form = Attribute::Form;

/// Clear of the predefined keyvals, and in MPICH's ABI marked as a keyval.
inline constexpr unsigned first_keyval = WEFT_MPICH_ABI ? 0xa4000000 : 4096;

[[noreturn, gnu::cold]] void throw_bad_keyval(int number);
[[noreturn, gnu::cold]] void throw_foreign_keyval();

/// What communicators' and datatypes' keyvals have in common.
class ProgramKeyval : public Keyval {
 public:
  /// Throws unless the number names a keyval that the program made. One that it freed lasts while attributes use it.
  static ProgramKeyval& resolve(int number) {
    Keyval* keyval = find(static_cast<unsigned>(number) - first_keyval);
    if (keyval == nullptr) throw_bad_keyval(number);
    return static_cast<ProgramKeyval&>(*keyval);
  }
  int number() const noexcept;
  /// The kind of object that it is for.
  Tag owners() const noexcept { return owners_; }

  /// Gives up the program's reference, if it has not already.
  void free() noexcept;

  /// The C++ and Fortran bindings of MPICH have the program's functions called through their own.
  void set_proxies(void* copy, void* dispose) noexcept { copy_proxy_ = copy, dispose_proxy_ = dispose; }

 protected:
  explicit ProgramKeyval(Tag owners) : owners_(owners) { retain(); }

  void* copy_proxy_ = nullptr;
  void* dispose_proxy_ = nullptr;

 private:
  Tag owners_;
  bool freed_ = false;
};

/// MPICH's bindings spell the forms as numbers.
Form form_from_binding(int number) noexcept;
int form_for_binding(Form form) noexcept;
/// C sees an integer that Fortran stored through a pointer to it.
inline void* value_as(Form reader, Attribute& attribute) noexcept {
  static_assert(std::endian::native == std::endian::little, "a pointer to the value also serves as one to an int");
  const bool by_address = reader == Form::pointer && attribute.form != Form::pointer;
  return by_address ? &attribute.value : reinterpret_cast<void*>(attribute.value);
}

template <class Owner, class Handle>
class KeyvalFor final : public ProgramKeyval {
 public:
  using Copy = int(Handle, int, void*, void*, void*, int*);
  using Dispose = int(Handle, int, void*, void*);

  static int create(Copy* copier, Dispose* disposer, void* state) {
    return (new KeyvalFor(copier, disposer, state))->number();
  }

  static KeyvalFor& resolve(int number) {
    ProgramKeyval& keyval = ProgramKeyval::resolve(number);
    if (keyval.owners() != HandleKind<Owner>::tag) throw_foreign_keyval();
    return static_cast<KeyvalFor&>(keyval);
  }

  std::optional<Attribute> copy(ObjectId owner, Attribute attribute) override {
    if (copy_ == nullptr) return std::nullopt;
    if (reinterpret_cast<void*>(copy_) == reinterpret_cast<void*>(MPI_DUP_FN)) return attribute;
    using Proxy = int(Copy*, Handle, int, void*, int, void*, void**, int*);
    void* value = nullptr;
    int copied = 0;
    if (copy_proxy_ == nullptr) {
      call(copy_, handle(owner), number(), state_, value_as(Form::pointer, attribute), &value, &copied);
    } else {
      call(reinterpret_cast<Proxy*>(copy_proxy_), copy_, handle(owner), number(), state_,
           form_for_binding(attribute.form), stored(attribute), &value, &copied);
    }
    if (copied == 0) return std::nullopt;
    return Attribute{reinterpret_cast<std::intptr_t>(value), copy_proxy_ == nullptr ? Form::pointer : attribute.form};
  }

  void dispose(ObjectId owner, Attribute attribute) override {
    if (dispose_ == nullptr) return;
    using Proxy = int(Dispose*, Handle, int, int, void*, void*);
    if (dispose_proxy_ == nullptr) {
      call(dispose_, handle(owner), number(), value_as(Form::pointer, attribute), state_);
    } else {
      call(reinterpret_cast<Proxy*>(dispose_proxy_), dispose_, handle(owner), number(),
           form_for_binding(attribute.form), stored(attribute), state_);
    }
  }

 private:
  KeyvalFor(Copy* copier, Dispose* disposer, void* state)
      : ProgramKeyval(HandleKind<Owner>::tag), copy_(copier), dispose_(disposer), state_(state) {}

  static Handle handle(ObjectId owner) noexcept { return handle_of(*Owner::find(owner)); }
  static void* stored(Attribute attribute) noexcept { return reinterpret_cast<void*>(attribute.value); }

  /// Without the engine lock, since the function may wait for another thread that calls MPI.
  template <class Function, class... Arguments>
  static void call(Function* function, Arguments... arguments) {
    const progress::Unlocked unlocked;
    if (const int code = function(arguments...); code != MPI_SUCCESS) throw CallbackFailure{code};
  }

  Copy* copy_;
  Dispose* dispose_;
  void* state_;
};

using CommKeyval = KeyvalFor<Communicator, MPI_Comm>;
using TypeKeyval = KeyvalFor<datatype::Datatype, MPI_Datatype>;

void set_attribute(Attributes& attributes, Keyval& keyval, void* value, Form writer = Form::pointer);
/// Whether there is one.
inline bool get_attribute(Attributes& attributes, const Keyval& keyval, void*& value, Form reader = Form::pointer) {
  Attribute* attribute = attributes.find(keyval);
  if (attribute != nullptr) value = value_as(reader, *attribute);
  return attribute != nullptr;
}

bool get_predefined_attribute(int keyval, void*& value, Form reader);

/// Also knows the predefined attributes, which every communicator has.
[[gnu::always_inline]] inline bool get_comm_attribute(Communicator& comm, int keyval, void*& value,
                                                      Form reader = Form::pointer) {
  if (static_cast<unsigned>(keyval) < first_keyval) return get_predefined_attribute(keyval, value, reader);
  return get_attribute(comm.attributes, CommKeyval::resolve(keyval), value, reader);
}

}  // namespace weft::api
