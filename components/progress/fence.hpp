// An asymmetric fence. Two sides each store a flag and then load the other's, and must not both miss. The side that
// runs often needs only a compiler fence if the rare side has the kernel interrupt it.
#pragma once

#include <atomic>

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace weft::progress {

enum class FenceScope : bool { threads, processes };

/// Lets heavy_fence() reach this process. False if the kernel refuses; both sides then need ordinary fences.
inline bool enable_heavy_fence(FenceScope scope) noexcept {
  const int command = scope == FenceScope::threads ? MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED
                                                   : MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED;
  return syscall(SYS_membarrier, command, 0, 0) == 0;
}

/// Acts as a full fence on every running thread of this process, or of all that enabled it.
inline void heavy_fence(FenceScope scope) noexcept {
  const int command = scope == FenceScope::threads ? MEMBARRIER_CMD_PRIVATE_EXPEDITED : MEMBARRIER_CMD_GLOBAL_EXPEDITED;
  syscall(SYS_membarrier, command, 0, 0);
}

/// Loads a flag that a peer sets before it sleeps, after the store that it would sleep through. The sleeper's heavy
/// fence orders the two, if both ranks have one.
template <class T>
T load_after_store(const std::atomic<T>& flag, bool needs_fence) noexcept {
  if (needs_fence) [[unlikely]] {
    __sync_synchronize();
  }
  std::atomic_signal_fence(std::memory_order_seq_cst);
  return flag.load(std::memory_order_relaxed);
}

/// Keeps the processor from starting the loads that follow on a guess.
inline void stop_speculation() noexcept {
#if defined(__x86_64__)
  __builtin_ia32_lfence();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

}  // namespace weft::progress
