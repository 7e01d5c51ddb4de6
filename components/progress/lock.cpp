#include <algorithm>
#include <mutex>
#include <utility>
#include <vector>

#include <pthread.h>
#include <sched.h>

#include <weft/core/registry.hpp>
#include <weft/progress/fence.hpp>
#include <weft/progress/internal.hpp>
#include <weft/progress/lock.hpp>

namespace weft::progress {
namespace detail {

constinit thread_local ThreadState this_thread [[gnu::tls_model("initial-exec")]]{};
constinit std::atomic<ThreadState*> favoured = nullptr;
constinit std::atomic<bool> due_on_leaving = false;

}  // namespace detail

using detail::favoured;
using detail::this_thread;

namespace {

/// Held by a thread that has the lock without the bias, and by one that grants or revokes the bias.
constinit std::mutex unbiased;

constinit Immortal<std::vector<std::pair<void (*)(void*), void*>>> deferred;

/// Decides when a thread has been alone for long enough. Revoking interrupts other cores, so threads that really run
/// side by side make it wait longer each time.
class BiasPolicy {
 public:
  bool earned_by(const ThreadState& thread) noexcept {
    streak_ = std::exchange(last_, &thread) == &thread ? streak_ + 1 : 0;
    return streak_ >= needed_;
  }
  void revoked(bool was_in_use) noexcept {
    needed_ = was_in_use ? std::min(4 * needed_, longest) : std::max(needed_ / 2, shortest);
  }

 private:
  static constexpr unsigned shortest = 8;
  static constexpr unsigned longest = 8192;

  const ThreadState* last_ = nullptr;
  unsigned streak_ = 0;
  unsigned needed_ = shortest;
};

constinit BiasPolicy policy;

void revoke_bias() noexcept {
  ThreadState* holder = favoured.exchange(nullptr);
  if (holder == nullptr || holder == &this_thread) return;
  heavy_fence(FenceScope::threads);
  policy.revoked(holder->biased_depth.load(std::memory_order_relaxed) != 0);
  while (holder->biased_depth.load(std::memory_order_acquire) != 0) sched_yield();
}

void grant_bias() noexcept {
  // A thread's state dies with it, so it must not stay favoured.
  static const pthread_key_t on_thread_exit = [] {
    pthread_key_t key{};
    pthread_key_create(&key, [](void* leaving) {
      const std::lock_guard lock(unbiased);
      if (favoured.load() == leaving) favoured.store(nullptr);
    });
    return key;
  }();
  if (pthread_setspecific(on_thread_exit, &this_thread) == 0) favoured.store(&this_thread, std::memory_order_release);
}

}  // namespace

bool can_fence_threads() noexcept {
  static const bool enabled = enable_heavy_fence(FenceScope::threads);
  return enabled;
}

// Enabling the fence is instant while a process has one thread, and takes milliseconds afterwards.
[[maybe_unused]] static const bool enabled_at_load = can_fence_threads();

void detail::enter_unbiased() noexcept {
  this_thread.biased_depth.store(0, std::memory_order_release);
  if (this_thread.shared_depth++ > 0) return;
  unbiased.lock();
  revoke_bias();
}

void detail::leave_unbiased() noexcept {
  if (--this_thread.shared_depth > 0) return;
  if (policy.earned_by(this_thread) && can_fence_threads()) grant_bias();
  unbiased.unlock();
}

Unlocked::Unlocked() noexcept {
  wake_satisfied();
  if (this_thread.shared_depth > 0) {
    depth_ = std::exchange(this_thread.shared_depth, 1);
    detail::leave_unbiased();
  } else {
    depth_ = this_thread.biased_depth.load(std::memory_order_relaxed);
    this_thread.biased_depth.store(0, std::memory_order_release);
  }
}

Unlocked::~Unlocked() {
  for (; depth_ > 0; --depth_) Guard::enter();
}

void defer(void (*function)(void*), void* argument) {
  deferred->emplace_back(function, argument);
  detail::due_on_leaving.store(true, std::memory_order_relaxed);
}

void run_deferred() noexcept {
  while (!deferred->empty()) {
    const auto calls = std::exchange(*deferred, {});
    const Unlocked unlocked;
    for (const auto& [function, argument] : calls) function(argument);
  }
}

void detail::before_leaving() noexcept {
  const auto depth = [] { return this_thread.biased_depth.load(std::memory_order_relaxed) + this_thread.shared_depth; };
  if (!deferred->empty() && depth() == 1 && !on_helper_thread()) run_deferred();
  if (holding) poll_within(prompt);
  due_on_leaving.store(has_sleepers() || !deferred->empty(), std::memory_order_relaxed);
  wake_satisfied();
  set_helper();
}

}  // namespace weft::progress
