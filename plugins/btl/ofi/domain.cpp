#include <algorithm>
#include <string_view>
#include <utility>

#include <rdma/fi_cm.h>
#include <sys/random.h>

#include <weft/framework/error.hpp>

#include "domain.hpp"

namespace weft::btl::ofi {
namespace {

void require(int status, std::string_view call) {
  if (status < 0) throw Error("libfabric's {} failed: {}", call, fi_strerror(-status));
}

template <class Object, class Parent, class Attributes>
Owned<Object> make(int (*open)(Parent*, Attributes*, Object**, void*), Parent* parent, Attributes* attributes,
                   std::string_view call) {
  Object* object = nullptr;
  require(open(parent, attributes, &object, nullptr), call);
  return Owned<Object>(object);
}

}  // namespace

Domain::Domain(Info info) : info_(std::move(info)) {
  // A key is all that guards exposed memory, so those that we choose do not start from a known value.
  checked(::getrandom(&next_key_, sizeof next_key_, 0), "draw a random key");

  fid_fabric* fabric = nullptr;
  require(fi_fabric(info_->fabric_attr, &fabric, nullptr), "fi_fabric");
  fabric_.reset(fabric);
  domain_ = make(fi_domain, fabric, info_.get(), "fi_domain");
  fi_av_attr table{.type = info_->domain_attr->av_type};
  addresses_ = make(fi_av_open, domain_.get(), &table, "fi_av_open");
  open_queue();

  endpoint_ = make(fi_endpoint, domain_.get(), info_.get(), "fi_endpoint");
  require(fi_ep_bind(endpoint(), &addresses_->fid, 0), "fi_ep_bind");
  require(fi_ep_bind(endpoint(), &queue_->fid, FI_TRANSMIT | FI_RECV), "fi_ep_bind");
  require(fi_enable(endpoint()), "fi_enable");
}

void Domain::open_queue() {
  fi_cq_attr attributes{
      .size = info_->tx_attr->size + info_->rx_attr->size, .format = FI_CQ_FORMAT_MSG, .wait_obj = FI_WAIT_FD};
  fid_cq* waitable = nullptr;
  // net serves a wait object from a thread of its own, and its fi_trywait leaves the descriptor readable for good.
  const bool can_wait = std::string_view(info_->fabric_attr->prov_name) != "net";
  if (can_wait && fi_cq_open(domain_.get(), &attributes, &waitable, nullptr) == 0) {
    queue_.reset(waitable);
    if (fi_control(&waitable->fid, FI_GETWAIT, &descriptor_) != 0) descriptor_ = -1;
    return;
  }
  attributes.wait_obj = FI_WAIT_NONE;
  queue_ = make(fi_cq_open, domain_.get(), &attributes, "fi_cq_open");
}

bool Domain::try_wait() const noexcept {
  fid* waited_for = &queue_->fid;
  return descriptor_ < 0 || fi_trywait(fabric_.get(), &waited_for, 1) == FI_SUCCESS;
}

std::string Domain::address_prefix() const {
  return fmt::format("{}/{}/", info_->fabric_attr->prov_name, info_->addr_format);
}

std::vector<std::byte> Domain::address() const {
  const std::string prefix = address_prefix();
  const Bytes prefix_bytes = std::as_bytes(std::span(prefix));
  std::vector<std::byte> address(prefix_bytes.begin(), prefix_bytes.end());
  std::size_t size = FI_NAME_MAX;
  int status = -FI_ETOOSMALL;
  for (int attempt = 0; attempt < 2 && status == -FI_ETOOSMALL; ++attempt) {
    address.resize(prefix.size() + size);
    status = fi_getname(&endpoint_->fid, &address[prefix.size()], &size);
  }
  require(status, "fi_getname");
  address.resize(prefix.size() + size);
  return address;
}

std::optional<fi_addr_t> Domain::insert(Bytes address) {
  const std::string prefix = address_prefix();
  const std::string_view text(reinterpret_cast<const char*>(address.data()), address.size());
  if (!text.starts_with(prefix)) return std::nullopt;
  const std::string aligned(text.substr(prefix.size()));
  fi_addr_t inserted = FI_ADDR_NOTAVAIL;
  if (fi_av_insert(addresses_.get(), aligned.data(), 1, &inserted, 0, nullptr) != 1) return std::nullopt;
  return inserted;
}

Owned<fid_mr> Domain::register_memory(Bytes memory, std::uint64_t access) {
  const std::size_t key_bits = 8 * std::clamp<std::size_t>(info_->domain_attr->mr_key_size, 1, sizeof next_key_);
  const std::uint64_t key = next_key_++ & ~std::uint64_t{0} >> (64 - key_bits);  // ignored under FI_MR_PROV_KEY
  fid_mr* region = nullptr;
  if (fi_mr_reg(domain_.get(), memory.data(), memory.size(), access, 0, key, 0, &region, nullptr) != 0) return nullptr;
  Owned<fid_mr> owned(region);
  if (demands(FI_MR_ENDPOINT) && (fi_mr_bind(region, &endpoint_->fid, 0) != 0 || fi_mr_enable(region) != 0)) {
    return nullptr;
  }
  return owned;
}

void* Domain::register_for_good(Bytes memory, std::uint64_t access) {
  if (!registers_local_buffers()) return nullptr;
  Owned<fid_mr> region = register_memory(memory, access);
  if (region == nullptr) throw Error("libfabric cannot register {} bytes; is `ulimit -l` too low?", memory.size());
  return fi_mr_desc(lasting_.emplace_back(std::move(region)).get());
}

std::uint64_t Domain::remote_address(Bytes memory) const noexcept {
  return demands(FI_MR_VIRT_ADDR) ? reinterpret_cast<std::uintptr_t>(memory.data()) : 0;
}

}  // namespace weft::btl::ofi
