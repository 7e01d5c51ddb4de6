#include <algorithm>
#include <utility>

#include <sys/socket.h>
#include <sys/syscall.h>

#include <weft/core/copy.hpp>

#include "socket.hpp"
#include "stream.hpp"

namespace weft::tcp {
namespace {

// The C library's wrappers are cancellation points, which cost two locked instructions once a process has threads.

ssize_t send_pieces(int socket, std::span<iovec> pieces) {
  if (pieces.size() == 1)
    return syscall(SYS_sendto, socket, pieces[0].iov_base, pieces[0].iov_len, MSG_NOSIGNAL, 0L, 0);
  const msghdr message{.msg_iov = pieces.data(), .msg_iovlen = pieces.size()};
  return syscall(SYS_sendmsg, socket, &message, MSG_NOSIGNAL);
}

ssize_t receive(int socket, std::byte* into, std::size_t size) {
  return syscall(SYS_recvfrom, socket, into, size, 0, 0L, 0L);
}

ssize_t receive_pieces(int socket, std::span<iovec> pieces) {
  msghdr message{.msg_iov = pieces.data(), .msg_iovlen = pieces.size()};
  return syscall(SYS_recvmsg, socket, &message, 0);
}

Inbox::Status status_of_empty_read(ssize_t result) {
  if (result == 0) return Inbox::Status::closed;
  return would_block() ? Inbox::Status::nothing : Inbox::Status::error;
}

}  // namespace

void Outbox::lend(Bytes payload) {
  loans_.push_back({used_, payload});
  lent_ += payload.size();
}

bool Outbox::has_loans(std::size_t largest) const noexcept {
  return std::ranges::any_of(loans_, [largest](const Loan& loan) { return loan.is_awaited(largest); });
}

void Outbox::copy_loans(std::size_t largest) {
  for (Loan& loan : loans_) {
    if (!loan.is_awaited(largest)) continue;
    loan.copy = buffers_.take(loan.rest.size());
    copy_bytes(loan.copy.bytes().data(), loan.rest.data(), loan.rest.size());
    loan.rest = loan.copy.bytes();
    end(loan, true);
    loan.completion = nullptr;
  }
}

bool Outbox::write(int socket) {
  while (size() > 0) {
    constexpr std::size_t max_loans = 32;
    std::array<iovec, 2 * max_loans + 1> pieces;
    std::size_t count = 0;
    std::size_t offered = 0;
    const auto add = [&](Bytes bytes) {
      if (!bytes.empty()) pieces[count++] = {const_cast<std::byte*>(bytes.data()), bytes.size()};
      offered += bytes.size();
    };
    std::size_t position = written_;
    for (const Loan& loan : std::span(loans_).first(std::min(loans_.size(), max_loans))) {
      add(block_.bytes().subspan(position, loan.position - position));
      add(loan.rest);
      position = loan.position;
    }
    if (loans_.size() <= max_loans) add(block_.bytes().subspan(position, used_ - position));

    const ssize_t taken = send_pieces(socket, {pieces.data(), count});
    if (taken < 0) return would_block();
    advance(taken);
    if (std::cmp_less(taken, offered)) return true;
  }
  abandon();
  return true;
}

void Outbox::advance(std::size_t count) {
  const auto take = [&count](std::size_t available) {
    const std::size_t taken = std::min(count, available);
    count -= taken;
    return taken;
  };
  auto loan = loans_.begin();
  for (; loan != loans_.end(); ++loan) {
    written_ += take(loan->position - written_);
    const std::size_t repaid = take(loan->rest.size());
    loan->rest = loan->rest.subspan(repaid);
    lent_ -= repaid;
    if (written_ < loan->position || !loan->rest.empty()) break;
    end(*loan, true);
  }
  loans_.erase(loans_.begin(), loan);
  written_ += count;
}

void Outbox::end(const Loan& loan, bool succeeded) {
  if (loan.completion != nullptr) ended_.push_back({loan.completion, succeeded});
}

void Outbox::abandon() {
  for (const Loan& loan : loans_) end(loan, false);
  loans_.clear();
  written_ = used_ = lent_ = 0;
  block_ = {};
}

Inbox::Status Inbox::read(int socket, btl::Receiver& receiver) {
  return payload_.empty() ? read_frames(socket, receiver) : read_payload(socket, receiver);
}

Inbox::Status Inbox::read_frames(int socket, btl::Receiver& receiver) {
  const WritableBytes staging = buffers_.staging();
  const std::size_t wanted = glances_left_ > 0 ? glance : staging.size() - head_size_;
  const ssize_t count = receive(socket, &staging[head_size_], wanted);
  if (count <= 0) return status_of_empty_read(count);
  const std::size_t kept = std::exchange(head_size_, 0);
  copy_bytes(staging.data(), head_.data(), kept);
  return parse({staging.data(), kept + count}, std::cmp_equal(count, wanted), receiver);
}

Inbox::Status Inbox::read_payload(int socket, btl::Receiver& receiver) {
  const WritableBytes staging = buffers_.staging();
  const std::size_t missing = payload_.size() - filled_;
  const std::size_t beyond = glances_left_ > 0 ? glance : staging.size();
  std::array pieces{iovec{&payload_[filled_], missing}, iovec{staging.data(), beyond}};
  const ssize_t count = receive_pieces(socket, pieces);
  if (count <= 0) return status_of_empty_read(count);
  if (std::cmp_less(count, missing)) {
    filled_ += count;
    return Status::some;
  }

  const std::uint32_t epoch = epoch_;
  const auto spill = std::move(spill_);
  const Bytes header = Bytes(head_).first(std::exchange(head_size_, 0)).subspan(sizeof(Prefix));
  receiver.arrived(peer_, header, std::exchange(payload_, {}));
  if (epoch != epoch_) return Status::some;
  return parse({staging.data(), count - missing}, count - missing == beyond, receiver);
}

Inbox::Status Inbox::parse(Bytes bytes, bool filled, btl::Receiver& receiver) {
  const Status status = filled ? Status::more : Status::some;
  const std::uint32_t epoch = epoch_;
  while (bytes.size() >= sizeof(Prefix)) {
    const auto prefix = load<Prefix>(bytes.data());
    if (!prefix.sound()) return Status::damaged;
    if (bytes.size() < prefix.head_size()) break;
    glances_left_ = prefix.payload_size() >= bulk_size ? bulk_memory : std::max(glances_left_ - 1, 0);
    if (bytes.size() < prefix.head_size() + prefix.payload_size()) {
      await_payload(prefix, bytes, receiver);
      return epoch == epoch_ ? status : Status::some;
    }
    receiver.arrived(peer_, bytes.subspan(sizeof prefix, prefix.header_size()),
                     bytes.subspan(prefix.head_size(), prefix.payload_size()));
    if (epoch != epoch_) return Status::some;
    bytes = bytes.subspan(prefix.head_size() + prefix.payload_size());
  }
  keep_head(bytes);
  return status;
}

void Inbox::await_payload(Prefix prefix, Bytes start, btl::Receiver& receiver) {
  const std::uint32_t epoch = epoch_;
  const std::size_t size = prefix.payload_size();
  std::byte* place = receiver.destination(peer_, start.subspan(sizeof prefix, prefix.header_size()), size);
  if (epoch != epoch_) return;
  if (place == nullptr) place = (spill_ = buffers_.take(size)).bytes().data();
  keep_head(start.first(prefix.head_size()));
  payload_ = {place, size};
  filled_ = start.size() - prefix.head_size();
  copy_bytes(place, start.data() + prefix.head_size(), filled_);
}

void Inbox::keep_head(Bytes head) noexcept {
  copy_bytes(head_.data(), head.data(), head.size());
  head_size_ = head.size();
}

void Inbox::abandon() noexcept {
  ++epoch_;
  head_size_ = 0;
  payload_ = {};
  spill_ = {};
}

}  // namespace weft::tcp
