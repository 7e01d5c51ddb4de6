#pragma once

#include <cstdint>
#include <memory>

#include <weft/collective/call.hpp>
#include <weft/collective/tags.hpp>
#include <weft/context/context.hpp>
#include <weft/request/request.hpp>

namespace weft {
class Catalog;
}

namespace weft::collective {

class Failures;
class Shortcut;
struct Team;

/// The collective plugins of a running job. Made after the pml::Layer and destroyed before it; needs no communication.
class Layer {
 public:
  explicit Layer(const Catalog& catalog);
  ~Layer();

 private:
  friend class Collectives;
  struct State;
  std::unique_ptr<State> state_;
};

/// The collective calls of one communicator, which holds this. It costs nothing until it is used.
/// All members make their calls in the same order; a failure is an MpiError, thrown or left in the request.
class Collectives {
 public:
  explicit Collectives(Context& context) noexcept : context_(context) {}
  ~Collectives() {
    if (shortcuts_ != nullptr) [[unlikely]] {
      drop_shortcuts();
    }
  }
  Collectives(const Collectives&) = delete;
  Collectives& operator=(const Collectives&) = delete;

  Context& context() const noexcept { return context_; }

  /// Returns when this rank's part is done.
  void run(const Call& call);
  /// An active request, which keeps the communicator, the datatypes and the operation alive; or null if this rank has
  /// nothing to move.
  request::Request* start(const Call& call);
  /// An inactive persistent request. Such requests may be started in any order.
  request::Request& prepare(const Call& call);

  /// Like run(), among the members of a subgroup of the local group only, as if they were a communicator of their own.
  /// It takes no place in the order of the other calls. `tag` is not negative, and tells concurrent calls apart.
  void run_among(const Group& members, int tag, const Call& call);

  // For a Shortcut, from within run().

  /// A call of the shortcut's own, which takes no place in the order of the others.
  void run_by_messages(const Team& team, const Call& call);
  /// Takes that place for a call that is run in stages. All members do so.
  Tags next_tags() noexcept { return {Tags::Numbering::in_order, calls_++}; }
  /// Adds to the `failures` of the earlier stages, and does not throw them.
  void run_stage(const Team& team, const Call& call, Tags tags, Stage stage, Failures& failures);
  /// The best that any plugin has for some of the members, or null.
  std::unique_ptr<Shortcut> shortcut_among(const Team& team);

 private:
  struct Shortcuts;

  void find_shortcuts();
  void drop_shortcuts() noexcept;
  void run_by_messages(const Team& team, const Call& call, Tags tags);

  Context& context_;
  std::uint32_t calls_ = 0;
  std::uint32_t persistent_calls_ = 0;
  Shortcuts* shortcuts_ = nullptr;  // owned; made by the first run()
};

}  // namespace weft::collective
