#include <algorithm>

#include <weft/pml/engine.hpp>

namespace weft::pml {
namespace {

/// How far one peer may send ahead: enough to keep a link busy, yet all peers together stay within the limit.
std::size_t window_for(const EngineOptions& options) {
  return std::clamp(options.unexpected_limit / static_cast<std::size_t>(options.ranks), 16_KiB, 16_MiB);
}

/// The sender of a message larger than this may need the receiver's answer, which it gets within `answer_limit`.
constexpr std::size_t bulk_size = 64_KiB;
constexpr progress::Clock::duration answer_limit = 2 * progress::soon;

}  // namespace

Engine::Engine(const EngineOptions& options)
    : remotes_(options.ranks),
      rank_(options.rank),
      window_(window_for(options)),
      tap_(options.observers != nullptr ? std::make_unique<Tap>(*options.observers) : nullptr),
      outbox_(options.remote_protocol, tap_.get()),
      inbox_(outbox_, window_, options.unexpected_limit, tap_.get()) {}

Engine::~Engine() = default;

void Engine::disconnect() noexcept { remotes_.clear(); }

bool Engine::try_receive(Envelope pattern, WritableBytes into, request::Status& status) {
  return inbox_.try_receive(pattern, into, status);
}

void Engine::receive(Request& request) {
  inbox_.is_quiet() && !has_losses_ && request.buffer().size() <= bulk_size ? inbox_.post(request)
                                                                            : receive_or_post(request);
}

[[gnu::noinline]] void Engine::receive_or_post(Request& request) {
  if (inbox_.try_receive(request)) return;
  if (const MpiError* failure = failure_on(*request.context(), request.peer)) return request.fail(*failure);
  inbox_.post(request);
  expects_bulk_ |= request.buffer().size() > bulk_size;
  if (expects_bulk_) progress::poll_within(answer_limit);
}

void Engine::send_later(Request& request) {
  if (tap_ != nullptr) tap_->started(request);
  try {
    remote(request.peer);
  } catch (const Error& unreachable) {
    return request.fail(MpiError(ErrorClass::other, "{}", unreachable.what()));
  }
  if (const MpiError* failure = failure_of(request.peer)) return request.fail(*failure);
  outbox_.send(*known(request.peer), request);
}

bool Engine::hail(Peer peer) try {
  Remote& to = remote(peer);
  if (to.hailed) return false;
  outbox_.send_control(to, {{wire::Type::hail}});
  return to.hailed = true;
} catch (const Error&) {
  return false;  // no transport reaches it, or there is no descriptor to spare; a send would say so
}

void Engine::cancel(Request& request) {
  if (request.kind() == request::Kind::receive) {
    inbox_.cancel(request);
  } else if (!request.is_complete_for_pml()) {
    outbox_.cancel(*static_cast<Outgoing*>(request.transfer()));
  }
}

void Engine::detach(Request& request) { Outbox::detach(*static_cast<Outgoing*>(request.transfer())); }

std::vector<const Message*> Engine::unexpected() {
  std::vector<const Message*> messages;
  inbox_.unexpected().for_each([&](matching::Unexpected& held) { messages.push_back(&static_cast<Message&>(held)); });
  return messages;
}

bool Engine::drained() {
  const auto link_drained = [](const std::unique_ptr<Remote>& remote) {
    return remote == nullptr || remote->failure || remote->link().drained();
  };
  return outbox_.drained() && inbox_.idle() && std::ranges::all_of(remotes_, link_drained);
}

// Observers are told when a message arrives, even one that nobody receives.
bool Engine::expects_from(Peer peer) {
  if (probing_ || tap_ != nullptr || inbox_.may_match_from(peer)) return true;
  const Remote* from = known(peer);
  // A link that protects shared memory has acknowledgements of its own.
  return from == nullptr || from->transfers > 0 || !from->link().traits().shared_memory;
}

std::size_t Engine::poll() {
  probing_ = probing_ && !progress::is_round();
  const std::size_t events = advance();
  if (outbox_.idle() && inbox_.idle()) progress::stand_by(*this);
  return events;
}

std::size_t Engine::advance() {
  std::size_t events = 0;
  for (; abandoned_ < lost_.size(); ++events) {
    Remote& lost = *lost_[abandoned_++];
    lost.link().hang_up();
    outbox_.abandon(lost);
    inbox_.abandon(lost);
  }
  expects_bulk_ = expects_bulk_ && !inbox_.posted().empty();
  if (expects_bulk_) progress::poll_within(answer_limit);
  if (!outbox_.idle()) events += outbox_.poll();
  if (!inbox_.idle()) events += inbox_.poll();
  return events;
}

progress::Clock::duration Engine::prepare_to_sleep() {
  // Trying once more, after the transports have prepared, shows room that came before they would have announced it.
  return poll() > 0 ? progress::Clock::duration::zero() : std::min(outbox_.patience(), inbox_.patience());
}

void Engine::lose(Peer peer, std::string_view reason) {
  Remote& lost = remote(peer);
  if (lost.failure) return;
  lost.failure = MpiError(ErrorClass::proc_aborted, "lost rank {}{}", peer, reason);
  lost.inline_below = 0;
  lost_.push_back(&lost);
  has_losses_ = true;
  progress::poll_within();
}

std::byte* Engine::destination_of(Remote& from, Bytes header, std::size_t payload_size) {
  if (from.failure) return nullptr;
  try {
    const auto common = wire::read<wire::Common>(header);
    if (common.type == wire::Type::data) return inbox_.destination(from, wire::read<wire::Data>(header), payload_size);
    if ((common.flags & wire::model) != 0 || payload_size == 0) return nullptr;
    if (common.type == wire::Type::continuation || from.announced) return Inbox::eager_destination(from, payload_size);
    if (common.type == wire::Type::opening) return inbox_.on_announced(from, header, payload_size);
    if (common.type == wire::Type::whole) {
      const wire::Opening opening{.envelope = wire::read<wire::Whole>(header).envelope, .size = payload_size};
      return inbox_.on_announced(from, bytes_of(opening), payload_size);
    }
  } catch (const wire::Violation& violation) {
    lose_to(from, violation);
  }
  return nullptr;
}

Remote& Engine::meet(Peer peer) {
  remotes_[peer] = connect(peer);
  if (peer == rank_) remotes_[peer]->sharing = datatype::Sharing::this_core;
  outbox_.admit(*remotes_[peer], window_);
  return *remotes_[peer];
}

void Engine::deliver_other(Remote& from, Bytes header, Bytes payload) {
  if (from.failure) return;
  try {
    dispatch(from, header, payload);
  } catch (const wire::Violation& violation) {
    lose_to(from, violation);
  }
}

void Engine::lose_to(Remote& from, const wire::Violation& violation) {
  lose(from.peer, fmt::format(": it broke the protocol, or its data was damaged on the way ({})", violation.what()));
}

void Engine::dispatch(Remote& from, Bytes header, Bytes payload) {
  using wire::Control;
  using wire::read;
  using wire::Type;
  const Type type = read<wire::Common>(header).type;
  if ((type == Type::whole || type == Type::opening) && std::exchange(from.announced, false)) {
    return inbox_.on_continuation(from, payload);
  }
  switch (type) {
    case Type::opening:
      return inbox_.on_opening(from, header, payload);
    case Type::continuation:
      return inbox_.on_continuation(from, payload);
    case Type::data:
      return inbox_.on_data(from, read<wire::Data>(header), payload);
    case Type::placed:
      return inbox_.on_placed(from, read<Control>(header));
    case Type::withdraw:
      return inbox_.on_withdraw(from, read<Control>(header));
    case Type::pull:
      return outbox_.on_pull(from, read<Control>(header), header);
    case Type::done:
      return outbox_.on_done(from, read<wire::Done>(header).sender);
    case Type::withdrawn:
      return outbox_.on_withdrawn(from, read<Control>(header));
    case Type::credit:
      return outbox_.on_credit(from, read<Control>(header));
    case Type::hail:
      return;
    default:
      throw wire::Violation("a header is of no known kind");
  }
}

const MpiError* Engine::failure_of(Peer peer) const noexcept {
  return peer >= 0 && known(peer) != nullptr && known(peer)->failure ? &*known(peer)->failure : nullptr;
}

const MpiError* Engine::loss_on(const Context& context, Peer peer) const {
  if (peer != any_source) return failure_of(peer);
  const auto is_member = [&](const Remote* lost) { return context.peers().rank_of(lost->peer) != undefined; };
  const auto found = std::ranges::find_if(lost_, is_member);
  return found != lost_.end() ? &*(*found)->failure : nullptr;
}

}  // namespace weft::pml
