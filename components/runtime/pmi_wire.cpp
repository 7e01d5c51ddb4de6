#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <climits>

#include <sys/socket.h>

#include <weft/framework/bytes.hpp>
#include <weft/framework/error.hpp>
#include <weft/runtime/pmi_wire.hpp>

namespace weft::runtime::pmi {
namespace {

/// Removes from `text`, and returns, what comes before the first `separator`.
std::string_view take_until(std::string_view& text, char separator) noexcept {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

bool skip(std::string_view& text, std::string_view prefix) noexcept {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

int flags_for(Patience patience) noexcept { return patience == Patience::wait ? 0 : MSG_DONTWAIT; }

}  // namespace

std::optional<int> to_number(std::string_view text) noexcept {
  int number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc{} && end == text.end() ? std::optional(number) : std::nullopt;
}

std::optional<std::string_view> Message::find(std::string_view key) const noexcept {
  for (std::string_view rest = line_; !rest.empty();) {
    std::string_view word = take_until(rest, ' ');
    if (skip(word, key) && skip(word, "=")) return word;
  }
  return std::nullopt;
}

std::string_view Message::text(std::string_view key) const {
  if (const auto value = find(key)) return *value;
  throw Error("the PMI message {:?} lacks '{}'", line_, key);
}

int Message::number(std::string_view key) const {
  if (const auto value = to_number(text(key))) return *value;
  throw Error("'{}' is not a number in the PMI message {:?}", key, line_);
}

std::optional<Message> Connection::receive(Patience patience) {
  std::size_t end = 0;
  while ((end = received_.find('\n')) == std::string::npos) {
    if (received_.size() > longest_line) throw Error("a PMI message is longer than {} bytes", longest_line);
    std::array<char, 4096> piece;
    iovec data{piece.data(), piece.size()};
    alignas(cmsghdr) std::array<std::byte, CMSG_SPACE(sizeof(ucred))> control;
    msghdr parts{.msg_iov = &data, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
    const ssize_t count = ::recvmsg(socket_.get(), &parts, flags_for(patience));
    if (count > 0) {
      const cmsghdr* extra = CMSG_FIRSTHDR(&parts);
      if (extra != nullptr && extra->cmsg_type == SCM_CREDENTIALS) writer_ = load<ucred>(&control[CMSG_LEN(0)]).pid;
      received_.append(piece.data(), static_cast<std::size_t>(count));
    } else if (count == 0 || errno != EINTR) {
      closed_ = count == 0 || errno != EAGAIN;
      return std::nullopt;
    }
  }
  Message message(received_.substr(0, end));
  received_.erase(0, end + 1);
  return message;
}

bool Connection::send(std::string_view lines, Patience patience) noexcept {
  while (!lines.empty()) {
    const ssize_t count = ::send(socket_.get(), lines.data(), lines.size(), MSG_NOSIGNAL | flags_for(patience));
    if (count >= 0) {
      lines.remove_prefix(static_cast<std::size_t>(count));
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

std::optional<ProcessMapping> ProcessMapping::parse(std::string_view text) {
  if (!skip(text, "(vector")) return std::nullopt;
  ProcessMapping mapping;
  while (skip(text, ",(")) {
    const long first = to_number(take_until(text, ',')).value_or(-1);
    const long hosts = to_number(take_until(text, ',')).value_or(0);
    const int each = to_number(take_until(text, ')')).value_or(0);
    if (first < 0 || hosts < 1 || each < 1 || first + hosts > INT_MAX || mapping.period_ > INT_MAX) return std::nullopt;
    mapping.blocks_.push_back({static_cast<int>(first), each, hosts * each});
    mapping.period_ += hosts * each;
  }
  if (text != ")" || mapping.blocks_.empty()) return std::nullopt;
  return mapping;
}

int ProcessMapping::host_of(int rank) const noexcept {
  long place = rank % period_;
  auto block = blocks_.begin();
  for (; place >= block->ranks; ++block) place -= block->ranks;
  return block->first_host + static_cast<int>(place / block->ranks_per_host);
}

}  // namespace weft::runtime::pmi
