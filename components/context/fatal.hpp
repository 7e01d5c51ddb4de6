#pragma once

#include <weft/context/context.hpp>

namespace weft {

/// A second base of the error handlers that end the job.
class Fatal {
 public:
  virtual ~Fatal() = default;
};

inline bool errors_are_fatal(const Context& context) noexcept {
  return context.error_handler == nullptr || dynamic_cast<const Fatal*>(&*context.error_handler) != nullptr;
}

}  // namespace weft
