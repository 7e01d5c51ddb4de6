#include <weft/collective/schedule.hpp>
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
  add({Action::copy, 0, to, from});
}

// The source is a world rank, so that teams of any shape share the communicator's channel.
void Schedule::open(Context& context, int tag, const Op* op) noexcept {
  context_ = &context;
  op_ = op;
  outgoing_ = pml::Route{context, proc_null, tag, Channel::collective}.outgoing();
  outgoing_.source = context.group().world_rank(context.rank());
}

void Schedule::rewind() noexcept {
  next_step_ = 0;
  failure_.reset();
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
    if (data.contiguous() && pml::selected->try_send(step.peer, outgoing_, {data.data(), data.size()})) return;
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
  request.envelope = outgoing_;
  if (kind == Kind::receive) request.envelope.source = step.peer;
  request.peer = step.peer;
  try {
    pml::start(request);
  } catch (...) {
    request.free();
    throw;
  }
  posted_.push_back(&request);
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

void Schedule::clear() noexcept {
  for (; retired_ < posted_.size(); ++retired_) posted_[retired_]->free();
  posted_.clear();
  retired_ = 0;
  steps_.clear();
  types_.clear();
  scratch_.clear();
  op_.reset();
  exact_sizes_ = false;
}

}  // namespace weft::collective
