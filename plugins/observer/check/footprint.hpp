// The memory that a buffer really covers, and what is in it.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include <valgrind/memcheck.h>

#include <weft/datatype/convertor.hpp>
#include <weft/datatype/description.hpp>

namespace weft::observer::check {

/// A buffer's runs of bytes, in packed order.
using Footprint = std::vector<WritableBytes>;

/// A buffer in more runs than this is given an empty footprint.
inline constexpr std::size_t most_runs = std::size_t{1} << 20;

inline Footprint footprint_of(const datatype::Buffer& buffer) {
  if (buffer.size() == 0) return {};
  if (buffer.contiguous()) return {{buffer.data(), buffer.size()}};
  const auto& [origin, layout] = map_of(*buffer.type).placement;
  if (buffer.count * layout->run_count() > most_runs) return {};
  datatype::Runs runs;
  for (std::size_t i = 0; i < buffer.count; ++i) {
    layout->list_runs(origin + static_cast<std::ptrdiff_t>(i) * buffer.type->extent(), runs);
  }
  Footprint footprint;
  footprint.reserve(runs.size());
  for (const datatype::Run& run : runs) footprint.emplace_back(datatype::displace(buffer.base, run.offset), run.size);
  return footprint;
}

/// Changes, but for a chance of 2^-64, whenever the packed bytes do.
inline std::size_t digest_of(const datatype::Buffer& buffer) noexcept {
  std::array<char, 16_KiB> piece;
  std::size_t digest = 0;
  for (std::size_t offset = 0; offset < buffer.size(); offset += piece.size()) {
    const std::size_t size = std::min(piece.size(), buffer.size() - offset);
    datatype::pack(buffer, offset, std::as_writable_bytes(std::span(piece).first(size)));
    digest = 31 * digest + std::hash<std::string_view>{}({piece.data(), size});
  }
  VALGRIND_MAKE_MEM_DEFINED(&digest, sizeof digest);  // uninitialised bytes are reported once, by is_initialised()
  return digest;
}

// What follows is for Valgrind's Memcheck, which prints a stack of its own for each test that fails.

inline bool under_valgrind() noexcept { return RUNNING_ON_VALGRIND != 0; }

inline bool is_initialised(const Footprint& footprint) noexcept {
  return std::ranges::all_of(footprint,
                             [](Bytes run) { return VALGRIND_CHECK_MEM_IS_DEFINED(run.data(), run.size()) == 0; });
}

inline bool is_addressable(const Footprint& footprint) noexcept {
  return std::ranges::all_of(footprint,
                             [](Bytes run) { return VALGRIND_CHECK_MEM_IS_ADDRESSABLE(run.data(), run.size()) == 0; });
}

inline void forbid(const Footprint& footprint) noexcept {
  for (const Bytes run : footprint) VALGRIND_MAKE_MEM_NOACCESS(run.data(), run.size());
}

/// Also makes it count as initialised: Memcheck does not see what another process or a network card writes.
inline void allow(const Footprint& footprint) noexcept {
  for (const Bytes run : footprint) VALGRIND_MAKE_MEM_DEFINED(run.data(), run.size());
}

}  // namespace weft::observer::check
