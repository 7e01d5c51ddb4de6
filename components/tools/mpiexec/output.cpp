#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <optional>

#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>

#include <weft/framework/bytes.hpp>

#include "output.hpp"
#include "process.hpp"

namespace weft::tool {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t longest_whole_line = 1_MiB;
constexpr std::size_t most_queued = 1_MiB;

/// A terminal that changes nothing, and has the size of the real one. There may be none to be had.
std::optional<Channel> open_terminal() {
  Descriptor master(::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
  if (!master || ::unlockpt(master.get()) != 0) return std::nullopt;
  Descriptor slave(::open(::ptsname(master.get()), O_RDWR | O_NOCTTY | O_CLOEXEC));
  termios modes{};
  if (::tcgetattr(slave.get(), &modes) != 0) return std::nullopt;
  ::cfmakeraw(&modes);
  ::tcsetattr(slave.get(), TCSANOW, &modes);
  if (winsize size{}; ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0) ::ioctl(slave.get(), TIOCSWINSZ, &size);
  return Channel{std::move(master), std::move(slave)};
}

}  // namespace

Descriptor Output::open_stream(std::size_t rank, int target) {
  const bool watched = ::isatty(target) != 0;
  std::optional<Channel> channel = watched && target == STDOUT_FILENO ? open_terminal() : std::nullopt;
  if (!channel) channel = open_pipe();
  checked(::fcntl(channel->reader.get(), F_SETFL, O_NONBLOCK), "set up a rank's output");
  ready_.add(channel->reader.get(), streams_.size());
  streams_.push_back(
      {std::move(channel->reader), target, tagged_ ? fmt::format("[{}] ", rank) : "", watched ? 100ms : 5000ms});
  ++open_streams_;
  return std::move(channel->writer);
}

std::array<pollfd, 2> Output::interests() const {
  return {{{queued_bytes_ < most_queued ? ready_.descriptor() : -1, POLLIN},
           {queue_.empty() ? -1 : queue_.front().target, POLLOUT}}};
}

void Output::forward() {
  if (queued_bytes_ < most_queued) {
    read_ready();
    if (const auto now = Clock::now(); now >= next_release_) release_unfinished(now);
  } else {
    // The rest of each line is probably waiting in its pipe.
    for (Stream& stream : streams_) stream.release = Clock::time_point::max();
    next_release_ = Clock::time_point::max();
  }
  write_queued(0ms);
}

void Output::finish(std::chrono::milliseconds patience) {
  for (bool more = true; more;) {
    more = read_ready();
    if (!more) release_unfinished(Clock::time_point::max());
    write_queued(patience);
    if (!queue_.empty()) return;
  }
}

void Output::add(std::string lines) {
  if (std::exchange(mid_line_, nullptr) != nullptr) lines = fmt::format("\n{}", lines);
  queued_bytes_ += lines.size();
  queue_.push_back({STDERR_FILENO, std::move(lines)});
}

void Output::say(std::string line, std::chrono::milliseconds patience) {
  failure_ = 0;
  queued_bytes_ = 0;
  queue_.clear();
  add(std::move(line));
  write_queued(patience);
}

bool Output::read_ready() {
  return ready_.visit_ready([this](std::size_t index) { read(streams_[index]); });
}

void Output::read(Stream& stream) {
  std::array<char, 64_KiB> buffer;
  const ssize_t count = ::read(stream.source.get(), buffer.data(), buffer.size());
  if (count < 0 && errno == EAGAIN) return;
  if (count <= 0) {  // a terminal ends with EIO
    pass_on(stream, stream.unfinished.size());
    ready_.remove(stream.source.get());
    stream.source = {};
    --open_streams_;
    return;
  }
  const std::string_view text(buffer.data(), static_cast<std::size_t>(count));
  const std::size_t held = stream.unfinished.size();
  stream.unfinished += text;
  if (const std::size_t last = text.rfind('\n'); last != std::string_view::npos) pass_on(stream, held + last + 1);
  if (stream.unfinished.size() > longest_whole_line) pass_on(stream, stream.unfinished.size());
  if (!stream.unfinished.empty()) {
    stream.release = std::min(stream.release, Clock::now() + stream.patience);
    next_release_ = std::min(next_release_, stream.release);
  }
}

void Output::pass_on(Stream& stream, std::size_t length) {
  if (length == 0) return;
  std::string text;
  for (std::string_view rest(stream.unfinished.data(), length); !rest.empty();) {
    const std::string_view part = tagged_ ? rest.substr(0, std::min(rest.find('\n'), rest.size()) + 1) : rest;
    if (tagged_ && mid_line_ != &stream) {
      if (mid_line_ != nullptr) {
        queue_.push_back({mid_line_->target, "\n"});
        ++queued_bytes_;
      }
      text += stream.tag;
    }
    text += part;
    mid_line_ = part.ends_with('\n') ? nullptr : &stream;
    rest.remove_prefix(part.size());
  }
  queued_bytes_ += text.size();
  queue_.push_back({stream.target, std::move(text)});
  stream.unfinished.erase(0, length);
  stream.release = Clock::time_point::max();
}

void Output::release_unfinished(Clock::time_point now) {
  next_release_ = Clock::time_point::max();
  for (Stream& stream : streams_) {
    if (stream.release <= now) pass_on(stream, stream.unfinished.size());
    next_release_ = std::min(next_release_, stream.release);
  }
}

// The targets are shared with other processes, so they cannot be made non-blocking. A writable pipe has room for
// PIPE_BUF bytes.
void Output::write_queued(std::chrono::milliseconds patience) {
  while (!queue_.empty()) {
    Piece& piece = queue_.front();
    std::size_t length = piece.text.size() - piece.written;
    if (failure_ == 0) {
      pollfd room{piece.target, POLLOUT};
      if (::poll(&room, 1, static_cast<int>(patience.count())) <= 0) return;
      const ssize_t count = ::write(piece.target, &piece.text[piece.written], std::min<std::size_t>(length, PIPE_BUF));
      if (count < 0 && errno != EAGAIN) failure_ = errno;
      length = static_cast<std::size_t>(std::max<ssize_t>(count, 0));
    }
    piece.written += length;
    queued_bytes_ -= length;
    if (piece.written == piece.text.size()) queue_.pop_front();
  }
}

}  // namespace weft::tool
