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

Communicator& Communicator::both_groups() {
  if (both_groups_ == nullptr) {
    const bool leads = local_group_leads();
    both_groups_ =
        make_ref<Communicator>(IdRange(), leads ? groups::unite(group(), peers()) : groups::unite(peers(), group()),
                               leads ? rank() : peers().size() + rank());
    both_groups_->set_context_id(context_id() + 1);
    both_groups_->held_ = false;
  }
  return *both_groups_;
}

}  // namespace weft
