#include <cerrno>
#include <system_error>

#include <weft/framework/error.hpp>

namespace weft {

void throw_system_error(std::string_view action) {
  const int cause = errno;
  const std::string_view advice = cause == EMFILE ? " (raise the limit with `ulimit -n`)" : "";
  throw Error("cannot {}: {}{}", action, std::generic_category().message(cause), advice);
}

}  // namespace weft
