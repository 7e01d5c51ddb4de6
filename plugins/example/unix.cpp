// An example transport: ranks of one host send each other Unix datagrams, one for each fragment.
// The kernel keeps them whole and in order, and makes a sender wait rather than drop one.
#include <algorithm>
#include <cerrno>
#include <map>
#include <system_error>

#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <weft/btl/plugin.hpp>
#include <weft/framework/descriptor.hpp>

namespace {

using namespace weft;
using btl::Outcome;
using btl::Peer;

constexpr SizeParameter fragment_size{.name = "btl_unix_fragment_size",
                                      .default_value = 32_KiB,
                                      .min = 1_KiB,
                                      .max = 128_KiB,
                                      .help = "Largest payload in one datagram.",
                                      .must_match = true};

/// Starts each datagram. Any process of the host can send to the socket, so the secret tells ranks from strangers.
struct Label {
  btl::Job::Secret secret;
  Peer from;
  std::uint32_t header_size;
};

Descriptor open_socket() {
  return Descriptor(checked(socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "open a Unix socket"));
}

void watch(const Descriptor& epoll, int operation, const Descriptor& socket, std::uint32_t events) {
  epoll_event event{.events = events, .data = {}};
  checked(epoll_ctl(epoll.get(), operation, socket.get(), &event), "watch a Unix socket");
}

/// The way to one peer. It holds one datagram at most, and refuses the next until the kernel has taken that.
class UnixPath final : public btl::Path {
 public:
  UnixPath(btl::Job& job, Peer peer, std::size_t max_payload, const Descriptor& epoll)
      : Path({.eager_limit = max_payload, .max_payload = max_payload}), job_(job), peer_(peer), epoll_(epoll) {}

  std::string name() const override { return "unix"; }

  btl::Room reserve(std::size_t header_size, std::size_t payload_size) override {
    if (!socket_ && !error_) connect_to_peer();
    if (error_) return {Outcome::failed, nullptr, {}};
    if (waiting_) return {Outcome::retry, nullptr, {}};
    payload_size = std::min(payload_size, traits.max_payload);
    datagram_.resize(sizeof(Label) + header_size + payload_size);
    store(datagram_.data(), Label{job_.secret(), job_.rank(), static_cast<std::uint32_t>(header_size)});
    return {Outcome::done, &datagram_[sizeof(Label)], WritableBytes(datagram_).last(payload_size)};
  }

  void commit() override { transmit(); }

  void reset() override {
    set_waiting(false);
    socket_ = {};
    error_ = {};
    unreported_ = false;
  }

  /// Tries the waiting datagram again, and reports a failure. Returns how many things happened.
  std::size_t poll(btl::Receiver& receiver) {
    const bool was_waiting = waiting_;
    if (waiting_) transmit();
    if (!std::exchange(unreported_, false)) return was_waiting && !waiting_ ? 1 : 0;
    receiver.failed(peer_, *this, error_.message());
    return 1;
  }

  bool waiting() const { return waiting_; }
  bool unreported() const { return unreported_; }

 private:
  void connect_to_peer() {
    const std::vector<std::byte> address = job_.address_of(peer_);
    socket_ = open_socket();
    if (connect(socket_.get(), reinterpret_cast<const sockaddr*>(address.data()), address.size()) != 0) fail();
  }

  void transmit() {
    const bool sent = ::send(socket_.get(), datagram_.data(), datagram_.size(), MSG_NOSIGNAL) >= 0;
    if (!sent && errno != EAGAIN) fail();
    set_waiting(!sent && !error_);
  }

  void set_waiting(bool waiting) {
    // Room at the peer must wake a sleeping rank, and the datagram must leave even if the program goes off to compute.
    if (waiting != waiting_) watch(epoll_, waiting ? EPOLL_CTL_ADD : EPOLL_CTL_DEL, socket_, EPOLLOUT);
    if (waiting) progress::poll_within();
    waiting_ = waiting;
  }

  /// The receiver may be called only from poll(), so the report has to wait.
  void fail() {
    error_.assign(errno, std::generic_category());
    unreported_ = true;
  }

  btl::Job& job_;
  Peer peer_;
  const Descriptor& epoll_;
  Descriptor socket_;
  std::vector<std::byte> datagram_;
  std::error_code error_;
  bool waiting_ = false;
  bool unreported_ = false;
};

class UnixTransport final : public btl::Transport {
 public:
  UnixTransport(btl::Job& job, std::size_t max_payload)
      : job_(job), max_payload_(max_payload), datagram_(sizeof(Label) + btl::max_header_size + max_payload) {
    // Given no name, Linux picks an abstract one, which leaves no file behind.
    const sockaddr unnamed{.sa_family = AF_UNIX, .sa_data = {}};
    checked(bind(inbox_.get(), &unnamed, sizeof unnamed.sa_family), "name a Unix socket");
    watch(epoll_, EPOLL_CTL_ADD, inbox_, EPOLLIN);
  }

  std::vector<std::byte> address() const override {
    std::vector<std::byte> name(sizeof(sockaddr_un));
    socklen_t size = name.size();
    checked(getsockname(inbox_.get(), reinterpret_cast<sockaddr*>(name.data()), &size), "read a Unix socket's name");
    name.resize(size);
    return name;
  }

  void start(btl::Receiver& receiver) override { receiver_ = &receiver; }

  std::vector<btl::Path*> paths_to(Peer peer) override {
    if (!job_.same_host(peer) || job_.address_of(peer).empty()) return {};
    return {&paths_.try_emplace(peer, job_, peer, max_payload_, epoll_).first->second};
  }

  std::size_t poll() override {
    constexpr std::size_t enough = 64;  // then the other transports get their turn
    std::size_t events = 0;
    while (events < enough && receive()) ++events;
    for (auto& entry : paths_) events += entry.second.poll(*receiver_);
    return events;
  }

  int descriptor() const override { return epoll_.get(); }

  progress::Clock::duration prepare_to_sleep() override {
    return any_path(&UnixPath::unreported) ? progress::Clock::duration::zero() : forever;
  }

  bool drained() const override { return !any_path(&UnixPath::waiting); }

 private:
  /// Takes one datagram, if there is one.
  bool receive() {
    const ssize_t size = recv(inbox_.get(), datagram_.data(), datagram_.size(), 0);
    if (size < 0) return false;
    if (std::cmp_less(size, sizeof(Label))) return true;
    const auto label = load<Label>(datagram_.data());
    const Bytes fragment = Bytes(datagram_).first(size).subspan(sizeof label);
    if (label.secret == job_.secret() && label.header_size <= fragment.size()) {
      receiver_->arrived(label.from, fragment.first(label.header_size), fragment.subspan(label.header_size));
    }
    return true;
  }

  bool any_path(bool (UnixPath::*is)() const) const {
    return std::ranges::any_of(paths_, [is](const auto& entry) { return (entry.second.*is)(); });
  }

  btl::Job& job_;
  std::size_t max_payload_;
  btl::Receiver* receiver_ = nullptr;
  Descriptor epoll_{checked(epoll_create1(EPOLL_CLOEXEC), "make an epoll set")};
  Descriptor inbox_ = open_socket();
  std::vector<std::byte> datagram_;
  std::map<Peer, UnixPath> paths_;
};

btl::Offer open_unix(const Settings& settings, btl::Job& job) {
  return std::make_unique<UnixTransport>(job, settings.get(fragment_size));
}

}  // namespace

extern "C" const btl::Plugin weft_plugin{.name = "unix",
                                         .summary = "Unix datagrams within a host",
                                         .priority = 30,
                                         .parameters = {fragment_size},
                                         .open = open_unix};
