#pragma once

#include <cstdint>

namespace weft {

/// A communicator carries two kinds of messages, which never match each other.
enum class Channel : std::uint8_t { user, collective };

}  // namespace weft
