#pragma once

#include <string>

#include <sys/utsname.h>

#include <weft/framework/error.hpp>

namespace weft {

inline std::string host_name() {
  utsname system{};
  checked(uname(&system), "read the host's name");
  return system.nodename;
}

}  // namespace weft
