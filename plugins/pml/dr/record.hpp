#pragma once

#include <cstddef>
#include <cstdint>

#include <weft/btl/transport.hpp>
#include <weft/core/block_cache.hpp>
#include <weft/core/list.hpp>
#include <weft/core/pool.hpp>

#include "frame.hpp"
#include "rail.hpp"

namespace weft::pml::dr {

class Channel;
/// Tags the list of records whose eager payload is still read from the user's buffer.
struct Loan;

/// A fragment, kept until the peer has it.
struct Record final : Listed<>, Listed<Loan>, btl::Completion {
  explicit Record(Channel& owner) noexcept : channel(owner) {}
  void completed(bool succeeded) override;

  Channel& channel;
  BlockCache::Block storage;  ///< The header, and the payload if it was written there.
  BlockCache::Block copy;     ///< Of an eager payload. Apart, since a header would double a round size's block.
  Bytes header;
  Bytes payload;
  btl::Completion* user = nullptr;
  Sequence sequence = 0;
  std::uint32_t payload_checksum = 0;
  std::uint8_t flags = 0;

  Rail* rail = nullptr;  ///< Where it was last sent, or is being sent; null while it waits for one.
  Sequence serial = 0;
  std::size_t sent = 0;    ///< Of a payload that goes in parts.
  Rail* holder = nullptr;  ///< The rail whose transport has yet to complete a send in place. There is only one.
  bool queued = false;
  bool on_loan = false;
  bool resent = false;
  bool acknowledged = false;
  bool in_window = true;
};

/// The memory of all of a rank's channels.
struct Stores {
  BlockCache blocks;
  Pool<Record> records;
};

}  // namespace weft::pml::dr
