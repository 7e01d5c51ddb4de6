#include <weft/api/abi/arguments.hpp>

namespace weft::api {
namespace {

struct Description {
  const char* noun;
  const char* null_name;
  ErrorClass error_class;
};

Description describe(Tag tag) noexcept {
  switch (tag) {
    case Tag::comm:
      return {"communicator", "MPI_COMM_NULL", ErrorClass::comm};
    case Tag::group:
      return {"group", "MPI_GROUP_NULL", ErrorClass::group};
    case Tag::datatype:
      return {"datatype", "MPI_DATATYPE_NULL", ErrorClass::type};
    case Tag::errhandler:
      return {"error handler", "MPI_ERRHANDLER_NULL", ErrorClass::errhandler};
    case Tag::op:
      return {"operation", "MPI_OP_NULL", ErrorClass::op};
    case Tag::info:
      return {"info object", "MPI_INFO_NULL", ErrorClass::info};
    case Tag::message:
      return {"message", "MPI_MESSAGE_NULL", ErrorClass::request};
    case Tag::request:
      break;
  }
  return {"request", "MPI_REQUEST_NULL", ErrorClass::request};
}

}  // namespace

constinit decltype(tables) tables;

void HandleTable::bind(std::uintptr_t handle, void* object, ObjectId id) {
  use(id).predefined = static_cast<std::uint32_t>(handle);
  slots_[place(handle)].fill(handle, object);
}

void HandleTable::clear_slots() noexcept {
  for (Slot& slot : slots_) {
    if (slot.object != nullptr) slot.clear();
  }
}

void throw_bad_handle(Tag tag, std::uintptr_t handle, const char* name) {
  if (tag != Tag::info) require_running();
  const Description kind = describe(tag);
  if (handle == null_bits(tag)) throw MpiError(kind.error_class, "{} is {}", name, kind.null_name);
  throw MpiError(kind.error_class, "{} is {:#x}, which is no {}, or one that has been freed", name, handle, kind.noun);
}

void throw_predefined(Tag tag, const char* name) {
  const Description kind = describe(tag);
  throw MpiError(kind.error_class, "{} is a predefined {}, which cannot be freed", name, kind.noun);
}

CompactGuard::CompactGuard() noexcept { progress::Guard::enter(); }
CompactGuard::~CompactGuard() { progress::Guard::leave(); }

void check_doubtful_buffer(const void* base, std::int64_t count, const Datatype& type, const char* name) {
  if (!type.committed()) {
    throw MpiError(ErrorClass::type, "the datatype of {} is not committed; call MPI_Type_commit first", name);
  }
  std::int64_t size = 0;
  if (__builtin_mul_overflow(count, static_cast<std::int64_t>(type.size()), &size)) {
    throw MpiError(ErrorClass::count, "{} has {} elements of {} bytes, which no memory holds", name, count,
                   type.size());
  }
  if (size == 0) return;
  if (base == MPI_IN_PLACE) throw MpiError(ErrorClass::buffer, "{} cannot be MPI_IN_PLACE here", name);
  if (base != MPI_BOTTOM) throw MpiError(ErrorClass::buffer, "{} is {}, which is no address", name, base);
  if (type.true_lower_bound() == 0) {
    throw MpiError(ErrorClass::buffer, "{} is a null pointer, but is to hold {} bytes", name, size);
  }
}

void throw_bad_choice(int value, const char* name) {
  throw MpiError(ErrorClass::arg, "{} is {}, which is none of the constants allowed there", name, value);
}

void throw_ignored_status(const char* name) {
  throw MpiError(ErrorClass::arg, "{} must be a status, not MPI_STATUS_IGNORE or a null pointer", name);
}

}  // namespace weft::api
