#pragma once

#include <weft/core/object.hpp>

namespace weft {

/// What an error leads to. Only the entry points act on one, and they derive the kind that calls a user's function.
class ErrorHandler : public Object<ErrorHandler> {
 public:
  virtual ~ErrorHandler() = default;

  static Immortal<Registry<Object<ErrorHandler>>> registry;
};

}  // namespace weft
