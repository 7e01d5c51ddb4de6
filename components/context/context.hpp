#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include <weft/context/error_handler.hpp>
#include <weft/context/group.hpp>
#include <weft/core/channel.hpp>
#include <weft/core/object.hpp>

namespace weft {

/// Keeps one communicator's messages apart from all others'. The same on every member, never used twice by a process,
/// and below 2^63.
using ContextId = std::uint64_t;

/// What a request needs of a communicator. Communicator derives from it.
class Context : public Object<Context> {
 public:
  virtual ~Context() = default;

  ContextId context_id() const noexcept { return context_id_; }
  /// This process's rank in group().
  int rank() const noexcept { return rank_; }
  Group& group() const noexcept { return *group_; }
  /// Those whom ranks in sends and receives name: the remote group of an intercommunicator, else group().
  Group& peers() const noexcept { return *peers_; }
  bool is_inter() const noexcept { return inter_; }

  /// What messages to the user call it.
  std::string title() const;
  virtual std::string_view given_name() const noexcept { return {}; }

  /// Null stands for MPI_ERRORS_ARE_FATAL.
  Ref<ErrorHandler> error_handler;

  static Immortal<Registry<Object<Context>>> registry;

 protected:
  /// `remote` is null except for an intercommunicator.
  Context(ContextId id, Ref<Group> group, int rank, Ref<Group> remote = nullptr)
      : context_id_(id),
        rank_(rank),
        inter_(remote != nullptr),
        peers_(inter_ ? std::move(remote) : group),
        group_(std::move(group)) {}

  /// For a communicator whose members are still agreeing on its id.
  void set_context_id(ContextId id) noexcept { context_id_ = id; }

 private:
  ContextId context_id_;
  int rank_;
  bool inter_;
  Ref<Group> peers_;
  Ref<Group> group_;
};

/// Such as "rank 3" and "any tag".
std::string describe_rank(int rank);
std::string describe_tag(int tag);

}  // namespace weft
