#pragma once

namespace weft::progress {

/// Suspends the poll that this thread may be in, so that others can poll while it lets go of the engine lock. Made and
/// destroyed under the lock. The source that is being polled must be ready to be polled again meanwhile.
class Interlude {
 public:
  Interlude() noexcept;
  ~Interlude();
  Interlude(const Interlude&) = delete;
  Interlude& operator=(const Interlude&) = delete;

 private:
  bool was_polling_;
};

}  // namespace weft::progress
