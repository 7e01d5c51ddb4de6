// PMI-1 on the wire, for ranks and for mpiexec: lines of KEY=VALUE words over a stream socket.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/framework/descriptor.hpp>

namespace weft::runtime::pmi {

/// Weft's mpiexec adds this key to its answer to `init`. It also says that the job has one host, and that requests
/// may be sent without waiting for answers.
inline constexpr std::string_view crowded_key = "weft_crowded";

/// Weft's additions: a rank invites questions, mpiexec asks what it is waiting for, and it answers. None is
/// acknowledged.
inline constexpr std::string_view invitation = "weft_invite";
inline constexpr std::string_view question = "weft_ask";
inline constexpr std::string_view testimony = "weft_testify";

/// The whole of `text` as a decimal number.
std::optional<int> to_number(std::string_view text) noexcept;

class Message {
 public:
  explicit Message(std::string line) noexcept : line_(std::move(line)) {}

  const std::string& line() const noexcept { return line_; }
  std::optional<std::string_view> find(std::string_view key) const noexcept;
  /// These two throw Error if the message has no such field.
  std::string_view text(std::string_view key) const;
  int number(std::string_view key) const;

  std::string_view command() const noexcept { return find("cmd").value_or(""); }
  bool succeeded() const noexcept { return find("rc").value_or("0") == "0"; }

 private:
  std::string line_;
};

enum class Patience : bool { none, wait };

class Connection {
 public:
  static constexpr std::size_t longest_line = 65536;

  explicit Connection(Descriptor socket) noexcept : socket_(std::move(socket)) {}

  int descriptor() const noexcept { return socket_.get(); }
  /// Whether receive() has reached the end of the stream.
  bool closed() const noexcept { return closed_; }
  /// The process that wrote what was received last, as the kernel vouches. 0 unless the socket has SO_PASSCRED.
  pid_t writer() const noexcept { return writer_; }

  /// The next message, or nothing if it has not come or never will. Throws Error if a line is too long.
  std::optional<Message> receive(Patience patience);
  /// Sends whole lines. Returns false if the other end has gone, or if they do not fit and there is no patience.
  bool send(std::string_view lines, Patience patience) noexcept;

 private:
  Descriptor socket_;
  std::string received_;
  bool closed_ = false;
  pid_t writer_ = 0;
};

/// Which host each rank is on, as the value of PMI_process_mapping tells it.
class ProcessMapping {
 public:
  /// Reads "(vector,(FIRST_HOST,HOSTS,RANKS_PER_HOST),...)". Returns nothing for any other text.
  static std::optional<ProcessMapping> parse(std::string_view text);

  int host_of(int rank) const noexcept;

 private:
  struct Block {
    int first_host;
    int ranks_per_host;
    long ranks;
  };

  std::vector<Block> blocks_;
  long period_ = 0;  // the blocks repeat until every rank has a place
};

}  // namespace weft::runtime::pmi
