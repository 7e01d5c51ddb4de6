#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include <weft/btl/transport.hpp>

namespace weft::pml {

enum class Traffic : bool {
  ordered,  ///< Delivered in the order of sending.
  loose,    ///< Delivered in any order: bulk data and answers.
};

/// Carries the engine's fragments to one peer, over one or more paths. It is what a PML plugin adds to the engine.
/// Its calls mean what btl::Path's do. Every header begins with a wire::Common, whose `sequence` is the link's to use.
///
/// BoundEngine also needs these of a link class, which it calls directly:
///
///     struct Shared;  // one for the job, given to the engine's constructor
///     Link(Shared&, Engine&, Peer);  // throws Error if nothing reaches the peer
///     void arrived(Bytes header, Bytes payload, auto deliver);  // calls deliver(header, payload), in order
///     // The engine's part of a header whose payload may be read straight into a receive's buffer, or else nothing.
///     // If that fragment is ordered, it is the next such to be delivered, though it may take several tries.
///     Bytes header_to_place(Bytes header, std::size_t payload_size) const;
///     void failed(btl::Path&, std::string_view reason);  // calls Engine::lose() unless the link survives
class Link {
 public:
  virtual ~Link() = default;

  virtual btl::Room reserve(Traffic traffic, std::size_t header_size, std::size_t payload_size) = 0;
  virtual void commit(Traffic traffic, const btl::Room& room) = 0;
  /// May write to `header`.
  virtual btl::Outcome send(Traffic traffic, WritableBytes header, Bytes payload, btl::Completion& sent) = 0;

  /// The rail that the next get or put should use. Both ends number rails alike.
  virtual std::uint16_t next_remote_rail() { return 0; }
  /// Null unless this rail can get and put.
  virtual btl::Path* remote_rail(std::uint16_t /*rail*/) { return nullptr; }

  /// The paths that it sends on, for the user to read.
  virtual std::string route() const = 0;

  /// Whether the link owes its peer nothing more.
  virtual bool drained() const { return true; }

  /// The peer is lost, and its requests are about to fail: no path may go on reading into their buffers.
  virtual void hang_up() {}

  /// Of the link as a whole; `ordered` says whether loose traffic keeps its order too.
  const btl::Traits& traits() const noexcept { return traits_; }

 protected:
  btl::Traits traits_;
};

}  // namespace weft::pml
