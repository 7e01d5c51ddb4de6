#include <array>
#include <string_view>

#include <weft/communicator/communicator.hpp>
#include <weft/communicator/groups.hpp>
#include <weft/communicator/info.hpp>
#include <weft/request/buffered_space.hpp>

namespace weft {
namespace {

constexpr std::array<std::string_view, 5> assertions{"mpi_assert_no_any_tag", "mpi_assert_no_any_source",
                                                     "mpi_assert_exact_length", "mpi_assert_allow_overtaking",
                                                     "mpi_assert_strict_persistent_collective_ordering"};

}  // namespace

void Hints::update(const Info& info) {
  for (std::size_t i = 0; i < assertions.size(); ++i) {
    const auto value = info.get(assertions[i]);
    if (value == "true") asserted_ |= 1U << i;
    if (value == "false") asserted_ &= ~(1U << i);
  }
}

Ref<Info> Hints::as_info() const {
  auto info = make_ref<Info>();
  for (std::size_t i = 0; i < assertions.size(); ++i) {
    info->set(assertions[i], (asserted_ >> i & 1) != 0 ? "true" : "false");
  }
  info->set("mpi_memory_alloc_kinds", "mpi,system");
  return info;
}

void Communicator::retire() {
  if (!attributes.empty()) attributes.clear();
  if (request::BufferedSpace::of(this) != nullptr) request::BufferedSpace::detach(this);
  held_ = false;
}

int Communicator::start_in_whole(const Group& side) const noexcept {
  const Group& first = group().world_rank(0) < peers().world_rank(0) ? group() : peers();
  return &side == &first ? 0 : first.size();
}

Ref<Communicator> Communicator::private_line() const {
  return make_hidden(&group(), rank(), is_inter() ? &peers() : nullptr);
}

Communicator& Communicator::both_groups() {
  if (both_groups_ == nullptr) {
    const int start = start_in_whole(group());
    both_groups_ = make_hidden(start == 0 ? groups::unite(group(), peers()) : groups::unite(peers(), group()),
                               start + rank(), nullptr);
  }
  return *both_groups_;
}

// Both hidden communicators have the second id: one uses only its collective channel, and the other only the user's.
Ref<Communicator> Communicator::make_hidden(Ref<Group> group, int rank, Ref<Group> remote) const {
  auto hidden = make_ref<Communicator>(IdRange(), std::move(group), rank, std::move(remote));
  hidden->set_context_id(context_id() + 1);
  hidden->held_ = false;
  return hidden;
}

}  // namespace weft
