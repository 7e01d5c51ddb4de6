#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include <weft/collective/collectives.hpp>
#include <weft/communicator/attributes.hpp>
#include <weft/communicator/context_ids.hpp>
#include <weft/context/context.hpp>

namespace weft {

class Info;
struct Topology;

/// The standard's assertions, which a program makes about its use of a communicator.
class Hints {
 public:
  /// Changes those that `info` mentions. Other keys are no concern of a communicator.
  void update(const Info& info);
  Ref<Info> as_info() const;

 private:
  std::uint8_t asserted_ = 0;
};

/// What an MPI_Comm stands for. Guarded by the engine lock.
class Communicator final : public Context {
 public:
  /// `remote` is null except for an intercommunicator. If `ids` is empty, assign_ids() follows.
  Communicator(IdRange ids, Ref<Group> group, int rank, Ref<Group> remote = nullptr)
      : Context(pending_id, std::move(group), rank, std::move(remote)) {
    if (!ids.empty()) assign_ids(ids);
  }

  /// Null unless the id names a communicator that the program holds.
  static Communicator* find(std::size_t id) noexcept {
    auto* communicator = static_cast<Communicator*>(Context::find(id));
    return communicator != nullptr && communicator->held_ ? communicator : nullptr;
  }

  int size() const noexcept { return group().size(); }
  std::string_view given_name() const noexcept override { return name; }

  /// Precedes the release of the program's reference: erases the attributes, detaches the buffer, and hides the
  /// communicator from find(). Whatever is in flight goes on. Throws if an attribute's callback fails.
  void retire();

  void assign_ids(IdRange ids) noexcept {
    spare_ids = ids;
    set_context_id(spare_ids.take_own());
  }

  /// An intracommunicator of all the members: this one, or a hidden union of an intercommunicator's groups.
  Communicator& whole() { return is_inter() ? both_groups() : *this; }
  /// The rank in whole() at which group() or peers() starts.
  int start_in_whole(const Group& side) const noexcept;
  /// The same ranks, for point-to-point messages that the program cannot receive.
  Ref<Communicator> private_line() const;

  collective::Collectives collectives{*this};
  IdRange spare_ids;
  Attributes attributes{id()};
  std::shared_ptr<const Topology> topology;
  std::string name;
  Hints hints;

 private:
  Communicator& both_groups();
  Ref<Communicator> make_hidden(Ref<Group> group, int rank, Ref<Group> remote) const;

  bool held_ = true;
  Ref<Communicator> both_groups_;
};

}  // namespace weft
