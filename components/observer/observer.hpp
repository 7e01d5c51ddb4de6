// What an observer plugin implements. Everything is called under the engine lock, on any thread.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include <weft/framework/plugin.hpp>
#include <weft/request/request.hpp>

namespace weft::observer {

/// PERUSE's events, under its names. Those that start with msg_ or search_posted_ are about a message that has come.
enum class Event : std::uint8_t {
  req_activate,
  req_match_unex,
  req_insert_in_posted_q,
  req_remove_from_posted_q,
  req_xfer_begin,
  req_xfer_continue,
  req_xfer_end,
  req_complete,
  req_notify,  ///< A wait or test has returned the request; or, if it is still active, it is being freed.
  msg_arrived,
  msg_insert_in_unex_q,
  msg_remove_from_unex_q,
  msg_match_posted_req,
  search_posted_q_begin,
  search_posted_q_end,
  search_unex_q_begin,
  search_unex_q_end,
};

enum class Protocol : std::uint8_t { undecided, eager, rendezvous, mapped };

std::string_view name_of(Event event) noexcept;
std::string_view name_of(Protocol protocol) noexcept;

/// One start of a send or receive, or one message that has come. A receive takes on the facts of its message.
struct Transfer {
  enum class Role : std::uint8_t { send, receive, message };

  Role role;
  Protocol protocol = Protocol::undecided;
  int peer;  ///< A world rank, or any_source.
  matching::Envelope envelope;
  std::size_t bytes;
  /// Counts this rank's starts from 0. A message has none.
  std::uint64_t id = 0;
  /// Counts from 1 the messages that go from one rank to another, and is the same at both ends. 0 until it is known.
  std::uint64_t number = 0;
  /// Null for a message, and for a send that has outlived its request.
  const request::Request* request = nullptr;
};

class Observer {
 public:
  virtual ~Observer() = default;

  /// May come in the middle of a poll, so it starts nothing and waits for nothing.
  virtual void on(Event event, const Transfer& transfer) noexcept = 0;

  /// Every rank is in MPI_Finalize, and no more events come. Returns this rank's part of the job's report.
  virtual std::string finish() = 0;
  /// On rank 0, each rank's part in turn, and then the end.
  virtual void gather(int rank, std::string_view part) = 0;
  virtual void report() = 0;
};

struct Place {
  int rank;
  int ranks;
};

using Offer = weft::Offer<Observer>;

/// An observer sees the library's own objects, so it is built for one version of Weft. Each sets `only_when_named`.
struct PluginKind {
  static constexpr KindInfo info{
      .name = "observer",
      .help = "Observers of the message layer to run. None runs unless it is named.",
      .must_match = true,
  };
  using Factory = Offer(const Settings&, Place);
};

using Plugin = weft::Plugin<PluginKind>;

}  // namespace weft::observer
