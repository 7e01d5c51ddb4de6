// The engine lock, which guards the whole library.
//
// It is biased to one thread, which enters and leaves with plain stores. Another thread revokes the bias with
// membarrier(2); the lock is then an ordinary one, until some thread has had it to itself for a while.
#pragma once

#include <atomic>
#include <cstdint>

namespace weft::progress {

struct ThreadState {
  /// How many Guards this thread holds by virtue of the bias. Read by a thread that revokes it.
  std::atomic<std::uint32_t> biased_depth;
  /// How many it holds the ordinary way.
  std::uint32_t shared_depth;
  /// The MPI call that it entered last.
  const char* call;
};

namespace detail {

extern constinit thread_local ThreadState this_thread [[gnu::tls_model("initial-exec")]];
extern std::atomic<ThreadState*> favoured;
/// Whether something is due before the lock is let go: a waiter to wake, the helper to set, a deferred call.
extern std::atomic<bool> due_on_leaving;

void enter_unbiased() noexcept;
void leave_unbiased() noexcept;
void before_leaving() noexcept;

}  // namespace detail

inline void name_call(const char* call) noexcept { detail::this_thread.call = call; }
inline const char* last_call() noexcept { return detail::this_thread.call; }

/// Holds the engine lock. A thread may hold several, as when a user's callback calls MPI.
class Guard {
 public:
  Guard() noexcept { enter(); }
  ~Guard() { leave(); }
  Guard(const Guard&) = delete;
  Guard& operator=(const Guard&) = delete;

  static void enter() noexcept {
    ThreadState& self = detail::this_thread;
    if (const std::uint32_t depth = self.biased_depth.load(std::memory_order_relaxed); depth != 0) [[unlikely]] {
      return self.biased_depth.store(depth + 1, std::memory_order_relaxed);  // a revoker waits for the outer Guard
    }
    self.biased_depth.store(1, std::memory_order_relaxed);  // a constant, so that no call waits on the last one's store
    std::atomic_signal_fence(std::memory_order_seq_cst);    // the revoker's membarrier makes this a real fence
    if (detail::favoured.load(std::memory_order_acquire) != &self) [[unlikely]] {
      detail::enter_unbiased();
    }
  }

  static void leave() noexcept {
    if (detail::due_on_leaving.load(std::memory_order_relaxed)) [[unlikely]] {
      detail::before_leaving();
    }
    ThreadState& self = detail::this_thread;
    const std::uint32_t depth = self.biased_depth.load(std::memory_order_relaxed);
    if (depth == 1) [[likely]] {
      self.biased_depth.store(0, std::memory_order_release);
    } else if (depth == 0) {
      detail::leave_unbiased();
    } else {
      self.biased_depth.store(depth - 1, std::memory_order_release);
    }
  }
};

/// Has one of the program's functions called without the lock, when one of its threads next leaves MPI. For a
/// destructor, since the last use of an object may end in the middle of a poll, or on the helper thread.
void defer(void (*function)(void*), void* argument);
/// Makes those calls now. Not from within a poll.
void run_deferred() noexcept;

/// Lets go of every Guard that this thread holds, for as long as it lives.
class Unlocked {
 public:
  Unlocked() noexcept;
  ~Unlocked();
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;

 private:
  std::uint32_t depth_;
};

}  // namespace weft::progress
