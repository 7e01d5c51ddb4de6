// The libfabric objects of one process, and what the provider demands of registered memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

#include <weft/framework/bytes.hpp>

#include "provider.hpp"

namespace weft::btl::ofi {

struct Close {
  void operator()(auto* object) const noexcept { fi_close(&object->fid); }
};
template <class Object>
using Owned = std::unique_ptr<Object, Close>;

/// One reliable-datagram endpoint, with one queue for all of its completions.
class Domain {
 public:
  explicit Domain(Info info);

  const fi_info& info() const noexcept { return *info_; }
  fid_ep* endpoint() const noexcept { return endpoint_.get(); }
  fid_cq* queue() const noexcept { return queue_.get(); }

  /// -1 if the provider has nothing to sleep on.
  int descriptor() const noexcept { return descriptor_; }
  /// Whether it is safe to sleep on the descriptor.
  bool try_wait() const noexcept;

  std::vector<std::byte> address() const;
  /// Takes a peer's address(). Gives nothing if that is of another provider or address family.
  std::optional<fi_addr_t> insert(Bytes address);

  /// Whether the local buffers of every operation must be registered.
  bool registers_local_buffers() const noexcept { return demands(FI_MR_LOCAL); }
  /// Null on failure.
  Owned<fid_mr> register_memory(Bytes memory, std::uint64_t access);
  /// The descriptor with which to send from or receive into `memory`, which must outlive this object.
  void* register_for_good(Bytes memory, std::uint64_t access);
  /// How a peer's get or put names the start of registered memory.
  std::uint64_t remote_address(Bytes memory) const noexcept;

  /// Abandons every operation in flight, after which their memory may go.
  void close_endpoint() noexcept { endpoint_.reset(); }

 private:
  bool demands(int mode) const noexcept { return (info_->domain_attr->mr_mode & mode) != 0; }
  void open_queue();
  std::string address_prefix() const;

  Info info_;
  Owned<fid_fabric> fabric_;
  Owned<fid_domain> domain_;
  Owned<fid_av> addresses_;
  Owned<fid_cq> queue_;
  std::vector<Owned<fid_mr>> lasting_;
  Owned<fid_ep> endpoint_;
  int descriptor_ = -1;
  std::uint64_t next_key_;
};

}  // namespace weft::btl::ofi
