// The back end's entry point, and the handling of arrivals.

#include <algorithm>
#include <exception>
#include <list>
#include <memory>
#include <utility>
#include <vector>

#include <weft/btl/plugin.hpp>
#include <weft/core/block_cache.hpp>
#include <weft/core/long_copy.hpp>
#include <weft/core/prefetch.hpp>
#include <weft/fabric/endpoint.hpp>

#include "link.hpp"
#include "parameters.hpp"
#include "worker.hpp"

namespace weft::btl::ucx {
namespace {

/// Fits the 8 KiB segments of UCX's transports, so that no packet has to be put together again.
constexpr std::size_t segment_sized_packet = 8_KiB - 64;
/// Likewise for the 64 KiB segments in which its tcp transport receives a payload that is sent in place.
constexpr std::size_t largest_eager_payload = 63_KiB;

/// A packet may lie in another core's cache, where parsing it would miss its first lines one after another.
void prefetch_start(Bytes packet) noexcept {
  const std::size_t size = std::min<std::size_t>(packet.size(), 1_KiB);
  prefetch(packet.data(), size);
  if (size > 0) prefetch(&packet[size - 1]);
}

class UcxTransport final : public fabric::Endpoint {
 public:
  UcxTransport(const Settings& settings, Job& job)
      : Endpoint(job, segment_sized_packet),
        worker_(settings.get(parameter::transports), settings.get(parameter::devices),
                static_cast<std::size_t>(job.size())),
        descriptor_(worker_.descriptor()),
        hardware_(worker_.drives_hardware()),
        shares_memory_(worker_.shares_memory()) {
    const auto rdma = settings.get_as<Rdma>(parameter::rdma);
    const bool prefers_rdma = rdma == Rdma::automatic ? hardware_ : rdma == Rdma::always;
    // Without hardware, UCX's rendezvous is an emulation too, and costs more than the copy that it saves.
    delivery_ = rdma == Rdma::automatic && !hardware_ ? Delivery::eager : Delivery::as_ucx_chooses;
    const bool eager = delivery_ == Delivery::eager;
    traits_ = {.eager_limit = eager_limit_for(job, settings, parameter::eager_limit,
                                              eager ? 256_KiB : parameter::eager_limit.default_value),
               .max_payload = eager ? largest_eager_payload : fabric::largest_payload,
               .in_place_from = segment_sized_packet - fabric::packet_overhead + 1,
               .megabits = hardware_ ? 100'000U : 10'000U,
               .ordered = false,
               .remote_access = prefers_rdma ? RemoteAccess::preferred : RemoteAccess::none};
    worker_.on_message(whole_packet, on_message<whole_packet>, this);
    worker_.on_message(split_fragment, on_message<split_fragment>, this);
  }

  ~UcxTransport() override {
    closing_ = true;
    for (Link* link : made_) link->close();
    while (worker_.closing()) worker_.progress();
    drop_links();
  }

  bool hardware() const noexcept { return hardware_; }
  std::vector<std::byte> address() const override { return worker_.address(); }
  int descriptor() const override { return descriptor_; }

 private:
  /// A payload on its way in by UCX's rendezvous.
  struct Fetch {
    Fetch(UcxTransport& by, Link& from, Bytes fragment_header)
        : transport(by),
          link(from),
          generation(from.generation()),
          errand(by),
          header(fragment_header.begin(), fragment_header.end()) {}

    UcxTransport& transport;
    Link& link;
    std::uint32_t generation;
    fabric::Errand errand;
    std::vector<std::byte> header;
    WritableBytes payload;
    /// Holds the payload if the receiver had nowhere for it.
    BlockCache::Block shelter;
    ucs_status_t status = UCS_INPROGRESS;
    std::list<Fetch>::iterator place;
  };

  std::unique_ptr<fabric::Link> make_link(Peer peer, Bytes address) override {
    Traits traits = traits_;
    // UCX would put a larger payload together in a buffer of its own, which is one more copy.
    if (delivery_ == Delivery::eager && shares_memory_ && job().same_host(peer)) {
      traits.max_payload = Worker::shared_memory_payload;
      traits.in_place_from = segment_sized_packet / 2;  // larger ones would not share a packet anyway
    }
    auto link = std::make_unique<Link>(*this, peer, traits, delivery_, worker_, address);
    made_.push_back(link.get());
    return link;
  }

  std::size_t advance() override {
    const std::size_t events = worker_.progress();
    if (thrown_) std::rethrow_exception(std::exchange(thrown_, nullptr));
    for (; !fetched_.empty(); fetched_.pop_front()) hand_over(fetched_.front());
    return events;
  }

  bool arm() override { return fetched_.empty() && worker_.arm(); }

  /// An exception must not pass through UCX.
  template <Message kind>
  static ucs_status_t on_message(void* transport, const void* header, std::size_t header_size, void* data,
                                 std::size_t size, const ucp_am_recv_param_t* parameters) noexcept {
    auto& self = *static_cast<UcxTransport*>(transport);
    if (self.closing_ || self.thrown_) return UCS_OK;
    const bool rendezvous = (parameters->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) != 0;
    const bool may_be_in_shared_segment = !rendezvous && self.shares_memory_ && !self.hardware_;
    const LastReading reading({static_cast<std::byte*>(data), may_be_in_shared_segment && size > 1_KiB ? size : 0});
    try {
      if (kind == split_fragment) {
        return self.take_fragment({static_cast<const std::byte*>(header), header_size}, data, size, rendezvous);
      }
      if (rendezvous) return UCS_OK;
      const Bytes packet{static_cast<const std::byte*>(data), size};
      prefetch_start(packet);
      self.deliver(packet);
    } catch (...) {
      self.thrown_ = std::current_exception();
    }
    return UCS_OK;
  }

  ucs_status_t take_fragment(Bytes start, void* data, std::size_t size, bool rendezvous) {
    auto* link = static_cast<Link*>(admit(start));
    const std::optional<fabric::Fragment> fragment = fabric::take_header(start);
    // The sender sees an error that is returned for a rendezvous. Nothing else may return one.
    const ucs_status_t refusal = rendezvous ? UCS_ERR_REJECTED : UCS_OK;
    if (link == nullptr || !fragment || fragment->payload_size != size) return refusal;
    if (!rendezvous) {
      receiver().arrived(link->peer, fragment->header, {static_cast<const std::byte*>(data), size});
      return UCS_OK;
    }
    if (!link->connect()) return refusal;  // only a connection of our own can be closed to cancel the fetch
    start_fetch(*link, *fragment, data);
    return UCS_INPROGRESS;
  }

  void start_fetch(Link& link, const fabric::Fragment& fragment, void* announcement) {
    const std::size_t size = fragment.payload_size;
    std::byte* destination = receiver().destination(link.peer, fragment.header, size);
    Fetch& fetch = fetching_.emplace_front(*this, link, fragment.header);
    fetch.place = fetching_.begin();
    if (destination == nullptr) {
      fetch.shelter = BlockCache::Block(shelters_, size);
      destination = fetch.shelter.bytes().data();
    }
    fetch.payload = {destination, size};
    const ucp_request_param_t parameters{.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
                                         .cb = {.recv_am = on_fetched},
                                         .user_data = &fetch};
    ucs_status_ptr_t request = ucp_am_recv_data_nbx(worker_.get(), announcement, destination, size, &parameters);
    if (!UCS_PTR_IS_PTR(request)) end_fetch(fetch, UCS_PTR_STATUS(request));
  }

  static void on_fetched(void* request, ucs_status_t status, std::size_t /*size*/, void* fetch) noexcept {
    ucp_request_free(request);
    auto& ended = *static_cast<Fetch*>(fetch);
    ended.transport.end_fetch(ended, status);
  }

  void end_fetch(Fetch& fetch, ucs_status_t status) noexcept {
    fetch.status = status;
    fetched_.splice(fetched_.end(), fetching_, fetch.place);
  }

  void hand_over(const Fetch& fetch) {
    if (fetch.generation != fetch.link.generation()) return;
    if (fetch.status == UCS_OK) {
      receiver().arrived(fetch.link.peer, fetch.header, fetch.payload);
    } else {
      fetch.link.fail(ucs_status_string(fetch.status));
    }
  }

  BlockCache shelters_;
  std::list<Fetch> fetching_;
  std::list<Fetch> fetched_;
  std::exception_ptr thrown_;
  bool closing_ = false;
  Worker worker_;
  int descriptor_;
  bool hardware_;
  bool shares_memory_;
  Delivery delivery_;
  Traits traits_;
  std::vector<Link*> made_;
};

Offer open_ucx(const Settings& settings, Job& job) {
  auto transport = std::make_unique<UcxTransport>(settings, job);
  const bool hardware = transport->hardware();
  if (!hardware && !job.named()) return Decline{"UCX has no transport for this host's RDMA hardware"};
  return {std::move(transport), hardware ? hardware_priority : software_priority};
}

}  // namespace

extern "C" const Plugin weft_plugin{.open = open_ucx};

}  // namespace weft::btl::ucx
