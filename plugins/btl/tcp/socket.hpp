// Non-blocking sockets, and the epoll set that watches them.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include <weft/framework/descriptor.hpp>

#include "network.hpp"

namespace weft::tcp {

class Socket;

class Watcher {
 public:
  /// May be called for a socket that has nothing to offer after all. Returns how many things happened.
  virtual std::size_t ready(int socket, std::uint32_t events) = 0;

 protected:
  ~Watcher() = default;
};

class Poller {
 public:
  Poller();

  /// Tells the watchers of the sockets that are ready. They may open and close any socket meanwhile.
  std::size_t dispatch();
  std::size_t watched() const noexcept { return watched_; }
  int descriptor() const noexcept { return epoll_.get(); }

 private:
  friend Socket;

  Descriptor epoll_;
  std::vector<Watcher*> watchers_;  // by descriptor
  std::size_t watched_ = 0;
};

struct SocketOptions {
  std::size_t send_buffer = 0;  ///< Zero leaves the size to the kernel, here and below.
  std::size_t receive_buffer = 0;
  std::chrono::milliseconds connect_timeout{};
};

/// An empty Socket from any of the factories leaves the reason in errno. Running out of descriptors is an Error.
class Socket {
 public:
  Socket() = default;
  Socket(Socket&& other) noexcept { swap(other); }
  Socket& operator=(Socket other) noexcept {
    swap(other);
    return *this;
  }
  ~Socket() { unwatch(); }

  /// Port 0 lets the kernel choose.
  static Socket listen(const Ip& ip, std::uint16_t port, const SocketOptions& options);
  /// Starts to connect. Until that ends, send() would block; if it fails, send() says why.
  static Socket dial(const Route& route, const SocketOptions& options);
  Socket accept() const;

  std::uint16_t port() const;
  void lift_connect_timeout() const;
  /// Makes closing discard what has not been delivered, and reset the peer's end.
  void discard_on_close() const;

  void watch(Poller& poller, Watcher& watcher, std::uint32_t events);
  void unwatch() noexcept;

  int get() const noexcept { return descriptor_.get(); }
  explicit operator bool() const noexcept { return static_cast<bool>(descriptor_); }

 private:
  explicit Socket(int descriptor) noexcept : descriptor_(descriptor) {}
  static Socket open(const Ip& ip, const SocketOptions& options);
  void swap(Socket& other) noexcept;

  Descriptor descriptor_;
  Poller* poller_ = nullptr;
};

/// Whether the call that has just failed merely had nothing to do.
inline bool would_block() noexcept { return errno == EAGAIN || errno == EINTR; }
std::string errno_text();

}  // namespace weft::tcp
