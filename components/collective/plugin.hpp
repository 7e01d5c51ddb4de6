// What a collective plugin implements. Plugins are asked in order of priority, and the first that takes a call has it.
// Every member of the team must come to the same answer, knowing only that the type signatures agree.
#pragma once

#include <memory>

#include <weft/collective/call.hpp>
#include <weft/collective/collectives.hpp>
#include <weft/collective/schedule.hpp>
#include <weft/collective/team.hpp>
#include <weft/framework/plugin.hpp>

namespace weft::collective {

/// A plugin's own way to run the blocking calls of one team. Destroyed with its communicator, and without
/// communication.
class Shortcut {
 public:
  virtual ~Shortcut() = default;
  /// Returns false to leave the call to the plugins below.
  virtual bool run(const Call& call) = 0;
  /// Stands for run() on a rank that moves_nothing(), with the same answer. It only keeps in step with the others.
  virtual bool sit_out(const Call& call) = 0;
  /// Tells of a nonblocking call that this rank has started.
  virtual void hear_of(const Call& /*call*/) noexcept {}
};

class Provider {
 public:
  virtual ~Provider() = default;
  /// Whether plan() takes every call.
  virtual bool is_complete() const { return false; }
  /// Writes a call of any form as messages into an empty schedule, or returns false and writes nothing.
  /// A rank that moves_nothing() is not asked, so no other may count on it.
  virtual bool plan(const Team& /*team*/, const Call& /*call*/, Schedule& /*schedule*/) { return false; }
  /// Called at a communicator's first blocking call, for it and for any team that its calls have a stage among. The
  /// team's groups outlive the result, which may be null.
  virtual std::unique_ptr<Shortcut> shortcut_for(Collectives& /*collectives*/, const Team& /*team*/) { return nullptr; }
};

struct Kind {
  static constexpr KindInfo info{
      .name = "coll",
      .help = "Collective plugins to use. Each call goes to the one of highest priority that takes it.",
      .must_match = true,
  };
  using Factory = Offer<Provider>(const Settings&);
};

using Plugin = weft::Plugin<Kind>;

}  // namespace weft::collective
