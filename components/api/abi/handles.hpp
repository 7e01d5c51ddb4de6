// Handles and the objects that they stand for. A handle is never a pointer, so any value can be checked.
//
// One that the program was given is its kind's tag above the object's id.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>
#include <vector>

#include <weft/api/abi/values.hpp>
#include <weft/api/calls/arguments.hpp>
#include <weft/communicator/world.hpp>
#include <weft/progress/lock.hpp>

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

/// For a handle that names an object.
constexpr bool is_predefined(Tag tag, std::uintptr_t handle) noexcept {
  return handle - first_handle(tag) >= Registry<void>::capacity;
}

/// The handles of one kind: those that are predefined, and how often the program holds each of the others.
class HandleTable {
 public:
  /// The object of a predefined handle, or of a held one unless another has its slot; else null. This alone needs no
  /// lock, since a slot stays as it is while its handle is held.
  [[gnu::always_inline]] void* glance(std::uintptr_t handle) const noexcept {
    const Slot& slot = slots_[place(handle)];
    if (slot.key.load(std::memory_order_acquire) != key_of(handle)) [[unlikely]] {
      return nullptr;
    }
    if (slot.object == nullptr) __builtin_unreachable();
    return slot.object;
  }

  void bind(std::uintptr_t handle, void* object, ObjectId id);
  void clear_slots() noexcept;
  /// 0 unless the object is predefined.
  std::uint32_t predefined_handle(ObjectId id) const noexcept { return id < uses_.size() ? uses_[id].predefined : 0; }

  void hold(std::uintptr_t handle, void* object, ObjectId id) {
    ++use(id).held;
    if (Slot& slot = slots_[place(handle)]; slot.object == nullptr) [[likely]] {
      slot.fill(handle, object);
    }
  }
  void let_go(std::uintptr_t handle, ObjectId id) noexcept {
    if (--uses_[id].held == 0 && glance(handle) != nullptr) [[likely]] {
      slots_[place(handle)].clear();
    }
  }
  bool is_held(ObjectId id) const noexcept { return id < uses_.size() && uses_[id].held > 0; }

 private:
  /// The lowest bit follows from the slot. Without it, no handle at all matches an empty one.
  static std::uintptr_t key_of(std::uintptr_t handle) noexcept { return handle | 1; }

  struct Slot {
    std::atomic<std::uintptr_t> key;
    void* object;

    void fill(std::uintptr_t handle, void* its_object) noexcept {
      object = its_object;
      key.store(key_of(handle), std::memory_order_release);
    }
    void clear() noexcept {
      key.store(0, std::memory_order_relaxed);
      object = nullptr;
    }
  };
  struct Use {
    std::uint32_t predefined;
    std::uint32_t held;
  };

  static constexpr std::size_t slot_count = 1024;

  /// Among the predefined handles of a kind the low byte is unique, except that MPICH's pair types have another top
  /// bit.
  static std::size_t place(std::uintptr_t handle) noexcept {
    return (WEFT_MPICH_ABI ? handle ^ handle >> 24 : handle) % slot_count;
  }
  Use& use(ObjectId id) {
    if (id >= uses_.size()) [[unlikely]] {
      uses_.resize(id + 1);
    }
    return uses_[id];
  }

  std::array<Slot, slot_count> slots_{};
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
[[noreturn, gnu::cold]] void throw_predefined(Tag tag, const char* name);

/// Gives the predefined handles their meaning after MPI_Init, and takes it from the communicators after MPI_Finalize.
void bind_predefined();
void unbind_communicators() noexcept;

template <class T>
Handle<T> null_handle() noexcept {
  return from_bits<Handle<T>>(null_bits(HandleKind<T>::tag));
}

/// Null unless the handle names a live object.
template <class T>
T* find_object(Handle<T> handle) noexcept {
  using Kind = HandleKind<T>;
  if (void* object = Kind::table().glance(bits_of(handle))) return static_cast<T*>(object);
  if (std::is_same_v<T, Communicator> && world::comm_world == nullptr) return nullptr;
  return T::find(bits_of(handle) - first_handle(Kind::tag));
}

template <class T>
[[gnu::noinline]] T& resolve_under_lock(Handle<T> handle, const char* name) {
  const progress::Guard engine_lock;
  T* object = find_object<T>(handle);
  if (object == nullptr) throw_bad_handle(HandleKind<T>::tag, bits_of(handle), name);
  return *object;
}

template <class T>
[[gnu::always_inline]] inline T& resolve(Handle<T> handle, const char* name) {
  if (void* object = HandleKind<T>::table().glance(bits_of(handle))) [[likely]] {
    return *static_cast<T*>(object);
  }
  return resolve_under_lock<T>(handle, name);
}

template <class T>
T* resolve_or_null(Handle<T> handle, const char* name) {
  return handle == null_handle<T>() ? nullptr : &resolve<T>(handle, name);
}

template <class T>
Handle<T> handle_of(const T& object) noexcept {
  const std::uint32_t predefined = HandleKind<T>::table().predefined_handle(object.id());
  return from_bits<Handle<T>>(predefined != 0 ? predefined : first_handle(HandleKind<T>::tag) + object.id());
}

template <class T>
inline Handle<T> hand_out(Ref<T> object) {
  using Plain = std::remove_const_t<T>;
  if (object == nullptr) return null_handle<Plain>();
  if constexpr (std::is_same_v<Plain, Group>) {
    if (object->size() == 0) return MPI_GROUP_EMPTY;
  }
  HandleTable& table = HandleKind<Plain>::table();
  const ObjectId id = object->id();
  if (const std::uint32_t predefined = table.predefined_handle(id)) return from_bits<Handle<T>>(predefined);
  const std::uint32_t handle = first_handle(HandleKind<Plain>::tag) + id;
  table.hold(handle, const_cast<Plain*>(object.get()), id);
  object.detach();
  return from_bits<Handle<T>>(handle);
}

template <class T>
inline T& resolve_owned(const Handle<T>* handle, const char* name) {
  constexpr Tag tag = HandleKind<T>::tag;
  T& object = resolve<T>(pointee(handle, name), name);
  if (!is_predefined(tag, bits_of(*handle))) [[likely]] {
    if (!HandleKind<T>::table().is_held(object.id())) throw_bad_handle(tag, bits_of(*handle), name);
  } else if (tag != Tag::group && tag != Tag::errhandler) {  // calls return those, so programs free them
    throw_predefined(tag, name);
  }
  return object;
}

/// For a handle that resolve_owned() has accepted.
template <class T>
inline void take_back(Handle<T>* handle) noexcept {
  const std::uintptr_t bits = bits_of(std::exchange(*handle, null_handle<T>()));
  if (is_predefined(HandleKind<T>::tag, bits)) return;
  const auto id = static_cast<ObjectId>(bits - first_handle(HandleKind<T>::tag));
  HandleKind<T>::table().let_go(bits, id);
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
