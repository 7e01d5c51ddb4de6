#pragma once

#include <weft/progress/progress.hpp>
#include <weft/runtime/launcher.hpp>

namespace weft::world {

/// Answers when the launcher asks what this rank is waiting for. It needs neither a thread nor a signal, so only a rank
/// that waits or polls answers.
class Witness final : private progress::Source {
 public:
  explicit Witness(runtime::Launcher& launcher) : launcher_(launcher) {}

 private:
  std::size_t poll() override;
  int descriptor() const override { return launcher_.descriptor(); }
  progress::Clock::duration prepare_to_sleep() override;

  void answer_if_asked();

  runtime::Launcher& launcher_;
  progress::Clock::time_point next_look_;
  progress::Registration registration_{*this};
};

}  // namespace weft::world
