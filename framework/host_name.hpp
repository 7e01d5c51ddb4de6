#pragma once

#include <string>

#include <sys/utsname.h>

#include <weft/framework/error.hpp>

namespace weft {

inline utsname describe_host() {
  utsname system{};
  checked(uname(&system), "read the host's name");
  return system;
}

inline std::string host_name() { return describe_host().nodename; }

}  // namespace weft
