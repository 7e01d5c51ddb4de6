#pragma once

#include <weft/btl/transport.hpp>

namespace weft::btl {

/// What a Receiver may also be; ask with dynamic_cast. A payload that nothing waits for has to be copied twice, so a
/// transport may leave it where it is for a moment.
class Foresight {
 public:
  /// False only if nothing that is under way could advance through a fragment from `peer`.
  virtual bool expects_from(Peer peer) = 0;

 protected:
  ~Foresight() = default;
};

}  // namespace weft::btl
