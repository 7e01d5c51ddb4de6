#include <span>
#include <utility>

#include <weft/collective/schedule.hpp>
#include <weft/context/fatal.hpp>
#include <weft/datatype/convertor.hpp>
#include <weft/framework/log.hpp>
#include <weft/pml/calls.hpp>

namespace weft::collective {

using matching::Envelope;
using request::Kind;
using request::Request;

namespace {

bool is_same(const Buffer& one, const Buffer& other) noexcept {
  return one.base == other.base && one.type == other.type && one.count == other.count;
}

// The source is a world rank, so that teams of any shape share the communicator's channel.
Envelope incoming(Context& context, int source, int tag) noexcept {
  return pml::Route{context, source, tag, Channel::collective}.incoming();
}

Envelope outgoing(Context& context, int tag) noexcept {
  return incoming(context, context.group().world_rank(context.rank()), tag);
}

Request& start(Kind kind, Context& context, const Buffer& data, int peer, int tag) {
  Request& request = Request::make(kind, context, data);
  request.envelope = kind == Kind::receive ? incoming(context, peer, tag) : outgoing(context, tag);
  request.peer = peer;
  try {
    pml::start(request);
  } catch (...) {
    request.free();
    throw;
  }
  return request;
}

bool is_of_counts(const MpiError& error) noexcept {
  return error.error_class() == ErrorClass::count || error.error_class() == ErrorClass::truncate;
}

// In place of data that it lacks, a rank sends a message of a size that cannot be right: empty, unless that is due.

Buffer apology_for(const Buffer& data) noexcept {
  static constexpr std::byte one{};
  return Buffer::of_bytes(&one, data.size() == 0 ? 1 : 0);
}

bool is_apology(const Request& receive) noexcept {
  const MpiError* error = receive.failure();
  return receive.buffer().size() == 0 ? error != nullptr && is_of_counts(*error)
                                      : error == nullptr && receive.status.bytes == 0;
}

}  // namespace

bool copy_block(const Buffer& from, const Buffer& to) noexcept {
  if (!is_same(from, to)) datatype::copy(from, to);
  return from.size() <= to.size();
}

// This rank gets one too, since its next stage may be a schedule of its own.
void give_notice(Context& context, Tags tags, const MpiError& error) noexcept try {
  if (!is_of_counts(error) || !tags.are_distinct() || errors_are_fatal(context)) return;
  const auto tell = [&](const Group& group) {
    for (int rank = 0; rank < group.size(); ++rank) {
      start(Kind::standard_send, context, nothing(), group.world_rank(rank), tags.of_notice()).free();
    }
  };
  tell(context.group());
  if (context.is_inter()) tell(context.peers());
} catch (const std::exception& failure) {
  log::warning("other ranks could not be told that a collective has failed: {}", failure.what());
}

void Schedule::copy(const Buffer& from, const Buffer& to) {
  if (is_same(from, to)) return;
  keep(*from.type);
  add({Action::copy, stage_, 0, to, from});
}

void Schedule::open(Context& context, Tags tags, const Op* op) noexcept {
  context_ = &context;
  op_ = op;
  tags_ = tags;
}

void Schedule::rewind() noexcept {
  next_step_ = 0;
  failures_ = {};
  given_up_ = false;
  has_given_notice_ = false;
}

Request* Schedule::advance() noexcept {
  for (; next_step_ < steps_.size(); ++next_step_) {
    const Step& step = steps_[next_step_];
    if (step.action == Action::wait) {
      if (Request* awaited = first_incomplete()) return awaited;
      continue;
    }
    try {
      take(step);
    } catch (const MpiError& error) {
      note(error, step.stage, step.action == Action::send);
    } catch (const std::exception& error) {
      note(MpiError(ErrorClass::other, "{}", error.what()), step.stage, step.action == Action::send);
    }
  }
  return first_incomplete();
}

void Schedule::take(const Step& step) {
  if (step.action == Action::send) {
    const Buffer data = failures_.lacks_data() ? apology_for(step.data) : step.data;
    const Envelope envelope = outgoing(*context_, tag_of(step.stage));
    if (data.contiguous() && pml::selected->try_send(step.peer, envelope, {data.data(), data.size()})) return;
    post(Kind::standard_send, data, step);
  } else if (step.action == Action::receive) {
    post(Kind::receive, step.data, step);
  } else if (step.action == Action::copy) {
    if (copy_block(step.source, step.data)) return;
    throw MpiError(ErrorClass::truncate, "this rank sends itself {} bytes and has room for {}", step.source.size(),
                   step.data.size());
  } else {
    op_->combine(step.source, {step.right, step.data.count, step.data.type}, step.data);
  }
}

void Schedule::post(Kind kind, const Buffer& data, const Step& step) {
  posted_.push_back(&start(kind, *context_, data, step.peer, tag_of(step.stage)));
  posted_stage_ = step.stage;
}

Request* Schedule::first_incomplete() noexcept {
  for (; retired_ < posted_.size(); ++retired_) {
    Request& request = *posted_[retired_];
    if (!request.is_complete()) return &request;
    if (!request.is_cancelled()) note_outcome(request);
    request.retire();
  }
  posted_.clear();
  retired_ = 0;
  return nullptr;
}

void Schedule::note_outcome(const Request& request) {
  const MpiError* error = request.failure();
  const std::size_t room = request.buffer().size();
  if (request.kind() != Kind::receive) {
    if (error != nullptr) note(*error, posted_stage_, true);
  } else if (is_apology(request)) {
    note(MpiError(room == 0 ? ErrorClass::truncate : ErrorClass::count,
                  "world rank {} could not pass on its data after an error, or the ranks' counts disagree",
                  request.peer),
         posted_stage_);
  } else if (error != nullptr && error->error_class() == ErrorClass::truncate) {
    note(MpiError(ErrorClass::truncate, "the ranks' counts disagree: world rank {} sent more than the {} bytes due",
                  request.peer, room),
         posted_stage_);
  } else if (error != nullptr) {
    note(*error, posted_stage_);
  } else if (exact_sizes_ && request.status.bytes < room) {
    note(MpiError(ErrorClass::count, "the ranks' counts disagree: world rank {} sent {} bytes where {} were due",
                  request.peer, request.status.bytes, room),
         posted_stage_);
  }
}

void Schedule::note(const MpiError& error, Stage stage, bool of_send) {
  failures_.note(error, of_send);
  const bool strands_others = is_of_counts(error) && (stage == Stage::inward || ends_on_wrong_size_);
  if (strands_others && !std::exchange(has_given_notice_, true)) give_notice(*context_, tags_, error);
}

const Envelope* Schedule::find_dispute() const {
  if (given_up_ || !tags_.are_distinct() || retired_ == posted_.size()) return nullptr;
  const pml::Message* message = pml::selected->find(incoming(*context_, any_source, tags_.of_notice()));
  for (Way way = 0; message == nullptr && way < ways; ++way) {
    const int tag = tags_.of(posted_stage_, way);
    if (tag != tag_of(posted_stage_)) message = pml::selected->find(incoming(*context_, any_source, tag));
  }
  return message != nullptr ? &message->envelope : nullptr;
}

void Schedule::settle_dispute() {
  const Envelope* found = find_dispute();
  if (found == nullptr) return;
  const Envelope message = *found;
  const bool is_news = message.tag != tags_.of_notice();
  const MpiError error(ErrorClass::count, "the ranks' counts disagree: world rank {} {}", message.source,
                       is_news ? "chose an algorithm for data of another size" : "found so, and gave up this call");
  failures_.note(error);
  given_up_ = true;
  next_step_ = steps_.size();
  for (Request* request : std::span(posted_).subspan(retired_)) {
    if (!request->is_complete()) pml::cancel(*request);
  }
  if (is_news) give_notice(*context_, tags_, error);
}

void Schedule::clear() noexcept {
  for (; retired_ < posted_.size(); ++retired_) posted_[retired_]->free();
  posted_.clear();
  retired_ = 0;
  steps_.clear();
  types_.clear();
  scratch_.clear();
  op_.reset();
  exact_sizes_ = false;
  ends_on_wrong_size_ = false;
  stage_ = Stage::across;
  ways_ = {};
}

}  // namespace weft::collective
