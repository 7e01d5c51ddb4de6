// Schedules that are lent out for a call, and those that run while the program does something else.
#pragma once

#include <memory>

#include <weft/collective/schedule.hpp>
#include <weft/context/fatal.hpp>
#include <weft/core/list.hpp>
#include <weft/progress/progress.hpp>
#include <weft/request/request.hpp>

namespace weft::collective {

struct ReturnSchedule {
  void operator()(Schedule* schedule) const noexcept;
};
using LentSchedule = std::unique_ptr<Schedule, ReturnSchedule>;

/// An empty schedule, with the memory that it had in earlier calls.
LentSchedule borrow_schedule();

/// Whether a run that has failed should say so without waiting for its end. A fatal error leaves nobody to wait
/// for this rank.
inline bool should_give_up(const Schedule& schedule, const Context& context) noexcept {
  return schedule.failures().first() && errors_are_fatal(context);
}

class CollectiveOperation : public request::Operation {
 public:
  void cancel(request::Request& /*request*/) final {
    throw MpiError(ErrorClass::request, "a collective cannot be cancelled");
  }
};

/// Advances the nonblocking and persistent collectives, and settles the disputes of any schedule that is stuck.
class Background final : public progress::Source {
 public:
  /// An inactive request that runs the schedule each time that it is started.
  request::Request& make_request(LentSchedule schedule, Context& context);

  std::size_t poll() override {
    if (progress::is_round()) review();  // a program that tests in a loop never sleeps
    const std::size_t advanced = runnable_.empty() ? 0 : advance_runnable();
    if (runnable_.empty()) progress::stand_by(*this);
    return advanced;
  }
  progress::Clock::duration prepare_to_sleep() override;

 private:
  class Run;

  std::size_t advance_runnable();
  /// Looks at one schedule; they take turns.
  static void review();

  struct Runnable : Listed<> {};
  List<Runnable> runnable_;
  progress::Registration registration_{*this};
};

}  // namespace weft::collective
