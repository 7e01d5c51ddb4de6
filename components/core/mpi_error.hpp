#pragma once

#include <cstdint>
#include <utility>

#include <weft/framework/error.hpp>

namespace weft {

/// The standard's error classes that the library itself raises. Each ABI maps them to its own numbers.
enum class ErrorClass : std::uint8_t {
  abi,
  arg,
  base,
  buffer,
  comm,
  count,
  dims,
  errhandler,
  group,
  info,
  info_key,
  info_nokey,
  info_value,
  intern,
  keyval,
  no_mem,
  op,
  other,
  proc_aborted,
  rank,
  request,
  root,
  size,
  tag,
  topology,
  truncate,
  type,
  unsupported_datarep,
  unsupported_operation,
  value_too_large,
};

/// Thrown inside the library; the entry point that catches it adds the call and the rank, and runs the error handler.
class MpiError : public Error {
 public:
  template <class... Args>
  MpiError(ErrorClass error_class, fmt::format_string<Args...> text, Args&&... args)
      : Error(text, std::forward<Args>(args)...), class_(error_class) {}

  ErrorClass error_class() const noexcept { return class_; }

 private:
  ErrorClass class_;
};

}  // namespace weft
