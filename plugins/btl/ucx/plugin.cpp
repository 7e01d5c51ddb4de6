#include <weft/fabric/back_end.hpp>

#include "parameters.hpp"

namespace weft::btl::ucx {
namespace {

Offer open_ucx(const Settings& settings, Job& job) {
  // These leave the program's signals alone.
  fabric::Variables variables{{"UCX_ERROR_SIGNALS", ""}, {"UCX_DEBUG_SIGNO", "0"}};
  if (!fabric::has_rdma_hardware()) {
    variables.emplace_back("UCX_MEM_EVENTS", "no");  // it patches munmap for the sake of its registration cache
    if (job.single_host()) variables.emplace_back("UCX_NET_DEVICES", "lo");
  }
  return fabric::open_back_end("ucx", variables, settings, job);
}

}  // namespace

extern "C" const Plugin weft_plugin{
    .name = "ucx",
    .summary = "UCX: InfiniBand and RoCE",
    .priority = hardware_priority,
    .parameters = {parameter::transports, parameter::devices, parameter::eager_limit, parameter::rdma},
    .open = open_ucx,
};

}  // namespace weft::btl::ucx
