// Keyvals that call a program's functions, and attribute values as each language sees them.
#pragma once

#include <cstdint>
#include <optional>
#include <typeinfo>

#include <weft/api/abi/arguments.hpp>
#include <weft/api/calls/attributes.hpp>

namespace weft::api {

using Form = Attribute::Form;

/// What communicators' and datatypes' keyvals have in common.
class ProgramKeyval : public Keyval {
 public:
  /// Throws unless the number names a keyval that the program made. One that it freed lasts while attributes use it.
  static ProgramKeyval& resolve(int number);
  int number() const noexcept;

  /// Gives up the program's reference, if it has not already.
  void free() noexcept;

  /// The C++ and Fortran bindings of MPICH have the program's functions called through their own.
  void set_proxies(void* copy, void* dispose) noexcept { copy_proxy_ = copy, dispose_proxy_ = dispose; }

 protected:
  ProgramKeyval() { retain(); }

  void* copy_proxy_ = nullptr;
  void* dispose_proxy_ = nullptr;

 private:
  bool freed_ = false;
};

/// MPICH's bindings spell the forms as numbers.
Form form_from_binding(int number) noexcept;
int form_for_binding(Form form) noexcept;
/// C sees an integer that Fortran stored through a pointer to it.
void* value_as(Form reader, Attribute& attribute) noexcept;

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
    if (typeid(keyval) != typeid(KeyvalFor)) {
      throw MpiError(ErrorClass::keyval, "the keyval was made for another kind of object");
    }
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
  KeyvalFor(Copy* copier, Dispose* disposer, void* state) : copy_(copier), dispose_(disposer), state_(state) {}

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
bool get_attribute(Attributes& attributes, const Keyval& keyval, void*& value, Form reader = Form::pointer);
/// Also knows the predefined attributes, which every communicator has.
bool get_comm_attribute(Communicator& comm, int keyval, void*& value, Form reader = Form::pointer);

}  // namespace weft::api
