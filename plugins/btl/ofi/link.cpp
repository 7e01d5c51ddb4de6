#include <array>
#include <utility>

#include <fmt/core.h>
#include <rdma/fi_rma.h>

#include <weft/fabric/region.hpp>

#include "link.hpp"

namespace weft::btl::ofi {
namespace {

static_assert(sizeof(fabric::Operation::scratch) >= sizeof(fi_context2));

struct RemoteKey {
  fabric::Region region;
  std::uint64_t key;
};

struct Registered final : Exposure {
  Registered(fabric::Endpoint& endpoint, Owned<fid_mr> registered) : errand(endpoint), region(std::move(registered)) {}

  fabric::Errand errand;
  Owned<fid_mr> region;
};

iovec vector_of(Bytes bytes) noexcept { return {const_cast<std::byte*>(bytes.data()), bytes.size()}; }

}  // namespace

std::string Link::name() const {
  return fmt::format("ofi:{}:{}", domain_.info().fabric_attr->prov_name, domain_.info().domain_attr->name);
}

Outcome Link::post(fabric::Packet& packet) {
  // Injecting saves a completion. But without one nothing shows that the provider still holds the packet.
  const bool inject = answering() && packet.in_place.empty() && packet.size <= domain_.info().tx_attr->inject_size;
  const std::array parts{iovec{packet.data, packet.size}, vector_of(packet.in_place)};
  std::array<void*, 2> registrations{packet.registration, nullptr};
  const ssize_t status =
      inject ? fi_inject(domain_.endpoint(), packet.data, packet.size, address_)
             : fi_sendv(domain_.endpoint(), parts.data(), registrations.data(), packet.in_place.empty() ? 1 : 2,
                        address_, static_cast<fabric::Operation*>(&packet));
  if (status == -FI_EAGAIN) return refused();
  refused_since_.reset();
  if (status == 0) return inject ? Outcome::done : Outcome::posted;
  fail(fi_strerror(static_cast<int>(-status)));
  return Outcome::failed;
}

/// Providers answer "try again" for ever about a peer that they cannot connect to.
Outcome Link::refused() {
  const progress::Clock::time_point now = progress::Clock::now();
  if (!refused_since_) refused_since_ = now;
  if (timeout_.count() == 0 || now - *refused_since_ < timeout_) return Outcome::retry;
  fail("the peer did not answer within btl_ofi_timeout");
  return Outcome::failed;
}

std::unique_ptr<Exposure> Link::expose(WritableBytes memory) {
  Owned<fid_mr> region = domain_.register_memory(memory, FI_REMOTE_READ | FI_REMOTE_WRITE);
  if (region == nullptr) region = domain_.register_memory(memory, FI_REMOTE_READ);  // a send buffer may be read-only
  if (region == nullptr) return nullptr;
  const RemoteKey remote{{domain_.remote_address(memory), memory.size()}, fi_mr_key(region.get())};
  if (remote.key == FI_KEY_NOTAVAIL) return nullptr;
  auto exposure = std::make_unique<Registered>(endpoint(), std::move(region));
  store(exposure->key.bytes.data(), remote);
  return exposure;
}

Outcome Link::get(WritableBytes into, const Key& key, std::size_t offset, Completion& read) {
  return transfer(FI_READ, into, key, offset, read);
}

Outcome Link::put(Bytes from, const Key& key, std::size_t offset, Completion& written) {
  return transfer(FI_WRITE, from, key, offset, written);
}

Outcome Link::transfer(std::uint64_t direction, Bytes local, const Key& key, std::size_t offset,
                       Completion& completion) {
  const auto remote = load<RemoteKey>(key.bytes.data());
  if (down() || !remote.region.contains(offset, local.size()) || local.size() > domain_.info().ep_attr->max_msg_size) {
    return Outcome::failed;
  }
  if (local.empty()) return Outcome::done;

  Owned<fid_mr> region;
  void* registration = nullptr;
  if (domain_.registers_local_buffers()) {
    region = domain_.register_memory(local, direction);
    if (region == nullptr) return Outcome::failed;
    registration = fi_mr_desc(region.get());
  }
  Transfer& started = transfers_.emplace_front(*this, completion);
  started.local = std::move(region);
  started.place = transfers_.begin();

  const iovec here = vector_of(local);
  const fi_rma_iov there{remote.region.address + offset, local.size(), remote.key};
  const fi_msg_rma message{&here, &registration, 1, address_, &there, 1, static_cast<fabric::Operation*>(&started), 0};
  const ssize_t status = direction == FI_READ
                             ? fi_readmsg(domain_.endpoint(), &message, FI_COMPLETION)
                             : fi_writemsg(domain_.endpoint(), &message, FI_COMPLETION | FI_DELIVERY_COMPLETE);
  if (status != 0) transfers_.pop_front();
  if (status == -FI_EAGAIN) {
    endpoint().expect_retry();
    return refused();
  }
  refused_since_.reset();
  return status == 0 ? Outcome::posted : Outcome::failed;
}

void Link::finish_transfer(Transfer& transfer, bool succeeded) {
  endpoint().signal(transfer.completion, succeeded);
  transfers_.erase(transfer.place);
}

}  // namespace weft::btl::ofi
