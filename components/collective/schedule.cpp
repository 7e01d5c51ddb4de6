#include <span>

#include <weft/collective/schedule.hpp>
#include <weft/context/fatal.hpp>
#include <weft/datatype/convertor.hpp>
#include <weft/pml/calls.hpp>

namespace weft::collective {

using request::Kind;
using request::Request;

namespace {

bool is_same(const Buffer& one, const Buffer& other) noexcept {
  return one.base == other.base && one.type == other.type && one.count == other.count;
}

}  // namespace

bool copy_block(const Buffer& from, const Buffer& to) noexcept {
  if (!is_same(from, to)) datatype::copy(from, to);
  return from.size() <= to.size();
}

void Schedule::copy(const Buffer& from, const Buffer& to) {
  if (is_same(from, to)) return;
  keep(*from.type);
  add({Action::copy, stage_, 0, to, from});
}

// The source is a world rank, so that teams of any shape share the communicator's channel.
void Schedule::open(Context& context, Tags tags, const Op* op) noexcept {
  context_ = &context;
  op_ = op;
  tags_ = tags;
  wire_context_ = pml::Route{context, proc_null, 0, Channel::collective}.outgoing().context;
  world_rank_ = context.group().world_rank(context.rank());
}

void Schedule::rewind() noexcept {
  next_step_ = 0;
  failure_.reset();
  given_up_ = false;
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
      if (!failure_) failure_ = error;
    } catch (const std::exception& error) {
      if (!failure_) failure_ = MpiError(ErrorClass::other, "{}", error.what());
    }
  }
  return first_incomplete();
}

void Schedule::take(const Step& step) {
  if (step.action == Action::send) {
    const Buffer& data = step.data;
    const matching::Envelope outgoing = envelope(world_rank_, tag_of(step.stage));
    if (data.contiguous() && pml::selected->try_send(step.peer, outgoing, {data.data(), data.size()})) return;
    post(Kind::standard_send, step);
  } else if (step.action == Action::receive) {
    post(Kind::receive, step);
  } else if (step.action == Action::copy) {
    if (copy_block(step.source, step.data)) return;
    throw MpiError(ErrorClass::truncate, "this rank sends itself {} bytes and has room for {}", step.source.size(),
                   step.data.size());
  } else {
    op_->combine(step.source, {step.right, step.data.count, step.data.type}, step.data);
  }
}

void Schedule::post(Kind kind, const Step& step) {
  Request& request = Request::make(kind, *context_, step.data);
  request.envelope = envelope(kind == Kind::receive ? step.peer : world_rank_, tag_of(step.stage));
  request.peer = step.peer;
  try {
    pml::start(request);
  } catch (...) {
    request.free();
    throw;
  }
  posted_.push_back(&request);
  posted_stage_ = step.stage;
}

Request* Schedule::first_incomplete() noexcept {
  for (; retired_ < posted_.size(); ++retired_) {
    Request& request = *posted_[retired_];
    if (!request.is_complete()) return &request;
    if (!failure_) note_outcome(request);
    request.retire();
  }
  posted_.clear();
  retired_ = 0;
  return nullptr;
}

void Schedule::note_outcome(const Request& request) {
  const MpiError* error = request.failure();
  const std::size_t room = request.buffer().size();
  if (error != nullptr && error->error_class() == ErrorClass::truncate) {
    failure_ =
        MpiError(ErrorClass::truncate, "the ranks' counts disagree: world rank {} sent more than the {} bytes due",
                 request.peer, room);
  } else if (error != nullptr) {
    failure_ = *error;
  } else if (exact_sizes_ && request.kind() == Kind::receive && request.status.bytes < room) {
    failure_ = MpiError(ErrorClass::count, "the ranks' counts disagree: world rank {} sent {} bytes where {} were due",
                        request.peer, request.status.bytes, room);
  }
}

const matching::Envelope* Schedule::find_dispute() const {
  if (given_up_ || !tags_.are_distinct() || retired_ == posted_.size()) return nullptr;
  const pml::Message* message = pml::selected->find(envelope(any_source, tags_.of_notice()));
  for (Way way = 0; message == nullptr && way < ways; ++way) {
    const int tag = tags_.of(posted_stage_, way);
    if (tag != tag_of(posted_stage_)) message = pml::selected->find(envelope(any_source, tag));
  }
  return message != nullptr ? &message->envelope : nullptr;
}

void Schedule::settle_dispute() {
  const matching::Envelope* found = find_dispute();
  if (found == nullptr) return;
  const matching::Envelope message = *found;
  const bool is_news = message.tag != tags_.of_notice();
  if (!failure_) {
    failure_ = MpiError(ErrorClass::count, "the ranks' counts disagree: world rank {} {}", message.source,
                        is_news ? "chose an algorithm for data of another size" : "found so, and gave up this call");
  }
  given_up_ = true;
  next_step_ = steps_.size();
  for (Request* request : std::span(posted_).subspan(retired_)) {
    if (!request->is_complete()) pml::cancel(*request);
  }
  if (is_news && !errors_are_fatal(*context_)) give_notice();
}

// This rank gets one too, since its next stage may be a schedule of its own.
void Schedule::give_notice() {
  const auto tell = [&](const Group& group) {
    for (int rank = 0; rank < group.size(); ++rank) {
      Request& notice = Request::make(Kind::standard_send, *context_, nothing());
      notice.envelope = envelope(world_rank_, tags_.of_notice());
      notice.peer = group.world_rank(rank);
      pml::start(notice);
      notice.free();
    }
  };
  tell(context_->group());
  if (context_->is_inter()) tell(context_->peers());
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
  stage_ = Stage::across;
  ways_ = {};
}

}  // namespace weft::collective
