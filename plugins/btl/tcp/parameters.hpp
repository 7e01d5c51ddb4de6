#pragma once

#include <chrono>

#include <weft/framework/parameter.hpp>

#include "network.hpp"

namespace weft::tcp::parameter {

constexpr SizeParameter eager_limit{
    .name = "btl_tcp_eager_limit",
    .default_value = 512_KiB,
    .max = 1_GiB,
    .help =
        "Largest message sent before its receive is posted. Raising it saves a round trip and costs the receiver "
        "memory. The default falls above 128 ranks, as far as 128KiB, and is 128KiB over several rails."};
constexpr ListParameter if_include{
    .name = "btl_tcp_if_include",
    .help = "The only interfaces to use, by name or subnet, such as eth0 or 10.1.0.0/16. By default, all that are up.",
    .check = check_interface_item,
    .conflicts_with = "btl_tcp_if_exclude"};
constexpr ListParameter if_exclude{
    .name = "btl_tcp_if_exclude", .help = "Interfaces not to use, by name or subnet.", .check = check_interface_item};
constexpr IntegerParameter port_min{
    .name = "btl_tcp_port_min",
    .max = 65535,
    .help = "Lowest port to listen on. Each rank of a host takes one. 0 leaves the choice to the kernel."};
constexpr IntegerParameter port_max{.name = "btl_tcp_port_max",
                                    .default_value = 65535,
                                    .min = 1,
                                    .max = 65535,
                                    .help = "Highest port to listen on. Needs btl_tcp_port_min."};
constexpr DurationParameter connect_timeout{
    .name = "btl_tcp_connect_timeout",
    .default_value = std::chrono::seconds(30),
    .min = std::chrono::milliseconds(1),
    .max = std::chrono::hours(1),
    .help =
        "How long a peer's host may take to answer a new connection. The rank itself may take as long as it likes."};
constexpr SizeParameter sndbuf{
    .name = "btl_tcp_sndbuf",
    .max = 1_GiB,
    .help = "Each socket's send buffer, up to net.core.wmem_max. 0 lets the kernel tune it."};
constexpr SizeParameter rcvbuf{
    .name = "btl_tcp_rcvbuf",
    .max = 1_GiB,
    .help = "Each socket's receive buffer, up to net.core.rmem_max. 0 lets the kernel tune it."};

}  // namespace weft::tcp::parameter
