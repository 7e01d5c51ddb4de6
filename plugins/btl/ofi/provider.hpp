// Choosing among the providers and devices that libfabric offers.
#pragma once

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

}  // namespace weft::btl::ofi
