#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <utility>

#include <weft/core/registry.hpp>
#include <weft/framework/log.hpp>
#include <weft/progress/interlude.hpp>
#include <weft/progress/internal.hpp>
#include <weft/progress/lock.hpp>

namespace weft::progress {

constinit bool detail::holding = false;
constinit std::atomic<std::uint32_t> program_polls = 0;

namespace {

struct Entry {
  Source* source;
  int descriptor;
  bool prepared = false;
};

constinit Immortal<std::vector<Entry>> entries;
constinit bool polling = false;
/// Of the wait that this thread is polling for, if it is.
constinit thread_local const detail::Condition* awaited [[gnu::tls_model("initial-exec")]] = nullptr;

/// The source of the last event, and how many times running it was that one.
constinit Source* likeliest = nullptr;
constinit unsigned likeliest_streak = 0;

/// What a source throws cannot be pinned on the call that happened to poll, and leaves its state in doubt.
template <class Work>
std::size_t exclusively(Work work) noexcept {
  if (polling) return 0;
  polling = true;
  try {
    const std::size_t events = work();
    polling = false;
    return events;
  } catch (const std::exception& error) {
    log::error("{}", error.what());
    std::fflush(nullptr);
    std::_Exit(EXIT_FAILURE);
  }
}

std::uint32_t count_poll() noexcept {
  const std::uint32_t count = program_polls.load(std::memory_order_relaxed) + 1;
  program_polls.store(count, std::memory_order_relaxed);
  return count;
}

}  // namespace

Registration::Registration(Source& source) : source_(source) {
  entries->push_back({&source, source.descriptor()});
  rouse_watcher();
}

Registration::~Registration() {
  std::erase_if(*entries, [this](const Entry& entry) { return entry.source == &source_; });
  likeliest_streak = 0;
}

Interlude::Interlude() noexcept : was_polling_(std::exchange(polling, false)) {}
Interlude::~Interlude() { polling = was_polling_; }

std::size_t poll_all() noexcept {
  return exclusively([] {
    detail::holding = false;
    wanted_within.store(Source::forever, std::memory_order_relaxed);
    std::size_t events = 0;
    for (std::size_t i = 0; i < entries->size(); ++i) {  // NOLINT(modernize-loop-convert): it may grow in an Interlude
      Source* const source = (*entries)[i].source;
      if (const std::size_t count = source->poll()) {
        events += count;
        likeliest_streak = std::exchange(likeliest, source) == source ? likeliest_streak + 1 : 0;
      }
    }
    return events;
  });
}

std::size_t poll() {
  count_poll();
  return poll_all();
}

std::size_t poll_for(const detail::Condition& condition) noexcept {
  constexpr unsigned trusted_streak = 8;
  constexpr unsigned full_poll_period = 32;
  const bool urgent = wanted_within.load(std::memory_order_relaxed) <= soon;
  const bool all = count_poll() % full_poll_period == 0 || likeliest_streak < trusted_streak || urgent;
  awaited = &condition;
  const std::size_t events = all ? poll_all() : exclusively([] { return likeliest->poll(); });
  awaited = nullptr;
  return events;
}

bool wait_is_over() noexcept { return awaited != nullptr && awaited->holds(awaited->predicate); }

void hold() noexcept {
  detail::holding = true;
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
  for (Entry& entry : *entries) {
    if (std::exchange(entry.prepared, false)) entry.source->woke();
  }
}

}  // namespace weft::progress
