#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include <weft/communicator/construction.hpp>
#include <weft/communicator/groups.hpp>
#include <weft/communicator/world.hpp>
#include <weft/pml/calls.hpp>

namespace weft::construction {
namespace {

using collective::Call;
using collective::Collective;
using datatype::Buffer;

template <Plain T>
Buffer buffer_of(T& value) {
  return Buffer::of_bytes(&value, sizeof value);
}

Buffer buffer_of(std::vector<int>& values) { return Buffer::of_bytes(values.data(), values.size() * sizeof(int)); }

Call broadcast(const Buffer& buffer, int root) { return {Collective::bcast, buffer, buffer, root}; }

template <Plain T>
std::vector<T> gather_from_all(Communicator& communicator, T mine) {
  std::vector<T> all(communicator.size());
  communicator.collectives.run({Collective::allgather, buffer_of(mine), buffer_of(all.front())});
  return all;
}

/// Has rank 0 mint ids, and gives the call that tells the others.
Call share_new_ids(IdRange& ids, int rank) {
  if (rank == 0) ids = world::mint_ids();
  return broadcast(buffer_of(ids), 0);
}

/// Children with no member in common get the same ids, which does no harm.
IdRange ids_for_child(Communicator& parent) {
  if (parent.spare_ids.empty()) [[unlikely]] {
    Communicator& whole = parent.whole();
    whole.collectives.run(share_new_ids(parent.spare_ids, whole.rank()));
  }
  return parent.spare_ids.take_part();
}

Ref<Communicator> make_child(const Communicator& parent, IdRange ids, Ref<Group> group, int rank,
                             Ref<Group> remote = nullptr) {
  auto child = make_ref<Communicator>(ids, std::move(group), rank, std::move(remote));
  child->error_handler = parent.error_handler;
  return child;
}

Ref<Communicator> with_same_groups(const Communicator& parent, IdRange ids) {
  return make_child(parent, ids, &parent.group(), parent.rank(), parent.is_inter() ? &parent.peers() : nullptr);
}

Ref<Communicator> make_duplicate(Communicator& parent, IdRange ids) {
  auto child = with_same_groups(parent, ids);
  child->topology = parent.topology;
  if (!parent.attributes.empty()) parent.attributes.copy_to(child->attributes);
  return child;
}

/// Gives a duplicate its ids once the members have agreed on them. The broadcast has a request apart from the
/// program's, whose callback belongs to whichever call waits for it.
class IdAgreement final : public request::Operation {
 public:
  IdAgreement(Communicator& whole, Ref<Communicator> child)
      : child_(std::move(child)), sharing_(*whole.collectives.start(share_new_ids(child_->spare_ids, whole.rank()))) {}
  ~IdAgreement() override { sharing_.free(); }

  void start(request::Request& request) override {
    request_ = &request;
    if (sharing_.is_complete()) return complete();
    sharing_.on_completion(
        [](request::Request& /*sharing*/, void* self) { static_cast<IdAgreement*>(self)->complete(); }, this);
  }

  void cancel(request::Request& /*request*/) override { pml::cancel(sharing_); }

 private:
  void complete() {
    if (const MpiError* failure = sharing_.failure()) {
      request_->mark_failed(*failure);
    } else {
      child_->assign_ids(child_->spare_ids);
    }
    request_->complete();
  }

  Ref<Communicator> child_;
  request::Request& sharing_;
  request::Request* request_ = nullptr;
};

int own_rank_in(const Group& group, const Communicator& parent) {
  return group.rank_of(parent.group().world_rank(parent.rank()));
}

void require_subgroup(const Group& group, const Communicator& parent) {
  if (!groups::contains(parent.group(), group)) {
    throw MpiError(ErrorClass::group, "the group has a member that the communicator has not");
  }
}

struct Choice {
  int colour;
  int key;
};

/// Those of `group` that chose `colour`, by key and then by rank.
Ref<Group> of_colour(const Group& group, std::span<const Choice> choices, int colour) {
  std::vector<int> members;
  for (int rank = 0; rank < group.size(); ++rank) {
    if (choices[rank].colour == colour) members.push_back(rank);
  }
  std::ranges::stable_sort(members, {}, [&](int rank) { return choices[rank].key; });
  for (int& member : members) member = group.world_rank(member);
  return make_ref<Group>(std::move(members));
}

/// What the leaders tell each other, and then their sides.
struct Introduction {
  IdRange ids;
  std::size_t size;
};

/// A leader's part: fills in the other side's members, and the ids that both sides will use.
Introduction meet(const Communicator& side, const Bridge& bridge, std::vector<int>& their_members) {
  const Ref<Context> line = bridge.communicator->private_line();
  const pml::Route route{*line, bridge.remote_leader, bridge.tag};
  const auto swap = [&](const Buffer& mine, const Buffer& theirs) {
    request::Request& receive = pml::ireceive(theirs, route);
    pml::send(mine, route);
    pml::finish(receive);
  };
  std::vector<int> our_members = groups::members(side.group());
  Introduction ours{world::mint_ids(), our_members.size()};
  Introduction theirs{};
  swap(buffer_of(ours), buffer_of(theirs));
  their_members.resize(theirs.size);
  swap(buffer_of(our_members), buffer_of(their_members));
  return {our_members.front() < their_members.front() ? ours.ids : theirs.ids, theirs.size};
}

}  // namespace

Ref<Communicator> congruent(Communicator& parent) { return with_same_groups(parent, ids_for_child(parent)); }

Ref<Communicator> duplicate(Communicator& parent) { return make_duplicate(parent, ids_for_child(parent)); }

PendingDuplicate start_duplicate(Communicator& parent) {
  if (!parent.spare_ids.empty()) return {duplicate(parent), nullptr};

  // The new ids are all the child's. Were they the parent's, later calls would have to wait for this one.
  const auto child = make_duplicate(parent, IdRange());
  request::Request& request = request::Request::make(std::make_unique<IdAgreement>(parent.whole(), child), &parent);
  pml::start(request);
  return {child, &request};
}

Ref<Communicator> split(Communicator& parent, int colour, int key) {
  const IdRange ids = ids_for_child(parent);
  const std::vector<Choice> choices = gather_from_all(parent.whole(), Choice{colour, key});
  if (colour == undefined) return nullptr;

  const auto part = [&](const Group& group) {
    return of_colour(group, std::span(choices).subspan(parent.start_in_whole(group)), colour);
  };
  const Ref<Group> group = part(parent.group());
  const Ref<Group> remote = parent.is_inter() ? part(parent.peers()) : nullptr;
  if (remote != nullptr && remote->size() == 0) return nullptr;
  return make_child(parent, ids, group, own_rank_in(*group, parent), remote);
}

Ref<Communicator> create(Communicator& parent, Ref<Group> group) {
  require_subgroup(*group, parent);
  const int rank = own_rank_in(*group, parent);
  if (parent.is_inter()) return split(parent, rank == undefined ? undefined : 0, rank);
  const IdRange ids = ids_for_child(parent);
  return rank == undefined ? nullptr : make_child(parent, ids, std::move(group), rank);
}

Ref<Communicator> create_among(Communicator& parent, Group& group, int tag) {
  require_subgroup(group, parent);
  const int rank = own_rank_in(group, parent);
  if (rank == undefined) return nullptr;
  IdRange ids;
  parent.collectives.run_among(group, tag, share_new_ids(ids, rank));
  return make_child(parent, ids, &group, rank);
}

Ref<Communicator> connect(Communicator& side, int leader, const Bridge& bridge) {
  std::vector<int> their_members;
  Introduction agreed = side.rank() == leader ? meet(side, bridge, their_members) : Introduction{};
  side.collectives.run(broadcast(buffer_of(agreed), leader));
  their_members.resize(agreed.size);
  side.collectives.run(broadcast(buffer_of(their_members), leader));

  auto remote = make_ref<Group>(std::move(their_members));
  if (const Ref<Group> common = groups::intersect(side.group(), *remote); common->size() != 0) {
    throw MpiError(ErrorClass::comm, "the two groups must be disjoint, but world rank {} is in both",
                   common->world_rank(0));
  }
  return make_child(side, agreed.ids, &side.group(), side.rank(), std::move(remote));
}

Ref<Communicator> merge(Communicator& inter, bool high) {
  const IdRange ids = ids_for_child(inter);
  Communicator& whole = inter.whole();
  const bool they_are_high = gather_from_all(whole, int{high})[inter.start_in_whole(inter.peers())] != 0;
  if (high == they_are_high) return make_child(inter, ids, &whole.group(), whole.rank());
  const Ref<Group> group =
      high ? groups::unite(inter.peers(), inter.group()) : groups::unite(inter.group(), inter.peers());
  return make_child(inter, ids, group, own_rank_in(*group, inter));
}

}  // namespace weft::construction
