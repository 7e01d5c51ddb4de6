#include <fmt/core.h>

#include <weft/context/context.hpp>

namespace weft {

constinit Immortal<Registry<Object<Context>>> Context::registry;
constinit Immortal<Registry<Object<ErrorHandler>>> ErrorHandler::registry;

std::string Context::title() const {
  if (given_name().empty()) return fmt::format("an unnamed communicator (id {:#x})", context_id_);
  const std::string quoted = fmt::format("{:?}", given_name());
  return given_name().starts_with("MPI_") ? quoted.substr(1, quoted.size() - 2) : quoted;
}

std::string describe_rank(int rank) {
  return rank == any_source ? "any rank" : rank == proc_null ? "MPI_PROC_NULL" : fmt::format("rank {}", rank);
}

std::string describe_tag(int tag) { return tag == any_tag ? "any tag" : fmt::format("tag {}", tag); }

}  // namespace weft
