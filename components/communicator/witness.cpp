#include <algorithm>

#include <weft/communicator/witness.hpp>
#include <weft/pml/calls.hpp>
#include <weft/progress/lock.hpp>

namespace weft::world {
namespace {

using namespace std::chrono_literals;
using progress::Subject;
using request::Request;
using runtime::Testimony;

constexpr std::size_t most_listed = 3;

/// Sends and receives, those that collectives are made of too.
std::vector<const Request*> pending_transfers() {
  std::vector<const Request*> requests = Request::all_active();
  std::erase_if(requests,
                [](const Request* request) { return request->is_complete() || request->operation() != nullptr; });
  std::ranges::sort(requests, {},
                    [](const Request* request) { return std::pair(request->peer, request->envelope.tag); });
  return requests;
}

/// How a message differs from what a receive wants, if it is in one thing only.
std::string near_miss(const pml::Message& message, const pml::Envelope& wanted) {
  const auto [context, source, tag] = message.envelope;
  if (wanted.accepts({context, source, wanted.tag})) return fmt::format("has tag {}", tag);
  if (wanted.accepts({context, wanted.source, tag})) return fmt::format("is from rank {} of that communicator", source);
  return wanted.accepts({wanted.context, source, tag}) ? "is on another communicator" : "";
}

std::string list_near_misses(const pml::Envelope& wanted) {
  if (wanted.channel() == Channel::collective) return "";
  std::string text;
  std::size_t listed = 0;
  std::size_t others = 0;
  for (const pml::Message* message : pml::selected->unexpected()) {
    if (message->envelope.channel() == Channel::collective) continue;
    const std::string difference = listed < most_listed ? near_miss(*message, wanted) : "";
    ++(difference.empty() ? others : listed);
    if (!difference.empty())
      text += fmt::format("\n  near miss: a message of {} bytes has come, but it {}", message->size, difference);
  }
  if (others > 0) text += fmt::format("\n  other messages that have come and have no receive: {}", others);
  return text;
}

/// Adds to `testimony` what one call waits for. Only the first call's peer is the testimony's.
class Account {
 public:
  explicit Account(Testimony& testimony) noexcept : testimony_(testimony), leads_(testimony.text.empty()) {}

  void tell(const Subject& subject) {
    const Request* request = Request::find(subject.request);
    if (request != nullptr && request->operation() == nullptr) return tell(*request);
    if (subject.peer == proc_null) return tell_pending();
    testimony_.text += ", for ";
    Context* context = Context::find(subject.context);
    if (context == nullptr) {
      testimony_.text += subject.peer == any_source ? "the other ranks" : "the part of " + name(subject.peer);
      return;
    }
    const int source = subject.peer == any_source ? any_source : context->peers().rank_of(subject.peer);
    testimony_.text += fmt::format("a message from {} with {} on {}", name(subject.peer), describe_tag(subject.tag),
                                   context->title()) +
                       list_near_misses(pml::Route{*context, source, subject.tag}.incoming());
  }

 private:
  void tell(const Request& request) {
    testimony_.text += ", for " + request.describe(name(request.peer));
    if (request.kind() == request::Kind::receive) testimony_.text += list_near_misses(request.envelope);
  }

  /// For a call that does not say which requests it means.
  void tell_pending() {
    const std::vector<const Request*> pending = pending_transfers();
    if (pending.empty()) return;
    leads_ &= std::ranges::all_of(pending, [&](const Request* request) { return request->peer == pending[0]->peer; });
    tell(*pending[0]);
    const std::size_t listed = std::min(pending.size(), most_listed);
    for (std::size_t i = 1; i < listed; ++i)
      testimony_.text += "\n  also pending: " + pending[i]->describe(name(pending[i]->peer));
    if (pending.size() > listed) testimony_.text += fmt::format("\n  also pending: {} more", pending.size() - listed);
  }

  std::string name(int peer) {
    if (!leads_ || peer < 0) return describe_rank(peer);
    testimony_.peer = peer;
    return std::string(Testimony::peer_mark);
  }

  Testimony& testimony_;
  bool leads_;
};

Testimony testify() {
  Testimony testimony;
  std::vector<progress::Blocked> threads = progress::blocked_threads();
  testimony.blocked = threads.size() == 1;
  const bool polls = threads.empty();
  if (polls && progress::on_helper_thread()) return {.text = std::string(Testimony::outside)};
  if (polls) threads.push_back({progress::last_call(), {}});
  threads.resize(std::min(threads.size(), most_listed));
  for (const auto& [call, subject] : threads) {
    Account account(testimony);
    testimony.text +=
        fmt::format("{}{} {}", testimony.text.empty() ? "" : "\n  another thread: ", polls ? "polling in" : "in", call);
    account.tell(subject);
  }
  return testimony;
}

}  // namespace

// A rank that never sleeps has to look for itself, and does so too seldom for it to show.
std::size_t Witness::poll() {
  progress::stand_by(*this);
  if (!progress::is_round()) return 0;
  if (const auto now = progress::Clock::now(); now >= next_look_) {
    next_look_ = now + 50ms;
    answer_if_asked();
  }
  return 0;
}

progress::Clock::duration Witness::prepare_to_sleep() {
  answer_if_asked();
  return forever;
}

void Witness::answer_if_asked() {
  if (launcher_.is_asked()) launcher_.answer(testify());
}

}  // namespace weft::world
