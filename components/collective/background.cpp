#include <algorithm>
#include <utility>

#include <boost/container/static_vector.hpp>

#include <weft/collective/background.hpp>

namespace weft::collective {

using request::Request;

namespace {

Immortal<boost::container::static_vector<std::unique_ptr<Schedule>, 16>> idle_schedules;
Immortal<List<Schedule>> lent_schedules;

}  // namespace

LentSchedule borrow_schedule() {
  if (idle_schedules->empty()) idle_schedules->push_back(std::make_unique<Schedule>());
  LentSchedule schedule(idle_schedules->back().release());
  idle_schedules->pop_back();
  lent_schedules->push_back(*schedule);
  return schedule;
}

void ReturnSchedule::operator()(Schedule* schedule) const noexcept {
  std::unique_ptr<Schedule> owned(schedule);
  lent_schedules->erase(lent_schedules->iterator_to(*owned));
  owned->clear();
  if (idle_schedules->size() < idle_schedules->capacity()) idle_schedules->push_back(std::move(owned));
}

class Background::Run final : public CollectiveOperation, public Runnable {
 public:
  Run(Background& background, LentSchedule schedule) noexcept
      : background_(background), schedule_(std::move(schedule)) {}

  void start(Request& request) override {
    request_ = &request;
    schedule_->rewind();
    advance();
  }

  /// The program's functions run only on its own threads.
  bool can_advance_here() const noexcept { return !schedule_->calls_program() || !progress::on_helper_thread(); }

  /// May destroy this.
  void advance() {
    Request* awaited = schedule_->advance();
    if (const auto& failure = schedule_->failures().first()) request_->mark_failed(*failure);
    if (awaited == nullptr) return request_->complete();
    awaited->on_completion(make_runnable, this);
    if (should_give_up(*schedule_, *request_->context())) request_->complete_for_user();
  }

 private:
  static void make_runnable(Request& /*awaited*/, void* data) {
    Run& run = *static_cast<Run*>(data);
    run.background_.runnable_.push_back(run);
    progress::stir();
  }

  Background& background_;
  LentSchedule schedule_;
  Request* request_ = nullptr;
};

Request& Background::make_request(LentSchedule schedule, Context& context) {
  return Request::make(std::make_unique<Run>(*this, std::move(schedule)), &context);
}

std::size_t Background::advance_runnable() {
  List<Runnable> left;
  std::size_t advanced = 0;
  while (!runnable_.empty()) {
    Run& run = static_cast<Run&>(runnable_.front());
    runnable_.pop_front();
    if (run.can_advance_here()) {
      run.advance();
      ++advanced;
    } else {
      left.push_back(run);
    }
  }
  runnable_.swap(left);
  return advanced;
}

void Background::review() {
  if (lent_schedules->empty()) return;
  Schedule& schedule = lent_schedules->front();
  lent_schedules->pop_front();
  lent_schedules->push_back(schedule);
  schedule.settle_dispute();
}

progress::Clock::duration Background::prepare_to_sleep() {
  if (const auto disputed = std::ranges::find_if(*lent_schedules, &Schedule::is_disputed);
      disputed != lent_schedules->end()) {
    lent_schedules->splice(lent_schedules->begin(), *lent_schedules, disputed);
    return progress::Clock::duration::zero();
  }
  const auto can_advance = [](const Runnable& run) { return static_cast<const Run&>(run).can_advance_here(); };
  return std::any_of(runnable_.begin(), runnable_.end(), can_advance) ? progress::Clock::duration::zero() : forever;
}

}  // namespace weft::collective
