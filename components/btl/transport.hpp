// What a transport plugin (BTL) implements, and what it is given.
//
// Threads: every call, in either direction, is made under the engine lock, though not always by the same thread.
// Blocking: no call waits for a peer. Errors: a transport may throw Error while it opens; later, trouble with one peer
// goes to Receiver::failed, and an exception ends the job.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <weft/framework/bytes.hpp>
#include <weft/progress/source.hpp>

namespace weft::btl {

/// A rank in MPI_COMM_WORLD.
using Peer = std::int32_t;

/// A fragment is a header of 1 to this many bytes and a payload, which may be empty. Both arrive as they were sent.
inline constexpr std::size_t max_header_size = 192;
inline constexpr std::size_t never = std::numeric_limits<std::size_t>::max();

enum class [[nodiscard]] Outcome : std::uint8_t{
    done,    ///< The bytes are the caller's again; no completion follows.
    posted,  ///< The transport holds the bytes until it signals the completion, exactly once.
    retry,   ///< Nothing was sent or kept. Poll, then call again.
    failed,  ///< Nothing was sent or kept, and the path is down. Receiver::failed gives the reason.
};

constexpr bool is_accepted(Outcome outcome) noexcept { return outcome == Outcome::done || outcome == Outcome::posted; }

/// Tells the caller that a posted operation has let go of its bytes. Signalled only from poll() or flush().
class Completion {
 public:
  /// `succeeded` is false if the path went down first.
  virtual void completed(bool succeeded) = 0;

 protected:
  ~Completion() = default;
};

/// Transport memory for one fragment, valid if the outcome is `done`. Neither pointer need be aligned.
struct Room {
  Outcome outcome;
  std::byte* header = nullptr;
  WritableBytes payload;
};

/// What a peer needs to reach exposed memory. Only the transport that made it can read it.
struct Key {
  std::array<std::byte, 120> bytes;
};

/// Memory that a peer may get from or put to, for as long as this object lives.
class Exposure {
 public:
  virtual ~Exposure() = default;

  Key key{};
  /// The peer's get and put are plain copies through a mapping, and so beat any stream of fragments.
  bool mapped = false;
};

enum class RemoteAccess : std::uint8_t {
  none,
  fallback,   ///< Slower than fragments, but works while the peer computes. Never answers `posted`.
  preferred,  ///< Faster than fragments for large messages.
};

/// What a path can do. Fixed for its lifetime.
struct Traits {
  std::size_t eager_limit = 64_KiB;   ///< The largest message worth sending before its receive is posted.
  std::size_t max_payload = 64_KiB;   ///< The largest payload that send() takes.
  std::size_t in_place_from = never;  ///< The payload size from which send() beats reserve() and a copy.
  std::uint32_t megabits = 1000;      ///< Nominal bandwidth per second.
  bool ordered = true;                ///< Fragments arrive in the order in which they were accepted.
  bool shared_memory = false;         ///< The peer is on this host, and collectives may share memory with it.
  RemoteAccess remote_access = RemoteAccess::none;
};

/// One rail to one peer. It connects on first use, and answers `retry` or holds the fragments meanwhile.
/// Every accepted fragment arrives exactly once, unless the path fails.
class Path {
 public:
  explicit Path(const Traits& declared) noexcept : traits(declared) {}
  virtual ~Path() = default;

  /// For messages, such as "tcp:eth0".
  virtual std::string name() const = 0;

  /// The copy start: offers room for the caller to write a fragment into. The payload's room may be smaller than was
  /// asked for, but is empty only if that was. Room that is not committed lapses at the next call to this transport.
  virtual Room reserve(std::size_t header_size, std::size_t payload_size) = 0;
  /// Sends the room just reserved, all of it.
  virtual void commit() = 0;

  /// The user-buffer start: copies the header, and reads the payload where it lies. Needed only with `in_place_from`.
  virtual Outcome send(Bytes /*header*/, Bytes /*payload*/, Completion& /*sent*/) { return Outcome::failed; }

  // Needed only with `remote_access`. A failure of these does not by itself mean that the path is down: the caller
  // falls back on fragments.

  /// Null if this memory cannot be exposed.
  virtual std::unique_ptr<Exposure> expose(WritableBytes /*memory*/) { return nullptr; }
  /// Reads from `offset` within memory that the peer exposed on its end of this path.
  virtual Outcome get(WritableBytes /*into*/, const Key& /*key*/, std::size_t /*offset*/, Completion& /*read*/) {
    return Outcome::failed;
  }
  /// Writes likewise. Once it is complete, the bytes are in the peer's memory.
  virtual Outcome put(Bytes /*from*/, const Key& /*key*/, std::size_t /*offset*/, Completion& /*written*/) {
    return Outcome::failed;
  }

  /// Drops the connection and whatever is in flight, failing posted operations. The next fragment dials again.
  virtual void reset() {}

  const Traits traits;
};

/// Takes what a transport receives. Called only from poll(); it may send, but never polls.
class Receiver {
 public:
  /// A whole fragment. The bytes are valid only during the call.
  virtual void arrived(Peer from, Bytes header, Bytes payload) = 0;
  /// Asks where a payload belongs before it is read; null means nowhere yet. A transport that then reads it straight
  /// there passes that same memory to arrived(). It stays valid until then, or until the path fails or is reset.
  /// On an ordered path, ask at most once for a fragment, and only when all before it have arrived.
  virtual std::byte* destination(Peer from, Bytes header, std::size_t payload_size) = 0;
  /// The path is down, in both directions, until it is reset or the peer dials again. Fragments may have been lost.
  virtual void failed(Peer peer, Path& path, std::string_view reason) = 0;

 protected:
  ~Receiver() = default;
};

/// What a transport may ask about the job. Outlives the transport.
class Job {
 public:
  using Secret = std::array<std::byte, 16>;

  virtual Peer rank() const = 0;
  virtual Peer size() const = 0;
  /// Whether every rank is known to be on this host.
  virtual bool single_host() const = 0;
  /// Whether the user asked for this transport by name.
  virtual bool named() const = 0;

  // The rest can be asked only from Transport::start() on.

  virtual bool same_host(Peer peer) = 0;
  /// What `peer` published as this transport's address; empty if it does not run this transport.
  virtual std::vector<std::byte> address_of(Peer peer) = 0;
  /// Random, and known only to the ranks of this job.
  virtual const Secret& secret() = 0;

 protected:
  ~Job() = default;
};

/// Moves fragments between peers. Knows nothing of tags, communicators or datatypes.
/// As a progress::Source it hands over arrivals and completions when polled, and gives a descriptor to sleep on.
class Transport : public progress::Source {
 public:
  /// What peers need to reach this process. Not empty.
  virtual std::vector<std::byte> address() const = 0;
  /// Every rank has published its address. Called once, before anything below and before the first poll.
  virtual void start(Receiver& receiver) = 0;
  /// The rails to `peer`, none if it cannot be reached. The transport owns them, and gives the same ones every time.
  /// Both ends list them in the same order. Fragments can arrive from a peer that was never asked about.
  virtual std::vector<Path*> paths_to(Peer peer) = 0;
  /// Whether every accepted fragment will reach its peer with no further call. Before a transport is destroyed, every
  /// rank waits for this and then for the others, polling meanwhile; from then on `failed` is ignored.
  virtual bool drained() const { return true; }
};

}  // namespace weft::btl
