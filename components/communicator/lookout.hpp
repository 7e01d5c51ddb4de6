#pragma once

#include <weft/context/context.hpp>
#include <weft/progress/progress.hpp>
#include <weft/request/request.hpp>

namespace weft::world {

/// Under a launcher that may let a job outlive one of its ranks: makes this rank hear of the death of a peer that it
/// waits for and has never talked to. About once a second it looks at what is awaited, and has the PML hail a few.
class Lookout final : public progress::Source {
 public:
  std::size_t poll() override;
  progress::Clock::duration prepare_to_sleep() override;
  void woke() override { polls_until_clock_ = 1; }

 private:
  static constexpr progress::Clock::duration period = std::chrono::seconds(1);

  void look();
  void watch(const progress::Subject& subject);
  void watch(const request::Request& request);
  void watch(int peer, const Context* context);

  unsigned polls_until_clock_ = 1;
  int hails_left_ = 0;  // in this look
  progress::Clock::time_point next_look_ = progress::Clock::now() + period;
  progress::Registration registration_{*this};
};

}  // namespace weft::world
