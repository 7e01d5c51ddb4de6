#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <weft/framework/bytes.hpp>
#include <weft/request/request.hpp>

namespace weft::request {

/// The memory that a program attached for its buffered sends, or MPI_BUFFER_AUTOMATIC. The accounts are kept outside
/// it, so a message takes only its packed size.
class BufferedSpace {
 public:
  /// Room for one message, given back on destruction.
  class Block {
   public:
    Block(BufferedSpace& space, std::size_t size);
    ~Block();
    Block(const Block&) = delete;
    Block& operator=(const Block&) = delete;

    WritableBytes bytes() const noexcept { return bytes_; }

   private:
    BufferedSpace& space_;
    std::unique_ptr<std::byte[]> automatic_;
    WritableBytes bytes_;
    std::uint64_t number_;
  };

  /// No memory stands for MPI_BUFFER_AUTOMATIC.
  using Memory = std::optional<WritableBytes>;

  explicit BufferedSpace(Memory memory) : memory_(memory) {}

  // A null `owner` is the process.

  /// Throws if `owner` has space already.
  static void attach(const Context* owner, Memory memory);
  /// Waits until the messages in it have gone, and gives back what was attached. Throws if nothing was.
  static Memory detach(const Context* owner);
  /// Null if `owner` has none of its own.
  static BufferedSpace* of(const Context* owner) noexcept;
  /// What a buffered send on `context` uses: its own space, else the process's. Throws if there is neither.
  static BufferedSpace& for_send(const Context& context);

  /// Throws unless a message of this size fits.
  void require_room(std::size_t size);
  /// An active request that completes when every message now in this space has gone.
  Request& flush(Context* context);

 private:
  std::size_t find_room(std::size_t size);
  void complete_flushes() noexcept;

  Memory memory_;
  std::map<std::size_t, std::size_t> ends_by_offset_;
  std::size_t next_offset_ = 0;
  std::uint64_t blocks_made_ = 0;
  std::size_t blocks_held_ = 0;

  struct Flush {
    Request* request;
    std::uint64_t last_block;
    std::size_t blocks_left;
  };
  std::vector<Flush> flushes_;
};

}  // namespace weft::request
