// Choosing among the providers and devices that libfabric offers, and what suits each.
#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include <rdma/fabric.h>

namespace weft::btl::ofi {

struct FreeInfo {
  void operator()(fi_info* info) const noexcept { fi_freeinfo(info); }
};
using Info = std::unique_ptr<fi_info, FreeInfo>;

/// The best offer for a job. An empty `provider` or `device` means any. Throws if there is none.
Info choose_provider(const std::string& provider, const std::string& device, bool single_host);

/// Whether the provider drives RDMA hardware, as opposed to sockets or shared memory.
bool drives_hardware(const fi_info& info);

/// What suits a provider.
struct Sizes {
  std::size_t packet;           ///< The most that is copied into one message.
  std::size_t message;          ///< The most that is sent as one, with a payload that stays in place.
  std::size_t in_place_from;    ///< The size from which a payload is better left in place.
  std::size_t receive_buffers;  ///< How many, each for one message.
  std::size_t eager_limit;
};

Sizes sizes_for(const fi_info& info, std::size_t ranks);

}  // namespace weft::btl::ofi
