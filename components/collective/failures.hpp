#pragma once

#include <optional>

#include <weft/core/mpi_error.hpp>

namespace weft::collective {

/// What has gone wrong in one rank's part of a call, over all its stages.
class Failures {
 public:
  /// A send that fails harms only its receiver. After any other failure, this rank's data is not fit to be passed on.
  void note(const MpiError& error, bool of_send = false) {
    if (!first_) first_ = error;
    lacks_data_ |= !of_send;
  }

  /// The one that the call reports.
  const std::optional<MpiError>& first() const noexcept { return first_; }
  bool lacks_data() const noexcept { return lacks_data_; }

  void throw_if_any() const {
    if (first_) throw MpiError(*first_);
  }

 private:
  std::optional<MpiError> first_;
  bool lacks_data_ = false;
};

}  // namespace weft::collective
