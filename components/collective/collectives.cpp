#include <utility>

#include <weft/collective/background.hpp>
#include <weft/collective/collectives.hpp>
#include <weft/collective/plugin.hpp>
#include <weft/framework/catalog.hpp>
#include <weft/pml/calls.hpp>

namespace weft::collective {

using request::Request;

namespace {

const BuiltInKind registered{Kind::info};

/// A call's tag is its number, so that calls in flight together keep apart and what is left of a failed one harms no
/// other. Each way of numbering has its own range, all below any_tag; the tags from 0 up are for run_among().
enum class Numbering : std::uint8_t { in_order = 1, persistent, unnumbered };

int tag_for(Numbering numbering, std::uint32_t number) noexcept {
  constexpr int range = 1 << 29;
  return -(static_cast<int>(numbering) * range + static_cast<int>(number % range));
}

}  // namespace

struct Layer::State {
  std::vector<std::unique_ptr<Provider>> providers;  // highest priority first
  Background background;

  static State* running;

  LentSchedule plan(Context& context, const Team& team, int tag, const Call& call) {
    LentSchedule schedule = borrow_schedule();
    schedule->open(context, tag, call.op);
    for (const auto& provider : providers) {
      if (provider->plan(team, call, *schedule)) break;
    }
    return schedule;
  }

  void run(Context& context, const Team& team, int tag, const Call& call) {
    const LentSchedule schedule = plan(context, team, tag, call);
    schedule->rewind();
    while (const Request* awaited = schedule->advance()) {
      if (should_give_up(*schedule, context)) break;
      awaited->wait();
    }
    progress::flush();
    if (schedule->failure()) throw MpiError(*schedule->failure());
  }

  Request& make_request(Context& context, int tag, const Call& call) {
    return background.make_request(plan(context, Team::of(context), tag, call), context);
  }
};

Layer::State* Layer::State::running = nullptr;

// Plugins below the first that plans everything would never be asked, so they are not opened.
Layer::Layer(const Catalog& catalog) : state_(std::make_unique<State>()) {
  for (const Candidate<Kind>& candidate : catalog.required_candidates<Kind>()) {
    Offer<Provider> offer = candidate.open(catalog.settings());
    if (offer && state_->providers.emplace_back(std::move(offer.product))->is_complete()) {
      State::running = state_.get();
      return;
    }
  }
  throw Error("the setting 'coll' leaves no plugin that offers every collective; `weft info` lists the plugins");
}

Layer::~Layer() { State::running = nullptr; }

struct Collectives::Shortcuts : std::vector<std::unique_ptr<Shortcut>> {};

void Collectives::run(const Call& call) {
  if (shortcuts_ == nullptr) [[unlikely]] {
    shortcuts_ = new Shortcuts;
    for (const auto& provider : Layer::State::running->providers) {
      if (auto shortcut = provider->shortcut_for(*this)) shortcuts_->push_back(std::move(shortcut));
    }
  }
  for (const auto& shortcut : *shortcuts_) {
    if (shortcut->run(call)) return;
  }
  run_by_messages(call);
}

Request& Collectives::start(const Call& call) {
  Request& request = Layer::State::running->make_request(context_, tag_for(Numbering::in_order, calls_++), call);
  pml::start(request);
  return request;
}

Request& Collectives::prepare(const Call& call) {
  const int tag = tag_for(Numbering::persistent, persistent_calls_++);
  Request& request = Layer::State::running->make_request(context_, tag, call);
  request.make_persistent();
  return request;
}

void Collectives::run_among(const Group& members, int tag, const Call& call) {
  const int rank = members.rank_of(context_.group().world_rank(context_.rank()));
  Layer::State::running->run(context_, {members, rank}, tag, call);
}

void Collectives::run_by_messages(const Call& call) {
  Layer::State::running->run(context_, Team::of(context_), tag_for(Numbering::in_order, calls_++), call);
}

void Collectives::run_by_messages(const Team& team, const Call& call) {
  Layer::State::running->run(context_, team, tag_for(Numbering::unnumbered, 0), call);
}

void Collectives::drop_shortcuts() noexcept { delete shortcuts_; }

}  // namespace weft::collective
