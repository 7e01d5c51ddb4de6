// The ranks' output on its way to mpiexec's own, in whole lines. A reader that stalls holds up the ranks that write,
// but never mpiexec.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <deque>
#include <string>

#include <poll.h>

#include "ready_set.hpp"

namespace weft::tool {

using Clock = std::chrono::steady_clock;

class Output {
 public:
  explicit Output(bool tagged) noexcept : tagged_(tagged) {}

  /// Returns the end to which `rank` writes what is meant for `target`, 1 or 2. It is a terminal if standard output is,
  /// so that the program buffers as it would on its own.
  Descriptor open_stream(std::size_t rank, int target);

  /// What to wait for before the next forward(), and until when at most.
  std::array<pollfd, 2> interests() const;
  Clock::time_point deadline() const noexcept { return next_release_; }

  /// Moves what can be moved without waiting.
  void forward();
  /// Whether every writer has closed its stream.
  bool ended() const noexcept { return open_streams_ == 0; }
  /// The errno of a write that failed, or 0. Later output is dropped.
  int failure() const noexcept { return failure_; }
  /// Passes on all that is left, giving up on a reader that takes nothing for `patience`.
  void finish(std::chrono::milliseconds patience);
  /// Queues lines of mpiexec's own for standard error, among those of the ranks.
  void add(std::string lines);
  /// Writes its last lines there, even after a failure.
  void say(std::string line, std::chrono::milliseconds patience);

  static constexpr std::chrono::milliseconds endless{-1};

 private:
  struct Stream {
    Descriptor source;
    int target;
    std::string tag;
    Clock::duration patience;  // how long an unfinished line, which may be a prompt, is held back
    std::string unfinished;
    Clock::time_point release = Clock::time_point::max();
  };

  struct Piece {
    int target;
    std::string text;
    std::size_t written = 0;
  };

  bool read_ready();
  void read(Stream& stream);
  void pass_on(Stream& stream, std::size_t length);
  void release_unfinished(Clock::time_point now);
  void write_queued(std::chrono::milliseconds patience);

  bool tagged_;
  ReadySet ready_;
  std::deque<Stream> streams_;
  std::size_t open_streams_ = 0;
  Clock::time_point next_release_ = Clock::time_point::max();
  const Stream* mid_line_ = nullptr;  // the stream whose unfinished line was the last thing queued

  std::deque<Piece> queue_;  // one for both targets, which may be the same file
  std::size_t queued_bytes_ = 0;
  int failure_ = 0;
};

}  // namespace weft::tool
