// How threads wait. Of those that sleep, one (the watcher) sleeps on the sources' descriptors and the rest on a
// semaphore each. Whoever makes a sleeper's condition true wakes that one alone.
#include <algorithm>
#include <cerrno>

#include <semaphore.h>
#include <sys/eventfd.h>

#include <weft/core/list.hpp>
#include <weft/core/pool.hpp>
#include <weft/core/registry.hpp>
#include <weft/framework/descriptor.hpp>
#include <weft/framework/error.hpp>
#include <weft/progress/internal.hpp>
#include <weft/progress/lock.hpp>
#include <weft/progress/reticence.hpp>
#include <weft/progress/yielding.hpp>

namespace weft::progress {

using namespace std::chrono_literals;

constinit bool detail::answer_expected = false;

namespace {

/// A waiter keeps its core for this long, if it has one to itself.
constexpr Clock::duration spin_time = 15us;
constexpr Clock::duration first_nap = 50us;
constexpr Clock::duration longest_nap = 2ms;
constexpr Clock::duration longest_sleep = 1s;
/// Idle polls between two looks at the clock.
constexpr std::uint32_t clock_period = 64;

constinit Clock::duration waited{};
constinit bool is_crowded = false;
constinit Clock::duration awake_time = 1ms;
constinit Reticence reticence;

/// On a shared core, a peer that is running on another may answer sooner than a yield would return. A spin that was in
/// vain is tried again only now and then.
bool spin_succeeds(const detail::Condition& condition) noexcept {
  constexpr unsigned polls = 128;
  constexpr unsigned retry_period = 64;
  static constinit unsigned waits_to_skip = 0;
  if (waits_to_skip > 0) {
    --waits_to_skip;
    return false;
  }
  for (unsigned poll = 0; poll < polls; ++poll) {
    if (poll_likeliest(condition) > 0 || condition.holds(condition.predicate)) return true;
  }
  waits_to_skip = retry_period;
  return false;
}

[[gnu::noinline]] std::size_t poll_for_answer(const detail::Condition& condition) noexcept {
  detail::answer_expected = false;
  const auto poll = [&] { return poll_likeliest(condition); };
  return is_crowded ? poll() : reticence.first_look(poll);
}

}  // namespace

/// A thread that has given up its core at least once in its present wait.
class Waiter : public Listed<> {
 public:
  explicit Waiter(detail::Condition condition, Subject subject = {});
  ~Waiter();

  bool satisfied() const { return condition_.holds(condition_.predicate); }
  Blocked blocked() const noexcept { return {call_, subject_}; }
  bool asleep() const noexcept { return asleep_; }
  void sleep(Clock::duration& nap);
  void wake() noexcept;

  Clock::duration next_nap = first_nap;

 private:
  void watch(Clock::duration& nap);
  void follow();
  void fall_asleep() noexcept;

  detail::Condition condition_;
  Subject subject_;
  const char* call_ = last_call();  // null on the helper thread
  sem_t woken_{};
  bool asleep_ = false;
};

namespace {

struct Waiters {
  List<Waiter> all;
  Pool<Waiter> pool;
  Waiter* watcher = nullptr;
  std::size_t asleep = 0;
  Descriptor alarm;  // an eventfd that ends the watcher's sleep
};

Immortal<Waiters> waiters;

bool others_can_run(const Waiter* self) {
  return std::ranges::any_of(waiters->all, [&](const Waiter& other) { return &other != self && other.satisfied(); });
}

bool lock_is_wanted() noexcept { return detail::favoured.load(std::memory_order_relaxed) != &detail::this_thread; }

}  // namespace

Waiter::Waiter(detail::Condition condition, Subject subject) : condition_(condition), subject_(subject) {
  sem_init(&woken_, 0, 0);
  waiters->all.push_back(*this);
}

Waiter::~Waiter() {
  waiters->all.erase(waiters->all.iterator_to(*this));
  sem_destroy(&woken_);
  const bool nobody_polls = waiters->watcher == nullptr && std::ranges::all_of(waiters->all, &Waiter::asleep);
  if (nobody_polls && !waiters->all.empty()) waiters->all.front().wake();
}

void Waiter::sleep(Clock::duration& nap) { waiters->watcher == nullptr ? watch(nap) : follow(); }

void Waiter::watch(Clock::duration& nap) {
  if (!waiters->alarm) waiters->alarm = Descriptor(checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "make an eventfd"));
  std::vector<pollfd> descriptors{{waiters->alarm.get(), POLLIN, 0}};
  const Clock::duration limit = std::min(prepare_sources(descriptors, nap), longest_sleep);
  nap = std::min(2 * nap, longest_nap);
  if (limit > 0s && !satisfied()) {
    const timespec timeout = to_timespec(limit);
    wake_satisfied();
    waiters->watcher = this;
    fall_asleep();
    {
      const Unlocked unlocked;
      ppoll(descriptors.data(), descriptors.size(), &timeout, nullptr);
    }
    waiters->watcher = nullptr;
    if (std::exchange(asleep_, false)) {
      --waiters->asleep;
    } else {
      eventfd_t rings = 0;
      eventfd_read(waiters->alarm.get(), &rings);
    }
  }
  wake_sources();
}

void Waiter::follow() {
  rouse_watcher();  // this thread may have started things that the sources were not prepared for
  fall_asleep();
  const Unlocked unlocked;
  while (sem_wait(&woken_) != 0 && errno == EINTR) {
  }
}

void Waiter::fall_asleep() noexcept {
  asleep_ = true;
  ++waiters->asleep;
  detail::due_on_leaving.store(true, std::memory_order_relaxed);
}

void Waiter::wake() noexcept {
  if (!std::exchange(asleep_, false)) return;
  --waiters->asleep;
  if (this == waiters->watcher) {
    eventfd_write(waiters->alarm.get(), 1);
  } else {
    sem_post(&woken_);
  }
}

bool has_sleepers() noexcept { return waiters->asleep > 0; }

void wake_satisfied() noexcept {
  if (!has_sleepers()) return;
  for (Waiter& waiter : waiters->all) {
    if (waiter.asleep() && waiter.satisfied()) waiter.wake();
  }
}

void rouse_watcher() noexcept {
  if (waiters->watcher != nullptr) waiters->watcher->wake();
}

bool watch_for_program(Clock::duration& nap) {
  if (!waiters->all.empty()) {
    rouse_watcher();
    return false;
  }
  // Only a thread that holds the lock evaluates a condition, so if another one does, the program is back.
  struct Vigil {
    const ThreadState* helper = &detail::this_thread;
    bool relieved = false;
  } vigil;
  const auto relieved = [](void* data) {
    auto& [helper, was_relieved] = *static_cast<Vigil*>(data);
    return was_relieved |= helper != &detail::this_thread;
  };
  nap = std::max(nap, first_nap);
  Waiter({relieved, &vigil}).sleep(nap);
  return !vigil.relieved;
}

void detail::Wait::step() {
  if ((answer_expected ? poll_for_answer(condition_) : poll_likeliest(condition_)) > 0) {
    idle_polls_ = 0;
  } else if (++idle_polls_ % clock_period == 0 || waiter_ != nullptr || is_crowded) {
    idle();
  }
  if (lock_is_wanted() || has_sleepers()) [[unlikely]] {
    const Unlocked unlocked;
  }
}

void detail::Wait::idle() {
  if (poll() > 0 || (is_crowded && waiter_ == nullptr && spin_succeeds(condition_))) idle_polls_ = 0;
  if (idle_polls_ == 0 || condition_.holds(condition_.predicate)) return;
  const Clock::time_point now = count_time();
  postpone_helper(now);
  if (idle_polls_ <= (waiter_ != nullptr || is_crowded ? 1 : clock_period)) idle_since_ = now;
  const Clock::duration idle_time = now - idle_since_;
  if (idle_time < spin_time && !is_crowded && !others_can_run(waiter_)) return;

  if (waiter_ == nullptr) waiter_ = &waiters->pool.make(condition_, subject_);
  if (idle_time < awake_time) {
    waiter_->next_nap = first_nap;
    give_way();
  } else {
    waiter_->sleep(waiter_->next_nap);
    if (poll() > 0) idle_polls_ = 0;
  }
}

Clock::time_point detail::Wait::count_time() noexcept {
  const Clock::time_point now = Clock::now();
  if (counted_until_ != Clock::time_point()) waited += now - counted_until_;
  return counted_until_ = now;
}

void detail::Wait::end() noexcept {
  count_time();
  waiters->pool.recycle(*waiter_);
}

Clock::duration time_waited() noexcept { return waited; }

std::vector<Blocked> blocked_threads() {
  std::vector<Blocked> threads;
  for (const Waiter& waiter : waiters->all) {
    if (waiter.blocked().call != nullptr) threads.push_back(waiter.blocked());
  }
  return threads;
}

bool crowded() noexcept { return is_crowded; }

void set_patience(bool crowded, Clock::duration awake) noexcept {
  is_crowded = crowded;
  awake_time = awake;
}

}  // namespace weft::progress
