// What the fuzz targets share.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

#include <sys/socket.h>

#include <weft/framework/bytes.hpp>
#include <weft/framework/descriptor.hpp>

namespace weft::fuzz {

inline void require(bool holds, const char* promise) {
  if (holds) return;
  std::fprintf(stderr, "broken: %s\n", promise);
  std::abort();
}

/// The fuzzer's bytes, read as a series of choices. Past their end they are zeros.
class Input {
 public:
  Input(const std::uint8_t* data, std::size_t size) : rest_(reinterpret_cast<const std::byte*>(data), size) {}

  bool empty() const noexcept { return rest_.empty(); }

  std::vector<std::byte> bytes(std::size_t size) {
    std::vector<std::byte> taken(size);
    const std::size_t available = std::min(size, rest_.size());
    std::copy_n(rest_.begin(), available, taken.begin());
    rest_ = rest_.subspan(available);
    return taken;
  }
  std::size_t below(std::size_t bound) {
    return bound <= 256 ? take<std::uint8_t>() % bound : take<std::uint16_t>() % bound;
  }
  template <class T>
  T take() {
    return load<T>(bytes(sizeof(T)).data());
  }
  std::string remaining_text() {
    const std::vector<std::byte> text = bytes(rest_.size());
    return {reinterpret_cast<const char*>(text.data()), text.size()};
  }

 private:
  Bytes rest_;
};

/// Two connected sockets that never block.
inline std::array<Descriptor, 2> socket_pair() {
  std::array<int, 2> ends{};
  require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0, "there are sockets to be had");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

}  // namespace weft::fuzz
