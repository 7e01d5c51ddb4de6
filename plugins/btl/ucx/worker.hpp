// The UCX objects of one process.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include <ucp/api/ucp.h>

#include <weft/framework/bytes.hpp>

namespace weft::btl::ucx {

template <auto destroy>
struct Destroy {
  void operator()(auto* object) const noexcept { destroy(object); }
};
template <class Object, auto destroy>
using Owned = std::unique_ptr<Object, Destroy<destroy>>;

class Worker {
 public:
  /// The largest payload that fits one segment of shared memory together with its headers. The segments are made twice
  /// their usual size, since each costs several cache misses.
  static constexpr std::size_t shared_memory_payload = 16_KiB;

  /// An empty list leaves that choice to UCX and its environment variables.
  Worker(const std::vector<std::string>& transports, const std::vector<std::string>& devices, std::size_t peers);

  ucp_context_h context() const noexcept { return context_.get(); }
  ucp_worker_h get() const noexcept { return worker_.get(); }

  /// Whether any transport in use is RDMA hardware, as opposed to sockets or shared memory.
  bool drives_hardware() const;
  /// Whether peers on this host are reached through shared memory.
  bool shares_memory() const;
  std::vector<std::byte> address() const;
  int descriptor() const;
  void on_message(unsigned id, ucp_am_recv_callback_t callback, void* argument);

  /// Lets UCX work and make its callbacks. Returns how many things happened.
  std::size_t progress() noexcept {
    const unsigned events = ucp_worker_progress(get());
    idle_ = events == 0;
    return events;
  }
  /// Whether it is safe to sleep on the descriptor.
  bool arm() noexcept { return idle_ && !closing() && ucp_worker_arm(get()) == UCS_OK; }

  /// Starts to close a connection, without waiting for the peer.
  void close(ucp_ep_h connection) noexcept;
  bool closing() const noexcept { return closes_ > 0; }

 private:
  bool idle_ = false;
  std::size_t closes_ = 0;
  Owned<ucp_context, ucp_cleanup> context_;
  Owned<ucp_worker, ucp_worker_destroy> worker_;
};

}  // namespace weft::btl::ucx
