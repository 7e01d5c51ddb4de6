#include <algorithm>
#include <cstring>
#include <new>
#include <set>
#include <string_view>

#include <fmt/format.h>
#include <netinet/in.h>

#include <weft/framework/bytes.hpp>
#include <weft/framework/error.hpp>

#include "parameters.hpp"
#include "provider.hpp"

namespace weft::btl::ofi {
namespace {

/// Fixed, so that a newer library keeps the behaviour that this code was written to.
constexpr std::uint32_t api_version = FI_VERSION(1, 17);

Info owned(fi_info* info) {
  if (info == nullptr) throw std::bad_alloc();
  return Info(info);
}

Info make_hints(const std::string& provider, bool single_host) {
  Info hints = owned(fi_allocinfo());
  hints->caps = FI_MSG | FI_RMA | (single_host ? 0 : FI_LOCAL_COMM | FI_REMOTE_COMM);
  hints->mode = FI_CONTEXT | FI_CONTEXT2;
  hints->ep_attr->type = FI_EP_RDM;
  hints->domain_attr->threading = FI_THREAD_DOMAIN;
  hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
  hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
  hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
  if (!provider.empty()) hints->fabric_attr->prov_name = ::strdup(provider.c_str());
  return hints;
}

bool is_built_on(const fi_info& info, std::initializer_list<std::string_view> providers) {
  const std::string_view layers = info.fabric_attr->prov_name;  // such as "tcp;ofi_rxm"
  return std::ranges::find(providers, layers.substr(0, layers.find(';'))) != providers.end();
}

bool on_loopback(const fi_info& info) {
  if (info.src_addr == nullptr) return false;
  if (info.addr_format == FI_SOCKADDR_IN6) {
    return IN6_IS_ADDR_LOOPBACK(&static_cast<const sockaddr_in6*>(info.src_addr)->sin6_addr);
  }
  return info.addr_format == FI_SOCKADDR_IN &&
         ntohl(static_cast<const sockaddr_in*>(info.src_addr)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

/// Hardware comes first. Failing that, a job on one host stays on loopback, and any other keeps off it.
int merit(const fi_info& info, bool single_host) {
  if (drives_hardware(info)) return 2;
  return on_loopback(info) == single_host ? 1 : 0;
}

}  // namespace

Info choose_provider(const std::string& provider, const std::string& device, bool single_host) {
  fi_info* first = nullptr;
  const int status = fi_getinfo(api_version, nullptr, nullptr, 0, make_hints(provider, single_host).get(), &first);
  if (status != 0) {
    throw Error(
        "libfabric has no provider{} that offers reliable messages and RMA{} ({}); `fi_info -t FI_EP_RDM` "
        "lists the choices for btl_ofi_provider",
        provider.empty() ? "" : fmt::format(" '{}'", provider), single_host ? "" : " between hosts",
        fi_strerror(-status));
  }
  const Info offers(first);

  const fi_info* best = nullptr;
  std::set<std::string_view> devices;
  for (const fi_info* offer = first; offer != nullptr; offer = offer->next) {
    devices.insert(offer->domain_attr->name);
    if (!device.empty() && device != offer->domain_attr->name) continue;
    if (best == nullptr || merit(*offer, single_host) > merit(*best, single_host)) best = offer;
  }
  if (best == nullptr)
    throw Error("btl_ofi_device is '{}', but libfabric has only {}", device, fmt::join(devices, ", "));
  return owned(fi_dupinfo(best));
}

bool drives_hardware(const fi_info& info) { return !is_built_on(info, {"net", "shm", "sm2", "sockets", "tcp", "udp"}); }

Sizes sizes_for(const fi_info& info, std::size_t ranks) {
  constexpr std::size_t heads = 256;
  // The software providers keep what finds no buffer, and a few buffers stay in the cache.
  if (is_built_on(info, {"net", "tcp"})) {
    // A get takes three more trips through the kernel, which cost as much as copying 512 KiB. A connection fills one
    // buffer at a time.
    return {.packet = 64_KiB + heads,
            .message = 512_KiB + heads,
            .in_place_from = 32_KiB,
            .receive_buffers = std::min<std::size_t>(ranks, 8),
            .eager_limit = 512_KiB};
  }
  if (is_built_on(info, {"shm"})) {
    // What is too large to inject costs a system call, and that as much as five packets, or three in version 1.
    return {.packet = 4_KiB,
            .message = 64_KiB + heads,
            .in_place_from = FI_MAJOR(fi_version()) > 1 ? 20_KiB : 12_KiB,
            .receive_buffers = 8,
            .eager_limit = parameter::eager_limit.default_value};
  }
  // Above 16 KiB, rxm makes a rendezvous of its own, which costs more than several packets.
  const bool over_rxm = std::string_view(info.fabric_attr->prov_name).ends_with(";ofi_rxm");
  const std::size_t size = std::min(over_rxm ? 16_KiB : 64_KiB + heads, info.ep_attr->max_msg_size);
  return {.packet = size,
          .message = size,
          .in_place_from = 12_KiB,
          .receive_buffers = parameter::receive_buffers.default_value,
          .eager_limit = parameter::eager_limit.default_value};
}

}  // namespace weft::btl::ofi
