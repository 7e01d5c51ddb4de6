#include <algorithm>

#include <weft/api/calls/arguments.hpp>

namespace weft::api {

void throw_null_pointer(const char* name) { throw MpiError(ErrorClass::arg, "{} is a null pointer", name); }

void throw_negative(ErrorClass error_class, std::int64_t value, const char* name) {
  throw MpiError(error_class, "{} is {}, and must not be negative", name, value);
}

void throw_bad_rank(ErrorClass error_class, int rank, const Context& comm, const char* name) {
  throw MpiError(error_class, "{} is {}, but the {} has ranks 0 to {}", name, rank,
                 comm.is_inter() ? "remote group" : "communicator", comm.peers().size() - 1);
}

void throw_not_running() {
  const bool unstarted = world::phase() == world::Phase::unstarted;
  throw MpiError(ErrorClass::other, "{}", unstarted ? "MPI_Init has not been called" : "MPI_Finalize has been called");
}

void require_counts(std::span<const std::int64_t> counts, const char* name) {
  const auto negative = std::find_if(counts.begin(), counts.end(), [](std::int64_t count) { return count < 0; });
  if (negative == counts.end()) return;
  throw_negative(ErrorClass::count, *negative, fmt::format("{}[{}]", name, negative - counts.begin()).c_str());
}

int copy_string(std::string_view text, char* to, std::size_t room) noexcept {
  if (room == 0) return 0;
  const std::size_t length = text.copy(to, room - 1);
  to[length] = '\0';
  return static_cast<int>(length);
}

}  // namespace weft::api
