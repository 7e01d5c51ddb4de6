// Polling, and waiting until there is work. Everything here is called under the engine lock.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include <weft/core/ranks.hpp>
#include <weft/progress/source.hpp>

namespace weft::progress {

/// Has a source polled for as long as it lives. Neither made nor destroyed from within a poll.
class Registration {
 public:
  explicit Registration(Source& source);
  ~Registration();
  Registration(const Registration&) = delete;
  Registration& operator=(const Registration&) = delete;

 private:
  Source& source_;
};

/// Polls the sources once, and returns how many things happened. Does nothing if called from within a poll.
std::size_t poll() noexcept;

/// For a source that is being polled: whether a wait or test is polling, and has what it came for. Work that would cost
/// less a little later may then be left for the next poll.
bool wait_is_over() noexcept;

/// What a wait is for, to be told if the job hangs: a request, a message, or a rank's part in a collective.
struct Subject {
  static constexpr std::uint32_t none = ~0U;

  std::uint32_t request = none;  ///< Its id.
  std::uint32_t context = none;  ///< The id of the message's communicator.
  int peer = proc_null;          ///< A world rank, or any_source.
  int tag = any_tag;
};

struct Blocked {
  const char* call;
  Subject subject;
};

/// The program's threads that have been waiting for more than a moment.
std::vector<Blocked> blocked_threads();

/// How long waits have lasted in all, leaving out the first few polls of each.
Clock::duration time_waited() noexcept;

class Waiter;

namespace detail {

extern bool holding;
void flush_sources();

/// A waiter's predicate, in a form that another thread can evaluate.
struct Condition {
  bool (*holds)(void* predicate);
  void* predicate;

  template <class Predicate>
  static Condition of(Predicate& done) noexcept {
    return {[](void* own) -> bool { return (*static_cast<Predicate*>(own))(); }, &done};
  }
};

bool poll_politely(Condition condition);

/// One thread's wait: it spins briefly, then yields, then sleeps until woken.
class Wait {
 public:
  Wait(Condition condition, Subject subject) noexcept : condition_(condition), subject_(subject) {}
  ~Wait() {
    if (waiter_ != nullptr) [[unlikely]] {
      end();
    }
  }
  Wait(const Wait&) = delete;
  Wait& operator=(const Wait&) = delete;

  /// Returns once something may have changed.
  void step();

 private:
  void idle();
  Clock::time_point count_time() noexcept;
  void end() noexcept;

  Condition condition_;
  Subject subject_;
  std::uint32_t idle_polls_ = 0;
  Clock::time_point idle_since_;
  Clock::time_point counted_until_;
  Waiter* waiter_ = nullptr;  // made when the thread first gives up its core
};

}  // namespace detail

/// Sends whatever the transports hold back. Every blocking call and every wait does this before it returns.
inline void flush() {
  if (detail::holding) [[unlikely]] {
    detail::flush_sources();
  }
}

/// Makes progress until `done()`, letting go of the engine lock in between so that other threads can call.
/// `done` is cheap, does not throw, and may be evaluated any number of times, by any thread that holds the lock. It has
/// just been true when this returns. Not to be called from within a poll.
template <class Predicate>
void wait_until(Predicate done, Subject subject = {}) {
  if (!done()) {
    detail::Wait wait(detail::Condition::of(done), subject);
    do {
      wait.step();
    } while (!done());
  }
  flush();
}

/// Polls once and flushes, for a test or probe that the program may be calling in a loop, so it yields now and then if
/// idle. `done` says whether the caller has what it came for. Returns whether anything may have changed.
template <class Predicate>
bool poll_politely(Predicate done) {
  return detail::poll_politely(detail::Condition::of(done));
}

/// Sets how waits begin: whether they hardly spin because ranks outnumber cores, and how long they stay awake.
void set_patience(bool crowded, Clock::duration awake) noexcept;

/// Whether ranks outnumber cores, so that spinning only keeps another from running.
bool crowded() noexcept;

/// Whether the caller is the helper thread, on which none of the program's own code may run.
bool on_helper_thread() noexcept;

/// Ends the helper thread, if there is one. Called before the sources go.
void stop_helper();

}  // namespace weft::progress
