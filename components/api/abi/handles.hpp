// Handles and the objects that they stand for. A handle is never a pointer, so any value can be checked.
//
// One that the program was given is its kind's tag above the object's id. A predefined one is looked up in a table.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>
#include <vector>

#include <weft/api/abi/values.hpp>
#include <weft/api/calls/arguments.hpp>
#include <weft/communicator/world.hpp>

namespace weft::collective {
class Op;
}
namespace weft::pml {
class Claimed;
}

namespace weft::api {

/// The numbers are MPICH's, where it has one.
enum class Tag : std::uint8_t { comm = 1, group, datatype, errhandler = 5, op, info, message = 10, request };

/// The handle of the object with id 0.
constexpr std::uint32_t first_handle(Tag tag) noexcept {
  return (WEFT_MPICH_ABI ? 0xc0000000 : 0) | static_cast<std::uint32_t>(tag) << 26;
}

/// The predefined handles of one kind, and how often the program holds each of the others.
class HandleTable {
 public:
  void bind(std::uintptr_t handle, void* object, ObjectId id);
  void unbind(std::uintptr_t handle) noexcept { predefined_[slot(handle)] = {}; }

  [[gnu::always_inline]] void* find_predefined(std::uintptr_t handle) const noexcept {
    const Binding& binding = predefined_[slot(handle)];
    return binding.handle == handle ? binding.object : nullptr;
  }
  /// 0 unless the object is predefined.
  std::uint32_t predefined_handle(ObjectId id) const noexcept { return id < uses_.size() ? uses_[id].predefined : 0; }

  void hold(ObjectId id) { ++use(id).held; }
  void let_go(ObjectId id) noexcept { --uses_[id].held; }
  bool is_held(ObjectId id) const noexcept { return id < uses_.size() && uses_[id].held > 0; }

 private:
  struct Binding {
    std::uintptr_t handle;
    void* object;
  };
  struct Use {
    std::uint32_t predefined;
    std::uint32_t held;
  };

  /// Within a kind the low byte is unique, except among MPICH's datatypes, where the top bit sets the pairs apart.
  static std::uint8_t slot(std::uintptr_t handle) noexcept { return WEFT_MPICH_ABI ? handle ^ handle >> 24 : handle; }
  Use& use(ObjectId id);

  std::array<Binding, 256> predefined_{};
  std::vector<Use> uses_;
};

[[gnu::visibility("hidden")]] extern Immortal<std::array<HandleTable, static_cast<std::size_t>(Tag::request)>> tables;

template <class H, Tag kind_tag>
struct KindOf {
  using Handle = H;
  static constexpr Tag tag = kind_tag;
  static HandleTable& table() noexcept { return (*tables)[static_cast<std::size_t>(tag)]; }
};

template <class T>
struct HandleKind;
template <>
struct HandleKind<Communicator> : KindOf<MPI_Comm, Tag::comm> {};
template <>
struct HandleKind<Group> : KindOf<MPI_Group, Tag::group> {};
template <>
struct HandleKind<Datatype> : KindOf<MPI_Datatype, Tag::datatype> {};
template <>
struct HandleKind<ErrorHandler> : KindOf<MPI_Errhandler, Tag::errhandler> {};
template <>
struct HandleKind<collective::Op> : KindOf<MPI_Op, Tag::op> {};
template <>
struct HandleKind<Info> : KindOf<MPI_Info, Tag::info> {};
template <>
struct HandleKind<pml::Claimed> : KindOf<MPI_Message, Tag::message> {};

template <class T>
using Handle = typename HandleKind<std::remove_const_t<T>>::Handle;

[[gnu::always_inline]] inline std::uintptr_t null_bits(Tag tag) noexcept {
  switch (tag) {
    case Tag::comm:
      return bits_of(MPI_COMM_NULL);
    case Tag::group:
      return bits_of(MPI_GROUP_NULL);
    case Tag::datatype:
      return bits_of(MPI_DATATYPE_NULL);
    case Tag::errhandler:
      return bits_of(MPI_ERRHANDLER_NULL);
    case Tag::op:
      return bits_of(MPI_OP_NULL);
    case Tag::info:
      return bits_of(MPI_INFO_NULL);
    case Tag::message:
      return bits_of(MPI_MESSAGE_NULL);
    case Tag::request:
      break;
  }
  return bits_of(MPI_REQUEST_NULL);
}

[[noreturn, gnu::cold]] void throw_bad_handle(Tag tag, std::uintptr_t handle, const char* name);
/// Throws unless the program may free this handle, which names the object `id`.
void require_owned(Tag tag, std::uintptr_t handle, ObjectId id, const char* name);

/// Gives the predefined handles their meaning after MPI_Init, and takes it from the communicators after MPI_Finalize.
void bind_predefined();
void unbind_communicators() noexcept;

template <class T>
Handle<T> null_handle() noexcept {
  return from_bits<Handle<T>>(null_bits(HandleKind<T>::tag));
}

/// Null unless the handle names a live object.
template <class T>
[[gnu::always_inline]] inline T* find_object(Handle<T> handle) noexcept {
  using Kind = HandleKind<T>;
  if (void* predefined = Kind::table().find_predefined(bits_of(handle))) [[likely]] {
    return static_cast<T*>(predefined);
  }
  if (std::is_same_v<T, Communicator> && world::comm_world == nullptr) return nullptr;
  return T::find(bits_of(handle) - first_handle(Kind::tag));
}

template <class T>
inline T& resolve(Handle<T> handle, const char* name) {
  T* object = find_object<T>(handle);
  if (object == nullptr) throw_bad_handle(HandleKind<T>::tag, bits_of(handle), name);
  return *object;
}

template <class T>
T* resolve_or_null(Handle<T> handle, const char* name) {
  return handle == null_handle<T>() ? nullptr : &resolve<T>(handle, name);
}

template <class T>
std::vector<T*> resolve_all(std::span<const Handle<T>> handles, const char* name) {
  std::vector<T*> objects;
  objects.reserve(handles.size());
  for (const Handle<T> handle : handles) objects.push_back(&resolve<T>(handle, name));
  return objects;
}

template <class T>
Handle<T> handle_of(const T& object) noexcept {
  const std::uint32_t predefined = HandleKind<T>::table().predefined_handle(object.id());
  return from_bits<Handle<T>>(predefined != 0 ? predefined : first_handle(HandleKind<T>::tag) + object.id());
}

template <class T>
Handle<T> hand_out(const Ref<T>& object) {
  using Plain = std::remove_const_t<T>;
  if (object == nullptr) return null_handle<Plain>();
  if constexpr (std::is_same_v<Plain, Group>) {
    if (object->size() == 0) return MPI_GROUP_EMPTY;
  }
  if (HandleTable& table = HandleKind<Plain>::table(); table.predefined_handle(object->id()) == 0) {
    table.hold(object->id());
    object->retain();
  }
  return handle_of(*object);
}

template <class T>
T& resolve_owned(const Handle<T>* handle, const char* name) {
  T& object = resolve<T>(pointee(handle, name), name);
  require_owned(HandleKind<T>::tag, bits_of(*handle), object.id(), name);
  return object;
}

/// For a handle that resolve_owned() has accepted.
template <class T>
void take_back(Handle<T>* handle) noexcept {
  HandleTable& table = HandleKind<T>::table();
  const std::uintptr_t bits = bits_of(std::exchange(*handle, null_handle<T>()));
  if (table.find_predefined(bits) != nullptr) return;
  const auto id = static_cast<ObjectId>(bits - first_handle(HandleKind<T>::tag));
  table.let_go(id);
  if constexpr (std::is_same_v<T, Communicator>) {
    Context::find(id)->release();  // which still finds one that has retired
  } else {
    T::find(id)->release();
  }
}

/// Null stands for a send that is complete already.
inline MPI_Request request_handle(const Request* request) noexcept {
  return from_bits<MPI_Request>(first_handle(Tag::request) +
                                (request != nullptr ? request->id() : Request::finished_send));
}

}  // namespace weft::api
