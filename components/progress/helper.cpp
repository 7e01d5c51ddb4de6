// The helper thread, which polls while the program computes. It starts on first need and then sleeps on a timer.
#include <algorithm>
#include <csignal>
#include <memory>
#include <mutex>
#include <thread>

#include <pthread.h>
#include <sys/timerfd.h>

#include <weft/framework/descriptor.hpp>
#include <weft/framework/error.hpp>
#include <weft/framework/log.hpp>
#include <weft/progress/fence.hpp>
#include <weft/progress/internal.hpp>
#include <weft/progress/lock.hpp>

namespace weft::progress {

constinit std::atomic<Clock::duration> wanted_within = Source::forever;

namespace {

/// The limit that the timer is running for; `forever` if it is not.
constinit std::atomic<Clock::duration> armed_for = Source::forever;

constinit thread_local bool is_helper [[gnu::tls_model("initial-exec")]] = false;

/// Asks the scheduler for short turns, which lets this thread cut in on a program that computes on the same core.
void ask_for_short_turns() noexcept {
  struct {
    std::uint32_t size, policy;
    std::uint64_t flags;
    std::int32_t nice;
    std::uint32_t priority;
    std::uint64_t runtime_ns, deadline_ns, period_ns;
  } attributes{};
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0) return;
  attributes.runtime_ns = 100'000;
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

class Helper {
 public:
  Helper() : timer_(checked(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), "make a timer")) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);  // signals are the program's business
    const std::unique_ptr<sigset_t, void (*)(sigset_t*)> restore(
        &before, [](sigset_t* mask) { pthread_sigmask(SIG_SETMASK, mask, nullptr); });
    thread_ = std::thread([this] { run(); });
  }

  ~Helper() {
    {
      const std::lock_guard lock(timer_mutex_);
      stopping_ = true;
      fire_after(Clock::duration(1));
    }
    const Unlocked unlocked;
    thread_.join();
  }

  void arm() noexcept {
    const std::lock_guard lock(timer_mutex_);
    arm_for(wanted_within.load());
  }

  /// A timer that is about to fire for nothing is set again, which costs far less than its waking this thread. Now and
  /// then it is left to fire, and so to find out whether it is still wanted.
  void postpone(Clock::time_point now) noexcept {
    constexpr unsigned most_postponements = 32;
    if (now < postpone_from_.load(std::memory_order_relaxed)) return;
    const std::lock_guard lock(timer_mutex_);
    postpone_from_.store(Clock::time_point::max(), std::memory_order_relaxed);
    if (armed_for.load() != Source::forever && ++postponements_ % most_postponements != 0) arm_for(armed_for.load());
  }

 private:
  void run() {
    is_helper = true;
    pthread_setname_np(pthread_self(), "weft-helper");
    ask_for_short_turns();
    for (std::uint64_t expiries = 0; !stopping_;) {
      if (read(timer_.get(), &expiries, sizeof expiries) > 0 && is_needed()) stand_in();
    }
  }

  /// Runs when the timer fires. Takes no engine lock, so a program that keeps polling keeps its bias.
  bool is_needed() {
    const std::lock_guard lock(timer_mutex_);
    if (stopping_) return false;
    const bool program_away = program_polls.load() == polls_when_armed_;
    if (program_away || wanted_within.load() > armed_for.load()) {
      armed_for.store(Source::forever);
      if (can_fence_threads()) heavy_fence(FenceScope::threads);  // pairs with poll_within()
    }
    const Clock::duration wanted = std::min(wanted_within.load(), armed_for.load());
    if (wanted == Source::forever) return false;
    if (!program_away) arm_for(wanted);
    return program_away;
  }

  void stand_in() {
    const Guard guard;
    const std::uint32_t polls = program_polls.load();
    Clock::duration nap{};
    for (bool needed = true; needed && !stopping_ && program_polls.load() == polls;) {
      if (poll_all() > 0) {
        nap = {};
        const Unlocked unlocked;
      } else {
        needed = wanted_within.load() != Source::forever && watch_for_program(nap);
      }
    }
    poll_all();  // the sources say again what they still want, and leaving sets the timer for that
  }

  // The program may poll just after one look, so it takes two to find it away.
  void arm_for(Clock::duration limit) noexcept {
    if (stopping_) return;
    armed_for.store(limit);
    polls_when_armed_ = program_polls.load();
    postpone_from_.store(Clock::now() + limit / 4, std::memory_order_relaxed);
    fire_after(std::max(limit * 2 / 5, Clock::duration(1)));
  }

  void fire_after(Clock::duration delay) noexcept {
    const itimerspec setting{.it_value = to_timespec(delay)};
    timerfd_settime(timer_.get(), 0, &setting, nullptr);
  }

  Descriptor timer_;
  std::mutex timer_mutex_;  // guards the timer, armed_for and polls_when_armed_; never held while taking the lock
  std::uint32_t polls_when_armed_ = 0;
  unsigned postponements_ = 0;
  std::atomic<Clock::time_point> postpone_from_ = Clock::time_point::max();
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

/// Owned, but not destroyed at exit: a program may leave without MPI_Finalize, or fork.
constinit Helper* helper = nullptr;
constinit bool helper_allowed = true;

}  // namespace

void poll_within(Clock::duration limit) noexcept {
  if (limit >= wanted_within.load(std::memory_order_relaxed)) return;
  if (limit <= soon) stir();
  wanted_within.store(limit, std::memory_order_relaxed);
  static const bool asymmetric = can_fence_threads();
  asymmetric ? std::atomic_signal_fence(std::memory_order_seq_cst) : wanted_within.store(limit);
  if (limit < armed_for.load()) detail::due_on_leaving.store(true, std::memory_order_relaxed);
}

void set_helper() noexcept {
  if (!helper_allowed || wanted_within.load() >= armed_for.load()) return;
  try {
    if (helper == nullptr) helper = new Helper;
    helper->arm();
  } catch (const std::exception& error) {
    helper_allowed = false;
    log::warning("messages will advance only during MPI calls, since there can be no helper thread: {}", error.what());
  }
}

void postpone_helper(Clock::time_point now) noexcept {
  if (helper != nullptr) helper->postpone(now);
}

bool on_helper_thread() noexcept { return is_helper; }

void stop_helper() {
  helper_allowed = false;
  delete std::exchange(helper, nullptr);
}

}  // namespace weft::progress
