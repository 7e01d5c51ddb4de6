#include <weft/fabric/back_end.hpp>

#include "parameters.hpp"

namespace weft::btl::ofi {
namespace {

Offer open_ofi(const Settings& settings, Job& job) {
  const fabric::Variables variables{
      // Libraries that libfabric links would otherwise take over fatal signals as they load.
      {"IPATH_NO_BACKTRACE", "1"},
      {"HFI_NO_BACKTRACE", "1"},
      // The tcp provider needs none of rxm's protocol, which cuts messages into pieces of 16 KiB. No other is affected.
      {"FI_OFI_RXM_ENABLE_PASSTHRU", "1"}};
  return fabric::open_back_end("ofi", variables, settings, job);
}

}  // namespace

extern "C" const Plugin weft_plugin{
    .name = "ofi",
    .summary = "libfabric: verbs, EFA, Slingshot, Omni-Path and others",
    .priority = hardware_priority,
    .parameters = {parameter::provider, parameter::device, parameter::eager_limit, parameter::receive_buffers,
                   parameter::timeout},
    .open = open_ofi,
};

}  // namespace weft::btl::ofi
