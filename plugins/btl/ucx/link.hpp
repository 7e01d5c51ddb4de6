#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <string>
#include <vector>

#include <weft/fabric/endpoint.hpp>

#include "worker.hpp"

namespace weft::btl::ucx {

/// The kinds of active message.
enum Message : unsigned {
  whole_packet,    ///< Its data is a packet.
  split_fragment,  ///< Its header is a packet up to the payload of its only fragment, and its data is that payload.
};

/// How a payload that is sent in place travels.
enum class Delivery : bool { eager, as_ucx_chooses };

/// One UCX endpoint, made on first use.
class Link final : public fabric::Link {
 public:
  Link(fabric::Endpoint& endpoint, Peer to, const Traits& declared, Delivery delivery, Worker& worker, Bytes address)
      : fabric::Link(endpoint, to, declared),
        delivery_(delivery),
        worker_(worker),
        address_(address.begin(), address.end()) {}

  std::string name() const override { return "ucx"; }
  std::unique_ptr<Exposure> expose(WritableBytes memory) override;
  Outcome get(WritableBytes into, const Key& key, std::size_t offset, Completion& read) override;
  Outcome put(Bytes from, const Key& key, std::size_t offset, Completion& written) override;

  /// False if the path is down.
  bool connect();
  /// Cancels everything in flight. UCX reports that from its progress.
  void close() noexcept;
  /// Changes with each close().
  std::uint32_t generation() const noexcept { return generation_; }

 private:
  /// A get or a put in flight.
  struct Transfer {
    Transfer(Link& by, Completion& then, ucp_rkey_h unpacked)
        : link(by), completion(then), errand(by.endpoint()), key(unpacked) {}

    /// Counts in what a call to UCX returned.
    void add(ucs_status_ptr_t request) noexcept;

    Link& link;
    Completion& completion;
    fabric::Errand errand;
    Owned<ucp_rkey, ucp_rkey_destroy> key;
    std::list<Transfer>::iterator place;
    int requests = 0;
    bool succeeded = true;
  };

  Outcome post(fabric::Packet& packet) override;
  void disconnect() override { close(); }
  template <class Start>
  Outcome transfer(std::size_t size, const Key& key, std::size_t offset, Completion& completion, Start start);

  static void on_error(void* link, ucp_ep_h connection, ucs_status_t status);
  static void on_sent(void* request, ucs_status_t status, void* packet);
  static void on_transferred(void* request, ucs_status_t status, void* transfer);

  Delivery delivery_;
  Worker& worker_;
  std::vector<std::byte> address_;
  ucp_ep_h connection_ = nullptr;
  std::uint32_t generation_ = 0;
  std::list<Transfer> transfers_;
};

}  // namespace weft::btl::ucx
