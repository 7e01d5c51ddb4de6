// Sharing memory with other ranks on this host, and waking them. Nothing here has a name in the file system, so a
// killed job leaves nothing behind.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <weft/framework/descriptor.hpp>

namespace weft::host {

/// Processes can use each other's addresses below only if this is equal: one kernel, and the same namespaces.
struct Neighbourhood {
  std::array<char, 36> boot{};
  std::uint32_t user = 0;
  std::uint64_t process_namespace = 0;
  std::uint64_t network_namespace = 0;

  bool operator==(const Neighbourhood&) const = default;
  /// Throws Error if /proc cannot be read.
  static Neighbourhood of_this_process();
};

/// Whether a process has ended, reaped or not, or does so within `patience`.
bool has_ended(std::int32_t process, std::chrono::milliseconds patience = {}) noexcept;

/// Owns a shared mapping.
class Mapping {
 public:
  Mapping() = default;
  Mapping(const Descriptor& file, std::size_t offset, std::size_t size);
  Mapping(Mapping&& other) noexcept : data_(std::exchange(other.data_, nullptr)), size_(other.size_) {}
  Mapping& operator=(Mapping other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Mapping();

  std::byte* data() const noexcept { return data_; }
  template <class T>
  T& as() const noexcept {
    return *reinterpret_cast<T*>(data_);
  }

 private:
  std::byte* data_ = nullptr;
  std::size_t size_ = 0;
};

/// A file of zeros that takes memory only where it is touched, and that neighbours can open while its maker keeps it.
class SharedFile {
 public:
  struct Address {
    std::int32_t process;
    std::int32_t descriptor;
    std::uint64_t inode;  ///< Guards against a process or descriptor number that has been used again.
  };

  /// `label` shows in /proc/PID/maps.
  SharedFile(const char* label, std::size_t size);
  explicit SharedFile(const Address& address);

  /// Of a file that this process made.
  Address address() const;
  /// `offset` is a multiple of `alignment`. The mapping outlives this object.
  Mapping map(std::size_t offset, std::size_t size) const { return {file_, offset, size}; }

  /// A multiple of every page size in use.
  static constexpr std::size_t alignment = std::size_t{64} << 10;

 private:
  Descriptor file_;
};

/// A descriptor that any neighbour can make readable.
class Doorbell {
 public:
  using Address = std::array<char, 6>;

  Doorbell();

  const Address& address() const noexcept { return address_; }
  int descriptor() const noexcept { return socket_.get(); }
  /// Rings another process's bell. Never blocks; one that is gone is ignored.
  void ring(const Address& other) const noexcept;
  /// Makes this one quiet again.
  void clear() const noexcept;

 private:
  Descriptor socket_;
  Address address_{};
};

}  // namespace weft::host
