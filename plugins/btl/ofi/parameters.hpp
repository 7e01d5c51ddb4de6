#pragma once

#include <chrono>

#include <weft/framework/parameter.hpp>

namespace weft::btl::ofi {

/// Above tcp on RDMA hardware, and below it otherwise.
constexpr int hardware_priority = 40;
constexpr int software_priority = 10;

namespace parameter {

constexpr TextParameter provider{
    .name = "btl_ofi_provider",
    .help = "The libfabric provider, such as verbs, efa, cxi or tcp. By default, the first that suits the job.",
    .must_match = true};
constexpr TextParameter device{
    .name = "btl_ofi_device",
    .help = "The device, which fi_info calls a domain, such as mlx5_0 or eth0. By default, the provider's first."};
constexpr SizeParameter eager_limit{
    .name = "btl_ofi_eager_limit",
    .default_value = 64_KiB,
    .max = 1_GiB,
    .help =
        "Largest message sent before its receive is posted. Over TCP the default is 512KiB, or less above 128 ranks."};
constexpr IntegerParameter receive_buffers{.name = "btl_ofi_receive_buffers",
                                           .default_value = 64,
                                           .min = 1,
                                           .max = 4096,
                                           .help =
                                               "How many buffers await arrivals, from all peers together. Over shared "
                                               "memory the default is 8, and over TCP one for each rank, up to 8."};
constexpr DurationParameter timeout{
    .name = "btl_ofi_timeout",
    .default_value = std::chrono::minutes(2),
    .help = "A peer is taken for dead when the provider has refused to send to it for this long; 0 waits for ever."};

}  // namespace parameter
}  // namespace weft::btl::ofi
