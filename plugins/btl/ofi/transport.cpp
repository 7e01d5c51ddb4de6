// The back end's entry point, and the handling of libfabric's completions.

#include <algorithm>
#include <array>
#include <deque>
#include <memory>
#include <utility>

#include <weft/btl/plugin.hpp>
#include <weft/fabric/endpoint.hpp>

#include "domain.hpp"
#include "link.hpp"
#include "parameters.hpp"

namespace weft::btl::ofi {
namespace {

using fabric::Operation;

class OfiTransport final : public fabric::Endpoint {
 public:
  OfiTransport(Info info, const Sizes& sizes, const Settings& settings, Job& job)
      : Endpoint(job, sizes.packet),
        domain_(std::move(info)),
        traits_(traits_for(sizes, settings)),
        timeout_(settings.get(parameter::timeout)) {
    const std::size_t wanted = settings.is_set(parameter::receive_buffers)
                                   ? static_cast<std::size_t>(settings.get(parameter::receive_buffers))
                                   : sizes.receive_buffers;
    const WritableBytes memory = allocate(std::min(wanted, domain_.info().rx_attr->size) * sizes.message);
    receive_registration_ = domain_.register_for_good(memory, FI_RECV);
    for (std::size_t at = 0; at < memory.size(); at += sizes.message) {
      unposted_.push_back(&receives_.emplace_back(memory.subspan(at, sizes.message)));
    }
    post_receives();
  }

  ~OfiTransport() override {
    domain_.close_endpoint();
    drop_links();
  }

  std::vector<std::byte> address() const override { return domain_.address(); }
  int descriptor() const override { return domain_.descriptor(); }

 private:
  struct Receive : Operation {
    explicit Receive(WritableBytes memory) noexcept : Operation(Kind::receive), buffer(memory) {}
    WritableBytes buffer;
  };

  Traits traits_for(const Sizes& sizes, const Settings& settings) const {
    const fi_info& info = domain_.info();
    // Where buffers must be registered, a copy into one that is costs less.
    const bool gathers = !domain_.registers_local_buffers() && info.tx_attr->iov_limit >= 2;
    const bool knows_speed = info.nic != nullptr && info.nic->link_attr != nullptr && info.nic->link_attr->speed > 0;
    return {.eager_limit = eager_limit_for(job(), settings, parameter::eager_limit, sizes.eager_limit),
            .max_payload = (gathers ? sizes.message : sizes.packet) - fabric::packet_overhead,
            .in_place_from = gathers ? sizes.in_place_from : never,
            .megabits = knows_speed ? static_cast<std::uint32_t>(info.nic->link_attr->speed / 1'000'000) : 10'000,
            .ordered = false,  // libfabric can order the matching of messages, but not their completion
            .remote_access = RemoteAccess::preferred};
  }

  std::unique_ptr<fabric::Link> make_link(Peer peer, Bytes address) override {
    const std::optional<fi_addr_t> inserted = domain_.insert(address);
    if (!inserted) return nullptr;
    return std::make_unique<Link>(*this, peer, traits_, domain_, *inserted, timeout_);
  }

  void* register_packets(WritableBytes memory) override { return domain_.register_for_good(memory, FI_SEND); }
  bool arm() override { return unposted_.empty() && domain_.try_wait(); }

  std::size_t advance() override {
    post_receives();
    std::array<fi_cq_msg_entry, 16> entries;
    const ssize_t count = fi_cq_read(domain_.queue(), entries.data(), entries.size());
    if (count == -FI_EAGAIN) return 0;
    if (count == -FI_EAVAIL) return take_error();
    if (count < 0) throw Error("libfabric's fi_cq_read failed: {}", fi_strerror(static_cast<int>(-count)));
    for (const fi_cq_msg_entry& entry : std::span(entries).first(static_cast<std::size_t>(count))) {
      auto& operation = *static_cast<Operation*>(entry.op_context);
      if (operation.kind == Operation::Kind::receive) deliver(static_cast<Receive&>(operation).buffer.first(entry.len));
      finish(operation, true);
    }
    return static_cast<std::size_t>(count);
  }

  std::size_t take_error() {
    fi_cq_err_entry entry{};
    if (fi_cq_readerr(domain_.queue(), &entry, 0) != 1) return 0;
    // Without a context the error is about an injected packet, and the next send to that peer will meet it again.
    if (auto* operation = static_cast<Operation*>(entry.op_context)) {
      if (operation->kind == Operation::Kind::send)
        static_cast<fabric::Packet*>(operation)->link->fail(fi_strerror(entry.err));
      finish(*operation, false);
    }
    return 1;
  }

  void finish(Operation& operation, bool succeeded) {
    if (operation.kind == Operation::Kind::receive) {
      unposted_.push_back(static_cast<Receive*>(&operation));
    } else if (operation.kind == Operation::Kind::send) {
      auto& packet = static_cast<fabric::Packet&>(operation);
      packet.link->finish(packet, succeeded);
    } else {
      auto& transfer = static_cast<Link::Transfer&>(operation);
      transfer.link.finish_transfer(transfer, succeeded);
    }
  }

  /// Left to the next poll, so that it does not come between an arrival and its answer.
  void post_receives() {
    for (; !unposted_.empty(); unposted_.pop_back()) {
      Receive* receive = unposted_.back();
      const ssize_t status = fi_recv(domain_.endpoint(), receive->buffer.data(), receive->buffer.size(),
                                     receive_registration_, FI_ADDR_UNSPEC, static_cast<Operation*>(receive));
      if (status == -FI_EAGAIN) return;
      if (status != 0) throw Error("libfabric's fi_recv failed: {}", fi_strerror(static_cast<int>(-status)));
    }
  }

  std::deque<Receive> receives_;
  std::vector<Receive*> unposted_;
  void* receive_registration_ = nullptr;
  Domain domain_;
  Traits traits_;
  progress::Clock::duration timeout_;
};

Offer open_ofi(const Settings& settings, Job& job) {
  Info info = choose_provider(settings.get(parameter::provider), settings.get(parameter::device), job.single_host());
  const bool hardware = drives_hardware(*info);
  if (!hardware && !job.named()) return Decline{"libfabric has no provider for this host's RDMA hardware"};
  const Sizes sizes = sizes_for(*info, static_cast<std::size_t>(job.size()));
  return {std::make_unique<OfiTransport>(std::move(info), sizes, settings, job),
          hardware ? hardware_priority : software_priority};
}

}  // namespace

extern "C" const Plugin weft_plugin{.open = open_ofi};

}  // namespace weft::btl::ofi
