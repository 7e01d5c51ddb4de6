// Memory for MPI_Alloc_mem that other ranks on this host can map. Used under the engine lock.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include <weft/framework/bytes.hpp>
#include <weft/host/host.hpp>

namespace weft::host {

/// Where some bytes of the heap lie. An arena lasts as long as its process, so a peer may keep it mapped.
struct HeapPlace {
  SharedFile::Address arena;
  std::uint64_t arena_size;
  std::uint64_t offset;
};

/// Smaller blocks would only be sent by copying anyway.
inline constexpr std::size_t least_shared_size = 16_KiB;

/// Page-aligned memory, or null if the block is small or no shared memory can be had.
void* allocate_shared(std::size_t size) noexcept;
/// Returns false, and does nothing, unless `block` came from allocate_shared().
bool free_shared(void* block);
std::optional<HeapPlace> locate_shared(Bytes bytes) noexcept;
/// Where this process can reach `size` bytes of a neighbour's heap from now on. Null if the arena cannot be mapped, as
/// under a limit on address space, or does not hold them.
std::byte* map_shared(const HeapPlace& place, std::size_t size);

}  // namespace weft::host
