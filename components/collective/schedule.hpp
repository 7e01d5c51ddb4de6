#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <weft/collective/blocks.hpp>
#include <weft/collective/failures.hpp>
#include <weft/collective/op.hpp>
#include <weft/collective/scratch.hpp>
#include <weft/collective/tags.hpp>
#include <weft/context/context.hpp>
#include <weft/core/list.hpp>
#include <weft/request/request.hpp>

namespace weft::collective {

/// If `error` is that counts disagree, has all members that are stuck in the call give it up. This is due whenever an
/// inward stage fails, since no rank can then have the right result.
void give_notice(Context& context, Tags tags, const MpiError& error) noexcept;

/// One rank's part in one collective, as steps that are taken in order. A plugin writes it once; it is then run to its
/// end by a blocking call, in the background by a nonblocking one, or again and again by a persistent one.
///
/// A step that fails is noted and the rest still run, so that no other rank is left waiting. Once data has failed to
/// come, the ranks that this one would have passed it on to fail too.
class Schedule : public Listed<> {
 public:
  // Writing. Peers are world ranks, and messages between two of them match in order. The last step is always a wait.

  void send(const Buffer& data, int peer) { add({Action::send, stage_, peer, data}); }
  void receive(const Buffer& data, int peer) { add({Action::receive, stage_, peer, data}); }
  /// The steps that follow belong to this stage.
  void enter(Stage stage) noexcept { stage_ = stage; }
  /// Says that the counts led to an algorithm for this stage other than way 0. If ranks that chose differently would
  /// wait for ever, one of those that wait must have been sent a message of another way, which it will then notice.
  void choose(Way way) noexcept { ways_[static_cast<int>(stage_)] = way; }
  /// Holds up the later steps until all sends and receives so far are complete.
  void wait() { steps_.push_back({Action::wait}); }
  /// As copy_block(); a block that does not fit is a failure.
  void copy(const Buffer& from, const Buffer& to);
  /// As Op::combine(), with the call's operation.
  void combine(const Buffer& left, const Buffer& right, const Buffer& out) {
    add({Action::combine, stage_, 0, out, left, right.base});
  }
  /// Makes it an error for a message to be shorter than its buffer, for an algorithm that would then give nonsense.
  void require_exact_sizes() noexcept { exact_sizes_ = true; }
  /// Says that the number of messages depends on the counts, so a rank that finds a wrong size has to give_notice().
  void allow_no_wrong_size() noexcept { exact_sizes_ = ends_on_wrong_size_ = true; }
  Scratch& scratch() noexcept { return scratch_; }

  // Running.

  /// Precedes the writing. The context outlives the runs.
  void open(Context& context, Tags tags, const Op* op) noexcept;
  /// Precedes each run.
  void rewind() noexcept;
  /// Takes steps until one has to wait, and returns what for. Null means that the run is over.
  request::Request* advance() noexcept;
  /// Of this run. One that is a stage of a call is given those of the earlier stages.
  Failures& failures() noexcept { return failures_; }
  const Failures& failures() const noexcept { return failures_; }
  bool calls_program() const noexcept { return op_ != nullptr && !op_->is_predefined(); }
  /// Whether a message waits that says that this run cannot end.
  bool is_disputed() const { return find_dispute() != nullptr; }
  /// If so, fails the run, withdraws what it waits for, and has the other ranks do the same.
  void settle_dispute();
  /// Makes it empty, and lets go of all that it refers to.
  void clear() noexcept;

 private:
  enum class Action : std::uint8_t { send, receive, wait, copy, combine };

  struct Step {
    Action action;
    Stage stage = Stage::across;
    int peer = 0;
    Buffer data{};               // what is sent, or else written
    Buffer source{};             // of a copy, or the left operand
    std::byte* right = nullptr;  // the right operand
  };

  void add(const Step& step) {
    keep(*step.data.type);
    steps_.push_back(step);
  }
  void keep(const datatype::Datatype& type) {
    if (!type.named() && (types_.empty() || types_.back() != &type)) types_.emplace_back(&type);
  }

  void take(const Step& step);
  void post(request::Kind kind, const Buffer& data, const Step& step);
  int tag_of(Stage stage) const noexcept { return tags_.of(stage, ways_[static_cast<int>(stage)]); }
  const matching::Envelope* find_dispute() const;
  request::Request* first_incomplete() noexcept;
  void note_outcome(const request::Request& request);
  void note(const MpiError& error, Stage stage, bool of_send = false);

  std::vector<Step> steps_;
  std::vector<Ref<const datatype::Datatype>> types_;
  Scratch scratch_;
  Ref<const Op> op_;
  Context* context_ = nullptr;
  Tags tags_;
  Stage stage_ = Stage::across;
  std::array<Way, stages> ways_{};
  bool exact_sizes_ = false;
  bool ends_on_wrong_size_ = false;

  std::size_t next_step_ = 0;
  std::vector<request::Request*> posted_;
  std::size_t retired_ = 0;
  Stage posted_stage_ = Stage::across;
  Failures failures_;
  bool given_up_ = false;
  bool has_given_notice_ = false;
};

}  // namespace weft::collective
