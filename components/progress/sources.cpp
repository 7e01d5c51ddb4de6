#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <exception>
#include <utility>

#include <weft/core/registry.hpp>
#include <weft/framework/log.hpp>
#include <weft/progress/interlude.hpp>
#include <weft/progress/internal.hpp>
#include <weft/progress/lock.hpp>
#include <weft/progress/yielding.hpp>

namespace weft::progress {

constinit bool detail::holding = false;
constinit bool detail::stirred = false;
constinit const Source* detail::standing_by = nullptr;
constinit std::atomic<std::uint32_t> program_polls = 0;

namespace {

struct Entry {
  Source* source;
  int descriptor;
  bool prepared = false;
  bool stands_by = false;
};

class Rounds {
 public:
  bool is_due() const noexcept { return coarse_tick() != tick_ || polls() - polls_ >= period; }
  bool begin_if_due() noexcept {
    if (!is_due()) return false;
    tick_ = coarse_tick();
    polls_ = polls();
    tests_until_look_ = 1;
    looks_ = 0;
    return true;
  }
  // Only some polls look at the clock.
  bool is_due_at(std::uint32_t count) const noexcept { return count % clock_period == 0 && is_due(); }
  /// The first tests after a round all do, since the program may be pausing between them.
  bool is_due_at_test() noexcept {
    if (--tests_until_look_ > 0) return false;
    tests_until_look_ = ++looks_ < first_tests ? 1 : clock_period;
    return is_due();
  }
  void make_due() noexcept { tick_ = -1; }

 private:
  static constexpr std::uint32_t period = 4096;
  static constexpr std::uint32_t clock_period = 8;
  static constexpr std::uint32_t first_tests = 16;

  static std::uint32_t polls() noexcept { return program_polls.load(std::memory_order_relaxed); }
  /// Changes every few milliseconds, and takes a few nanoseconds to read.
  static long coarse_tick() noexcept {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_nsec;
  }

  long tick_ = -1;
  std::uint32_t polls_ = 0;
  std::uint32_t tests_until_look_ = 1;
  std::uint32_t looks_ = 0;  // by tests, since the last round
};

constinit Immortal<std::vector<Entry>> entries;
/// Those of them that do not stand by.
constinit Immortal<std::vector<Source*>> alert;
constinit Rounds rounds;
constinit bool polling = false;
constinit bool in_round = false;
/// Of the wait or test that this thread is polling for, if it is.
constinit thread_local const detail::Condition* awaited [[gnu::tls_model("initial-exec")]] = nullptr;

/// The source of the last event, and how many times running it was that one.
constinit Source* likeliest = nullptr;
constinit unsigned likeliest_streak = 0;

/// What a source throws cannot be pinned on the call that happened to poll, and leaves its state in doubt.
[[noreturn, gnu::cold]] void exit_for(const std::exception& error) noexcept {
  log::error("{}", error.what());
  std::fflush(nullptr);
  std::_Exit(EXIT_FAILURE);
}

template <class Work>
[[gnu::always_inline]] inline std::size_t exclusively(Work work) noexcept {
  if (polling) return 0;
  polling = true;
  try {
    const std::size_t events = work();
    polling = false;
    return events;
  } catch (const std::exception& error) {
    exit_for(error);
  }
}

std::uint32_t count_poll() noexcept {
  const std::uint32_t count = program_polls.load(std::memory_order_relaxed) + 1;
  program_polls.store(count, std::memory_order_relaxed);
  return count;
}

void list_alert() {
  alert->clear();
  for (const Entry& entry : *entries) {
    if (!entry.stands_by) alert->push_back(entry.source);
  }
}

std::size_t poll_one(Source& source) {
  const std::size_t events = source.poll();
  if (events > 0) likeliest_streak = std::exchange(likeliest, &source) == &source ? likeliest_streak + 1 : 0;
  return events;
}

/// Passes over the sources that stand by, unless they are due.
[[gnu::always_inline]] inline std::size_t poll_due(bool round_is_due) noexcept {
  if (round_is_due || detail::stirred) return poll_all();
  const std::size_t events = exclusively([] {
    std::size_t sum = 0;
    for (std::size_t i = 0; i < alert->size(); ++i) sum += poll_one(*(*alert)[i]);  // NOLINT: as in poll_all()
    return sum;
  });
  return detail::stirred ? events + poll_all() : events;
}

class Awaiting {
 public:
  explicit Awaiting(const detail::Condition& condition) noexcept { awaited = &condition; }
  ~Awaiting() { awaited = nullptr; }
  Awaiting(const Awaiting&) = delete;
  Awaiting& operator=(const Awaiting&) = delete;
};

}  // namespace

Registration::Registration(Source& source) : source_(source) {
  entries->push_back({&source, source.descriptor()});
  list_alert();
  rouse_watcher();
}

Registration::~Registration() {
  std::erase_if(*entries, [this](const Entry& entry) { return entry.source == &source_; });
  std::erase(*alert, &source_);
  likeliest_streak = 0;
}

Interlude::Interlude() noexcept : was_polling_(std::exchange(polling, false)) {}
Interlude::~Interlude() { polling = was_polling_; }

std::size_t poll_all() noexcept {
  return exclusively([] {
    detail::holding = detail::stirred = false;
    wanted_within.store(Source::forever, std::memory_order_relaxed);
    in_round = rounds.begin_if_due();
    std::size_t events = 0;
    for (std::size_t i = 0; i < entries->size(); ++i) {  // NOLINT(modernize-loop-convert): it may grow in an Interlude
      Source& source = *(*entries)[i].source;
      detail::standing_by = nullptr;
      events += poll_one(source);
      if ((*entries)[i].stands_by != (detail::standing_by == &source)) [[unlikely]] {
        (*entries)[i].stands_by ^= true;
        list_alert();
      }
    }
    in_round = false;
    return events;
  });
}

std::size_t poll() noexcept { return poll_due(rounds.is_due_at(count_poll())); }

std::size_t poll_likeliest(detail::Condition condition) noexcept {
  constexpr unsigned trusted_streak = 8;
  constexpr unsigned wider_poll_period = 32;
  const std::uint32_t count = count_poll();
  const bool wider = count % wider_poll_period == 0 || likeliest_streak < trusted_streak || detail::stirred;
  const Awaiting awaiting(condition);
  return wider ? poll_due(rounds.is_due_at(count)) : exclusively([] { return likeliest->poll(); });
}

bool detail::poll_politely(Condition condition) {
  static constinit std::uint32_t idle_polls = 0;
  constexpr std::uint32_t yield_period = 1024;
  const auto poll_once = [&] {
    const Awaiting awaiting(condition);
    count_poll();
    return poll_due(rounds.is_due_at_test());
  };
  if (poll_once() > 0) {
    idle_polls = 0;
  } else if (++idle_polls % 2 == 0 && (idle_polls % yield_period == 0 || crowded())) {
    give_way();
  }
  flush();
  return idle_polls == 0;
}

// A source that is polled directly, as by the conformance checks, gets no other kind.
bool is_round() noexcept { return in_round || !polling; }

bool wait_is_over() noexcept { return awaited != nullptr && awaited->holds(awaited->predicate); }

void hold() noexcept {
  detail::holding = detail::stirred = true;
  detail::due_on_leaving.store(true, std::memory_order_relaxed);  // a call that flushes needs no timer
}

void detail::flush_sources() {
  exclusively([] {
    while (std::exchange(holding, false)) {
      for (const Entry& entry : *entries) entry.source->flush();
    }
    return std::size_t{0};
  });
}

Clock::duration prepare_sources(std::vector<pollfd>& descriptors, Clock::duration nap) {
  flush();
  Clock::duration limit = Source::forever;
  for (Entry& entry : *entries) {
    entry.prepared = true;
    const Clock::duration own = entry.source->prepare_to_sleep();
    limit = std::min(limit, own == Source::unwakeable ? nap : own);
    if (entry.descriptor >= 0) descriptors.push_back({entry.descriptor, POLLIN, 0});
  }
  wanted_within.store(Source::forever, std::memory_order_relaxed);  // the sleeper stands in for the helper
  return limit;
}

void wake_sources() {
  rounds.make_due();
  stir();
  for (Entry& entry : *entries) {
    if (std::exchange(entry.prepared, false)) entry.source->woke();
  }
}

}  // namespace weft::progress
