// Fragments as frames on a byte stream. A frame is a Prefix, the header and the payload.
//
// A connection owns a buffer only while it has bytes on their way, so that idle peers cost next to nothing.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include <weft/btl/transport.hpp>
#include <weft/core/block_cache.hpp>

namespace weft::tcp {

inline constexpr std::size_t max_payload = 1_MiB;

class Prefix {
 public:
  Prefix() = default;
  Prefix(std::size_t header_size, std::size_t payload_size) noexcept
      : sizes_(static_cast<std::uint32_t>(payload_size << 8 | header_size)), check_(check_of(sizes_)) {}

  std::size_t header_size() const noexcept { return sizes_ & 0xff; }
  std::size_t payload_size() const noexcept { return sizes_ >> 8; }
  /// The size of the prefix and the header.
  std::size_t head_size() const noexcept { return sizeof(Prefix) + header_size(); }
  bool sound() const noexcept {
    return check_ == check_of(sizes_) && header_size() - 1 < btl::max_header_size && payload_size() <= max_payload;
  }

 private:
  /// One to one, so damage within either word always shows.
  static std::uint32_t check_of(std::uint32_t sizes) noexcept {
    const std::uint32_t mixed = (sizes ^ 0x5745'4654U) * 0x9e37'79b1U;
    return mixed ^ mixed >> 16;
  }

  std::uint32_t sizes_ = 0;
  std::uint32_t check_ = 0;
};

/// The memory that the connections of one transport share.
class Buffers {
 public:
  static constexpr std::size_t block_size = 128_KiB;

  BlockCache::Block take(std::size_t size = block_size) { return {cache_, size}; }
  /// Where every read lands. Its contents last until the next one.
  WritableBytes staging() const noexcept { return staging_.bytes(); }

 private:
  BlockCache cache_;
  BlockCache::Block staging_ = take();
};

struct Ended {
  btl::Completion* completion;
  bool succeeded;
};

/// What is still to be written: copied bytes, with the payloads that were lent standing among them.
class Outbox {
 public:
  static constexpr std::size_t max_copied_payload = 64_KiB;

  /// Lent payloads that are finished with go on the end of `ended`.
  Outbox(Buffers& buffers, std::vector<Ended>& ended) noexcept : buffers_(buffers), ended_(ended) {}

  std::size_t size() const noexcept { return used_ - written_ + lent_; }
  bool fits(std::size_t copied) const noexcept { return used_ + sizeof(Prefix) + copied <= Buffers::block_size; }

  /// Starts a frame, of which `copied` more bytes are to be written at the returned address.
  std::byte* begin(Prefix prefix, std::size_t copied) {
    if (block_.bytes().empty()) block_ = buffers_.take();
    std::byte* const start = block_.bytes().data() + used_;
    store(start, prefix);
    begun_ = sizeof prefix + copied;
    return start + sizeof prefix;
  }
  void commit() noexcept { used_ += begun_; }
  /// Ends the committed frame with a payload that stays where it is.
  void lend(Bytes payload);
  /// Has the last payload that was lent, which is still unwritten, signal `completion`.
  void signal_last(btl::Completion& completion) noexcept { loans_.back().completion = &completion; }

  /// Whether copy_loans() has anything to do.
  bool has_loans(std::size_t largest) const noexcept;
  /// Copies what is unwritten of the lent payloads of up to `largest` bytes, and gives them back.
  void copy_loans(std::size_t largest);

  /// Writes as much as the socket takes. False on an error, which is left in errno.
  bool write(int socket);
  void abandon();

 private:
  struct Loan {
    std::size_t position;  // in the block
    Bytes rest;
    btl::Completion* completion = nullptr;
    BlockCache::Block copy{};

    bool is_awaited(std::size_t largest) const noexcept { return completion != nullptr && rest.size() <= largest; }
  };

  void advance(std::size_t count);
  void end(const Loan& loan, bool succeeded);

  Buffers& buffers_;
  std::vector<Ended>& ended_;
  BlockCache::Block block_;
  std::size_t written_ = 0;
  std::size_t used_ = 0;
  std::size_t begun_ = 0;
  std::vector<Loan> loans_;
  std::size_t lent_ = 0;
};

/// Turns what a socket gives into arrivals.
class Inbox {
 public:
  enum class Status : std::uint8_t {
    nothing,
    some,
    more,  ///< The read was filled, so another is likely to bring more.
    closed,
    error,  ///< It is in errno.
    damaged,
  };

  Inbox(Buffers& buffers, btl::Peer peer) noexcept : buffers_(buffers), peer_(peer) {}

  /// Makes one system call. The receiver may abandon() meanwhile.
  Status read(int socket, btl::Receiver& receiver);
  void abandon() noexcept;

 private:
  /// After a bulk payload another is likely, so only enough is read to find out where that one belongs. For a smaller
  /// one, the second system call would cost more than the copy that it saves.
  static constexpr std::size_t bulk_size = 96_KiB;
  static constexpr std::size_t glance = 512;
  /// For how many frames that holds, since a short last piece or an answer may come in between.
  static constexpr std::uint8_t bulk_memory = 3;

  Status read_frames(int socket, btl::Receiver& receiver);
  Status read_payload(int socket, btl::Receiver& receiver);
  Status parse(Bytes bytes, bool filled, btl::Receiver& receiver);
  void await_payload(Prefix prefix, Bytes start, btl::Receiver& receiver);
  void keep_head(Bytes head) noexcept;

  Buffers& buffers_;
  btl::Peer peer_;
  std::uint32_t epoch_ = 0;  // counts abandon()
  std::uint8_t glances_left_ = 0;
  // The frame that has arrived in part.
  std::size_t head_size_ = 0;
  WritableBytes payload_;
  std::size_t filled_ = 0;
  BlockCache::Block spill_;  // holds the payload if the receiver has no place for it
  std::array<std::byte, sizeof(Prefix) + btl::max_header_size> head_;
};

}  // namespace weft::tcp
