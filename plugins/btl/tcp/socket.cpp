#include <cstring>
#include <system_error>

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <weft/framework/error.hpp>

#include "socket.hpp"

namespace weft::tcp {
namespace {

class SocketAddress {
 public:
  SocketAddress(const Ip& ip, std::uint16_t port) : size_(ip.is_v4() ? sizeof v4_ : sizeof v6_) {
    if (ip.is_v4()) {
      v4_ = {.sin_family = AF_INET, .sin_port = htons(port)};
      std::memcpy(&v4_.sin_addr, &ip.bytes[ip.bytes.size() - sizeof(in_addr)], sizeof(in_addr));
    } else {
      v6_ = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
      std::memcpy(&v6_.sin6_addr, ip.bytes.data(), sizeof(in6_addr));
    }
  }

  bool bind(int socket) const { return ::bind(socket, &any_, size_) == 0; }
  bool connect(int socket) const { return ::connect(socket, &any_, size_) == 0 || errno == EINPROGRESS; }

 private:
  union {
    sockaddr any_;
    sockaddr_in v4_;
    sockaddr_in6 v6_;
  };
  socklen_t size_;
};

template <class Value>
void set_option(int socket, int level, int name, const Value& value) {
  setsockopt(socket, level, name, &value, sizeof value);
}

/// Makes a descriptor, raising the soft limit on open files if that stands in the way.
template <class Make>
int within_file_limit(Make make) {
  for (;;) {
    const int descriptor = make();
    if (descriptor >= 0 || (errno != EMFILE && errno != ENFILE)) return descriptor;
    if (errno == ENFILE) throw Error("tcp cannot open a socket: the host has reached its limit on open files");
    rlimit limit{};
    checked(getrlimit(RLIMIT_NOFILE, &limit), "read the limit on open files");
    if (limit.rlim_cur == limit.rlim_max) {
      throw Error(
          "tcp cannot open a socket: this process has reached its limit of {} open files. It needs one for each rail "
          "to each rank that it talks to; raise the hard limit with `ulimit -n`",
          limit.rlim_max);
    }
    limit.rlim_cur = limit.rlim_max;
    checked(setrlimit(RLIMIT_NOFILE, &limit), "raise the limit on open files");
  }
}

}  // namespace

std::string errno_text() { return std::generic_category().message(errno); }

Poller::Poller()
    : epoll_(checked(within_file_limit([] { return epoll_create1(EPOLL_CLOEXEC); }), "make an epoll set")) {}

std::size_t Poller::dispatch() {
  std::array<epoll_event, 64> ready;
  const int count = epoll_wait(epoll_.get(), ready.data(), ready.size(), 0);
  std::size_t events = 0;
  for (int index = 0; index < count; ++index) {
    const int socket = ready[index].data.fd;
    if (Watcher* watcher = watchers_[socket]) events += watcher->ready(socket, ready[index].events);
  }
  return events;
}

// An accepted socket inherits all of these from its listener.
Socket Socket::open(const Ip& ip, const SocketOptions& options) {
  const int family = ip.is_v4() ? AF_INET : AF_INET6;
  const int fd = within_file_limit([&] { return socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0); });
  if (fd < 0) return {};
  set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
  if (options.send_buffer > 0) set_option(fd, SOL_SOCKET, SO_SNDBUF, static_cast<int>(options.send_buffer));
  if (options.receive_buffer > 0) set_option(fd, SOL_SOCKET, SO_RCVBUF, static_cast<int>(options.receive_buffer));
  if (ip.is_loopback()) {
    set_option(fd, IPPROTO_TCP, TCP_CONGESTION, "reno");  // there is no congestion here, and BBR would pace for it
  } else {
    // A host that vanishes is noticed in a minute. Its kernel answers these probes however long the rank computes.
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, 30);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, 5);
    set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, 6);
  }
  return Socket(fd);
}

Socket Socket::listen(const Ip& ip, std::uint16_t port, const SocketOptions& options) {
  constexpr int silent_seconds = 60;  // for this long, the kernel keeps back a caller that has sent nothing
  Socket socket = open(ip, options);
  if (!socket) return {};
  if (port != 0) set_option(socket.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  set_option(socket.get(), IPPROTO_TCP, TCP_DEFER_ACCEPT, silent_seconds);
  if (!SocketAddress(ip, port).bind(socket.get()) || ::listen(socket.get(), INT32_MAX) != 0) return {};
  return socket;
}

Socket Socket::dial(const Route& route, const SocketOptions& options) {
  Socket socket = open(route.target.ip, options);
  if (!socket) return {};
  set_option(socket.get(), IPPROTO_TCP, TCP_USER_TIMEOUT, static_cast<unsigned>(options.connect_timeout.count()));
  if (route.source) {
    set_option(socket.get(), IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1);
    if (!SocketAddress(*route.source, 0).bind(socket.get())) return {};
  }
  if (!SocketAddress(route.target.ip, route.target.port).connect(socket.get())) return {};
  return socket;
}

Socket Socket::accept() const {
  return Socket(within_file_limit([&] { return accept4(get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC); }));
}

std::uint16_t Socket::port() const {
  static_assert(offsetof(sockaddr_in, sin_port) == offsetof(sockaddr_in6, sin6_port));
  sockaddr_in6 address{};
  socklen_t size = sizeof address;
  checked(getsockname(get(), reinterpret_cast<sockaddr*>(&address), &size), "read a socket's port");
  return ntohs(address.sin6_port);
}

// Left on, the timeout would also end a sound connection whose peer computes instead of reading.
void Socket::lift_connect_timeout() const { set_option(get(), IPPROTO_TCP, TCP_USER_TIMEOUT, 0U); }

void Socket::discard_on_close() const { set_option(get(), SOL_SOCKET, SO_LINGER, linger{.l_onoff = 1, .l_linger = 0}); }

void Socket::watch(Poller& poller, Watcher& watcher, std::uint32_t events) {
  epoll_event event{.events = events, .data = {.fd = get()}};
  checked(epoll_ctl(poller.descriptor(), poller_ ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, get(), &event), "watch a socket");
  if (std::exchange(poller_, &poller) == nullptr) ++poller.watched_;
  poller.watchers_.resize(std::max<std::size_t>(poller.watchers_.size(), get() + 1));
  poller.watchers_[get()] = &watcher;
}

// Closing alone would leave the socket in the set while a forked child holds a copy.
void Socket::unwatch() noexcept {
  if (Poller* poller = std::exchange(poller_, nullptr)) {
    epoll_ctl(poller->descriptor(), EPOLL_CTL_DEL, get(), nullptr);
    poller->watchers_[get()] = nullptr;
    --poller->watched_;
  }
}

void Socket::swap(Socket& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(poller_, other.poller_);
}

}  // namespace weft::tcp
