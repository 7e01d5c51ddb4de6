#pragma once

#include <cstdint>

#include <weft/framework/parameter.hpp>

namespace weft::btl::ucx {

/// Above tcp on RDMA hardware, and below it otherwise.
constexpr int hardware_priority = 50;
constexpr int software_priority = 15;

enum class Rdma : std::uint8_t { automatic, always, never };

namespace parameter {

constexpr ListParameter transports{
    .name = "btl_ucx_transports",
    .help = "UCX's transports, such as rc, dc, ud, sm or tcp. By default, what UCX_TLS says, or all of them."};
constexpr ListParameter devices{
    .name = "btl_ucx_devices",
    .help = "Network devices, such as mlx5_0:1 or eth0. By default, what UCX_NET_DEVICES says, or all of them."};
constexpr SizeParameter eager_limit{.name = "btl_ucx_eager_limit",
                                    .default_value = 64_KiB,
                                    .max = 1_GiB,
                                    .help =
                                        "Largest message sent before its receive is posted. Without RDMA hardware the "
                                        "default is 256KiB, or less above 256 ranks."};
constexpr ChoiceParameter rdma{
    .name = "btl_ucx_rdma",
    .default_value = "auto",
    .choices = {"auto", "always", "never"},
    .help =
        "Whether large messages move by get and put, or else by UCX's own rendezvous. With auto they use get and put "
        "on RDMA hardware, and neither elsewhere, where UCX only emulates them.",
    .must_match = true};

}  // namespace parameter
}  // namespace weft::btl::ucx
