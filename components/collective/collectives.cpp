#include <limits>
#include <utility>

#include <weft/collective/background.hpp>
#include <weft/collective/collectives.hpp>
#include <weft/collective/empty_calls.hpp>
#include <weft/collective/plugin.hpp>
#include <weft/framework/catalog.hpp>
#include <weft/pml/calls.hpp>

namespace weft::collective {

using request::Request;

namespace {

const BuiltInKind registered{Kind::info};

/// The tags from 0 up are for run_among().
constexpr Tags unnumbered{std::numeric_limits<int>::min()};

class EmptyOperation final : public CollectiveOperation {
 public:
  void start(Request& request) override { request.complete(); }
};

}  // namespace

struct Layer::State {
  std::vector<std::unique_ptr<Provider>> providers;  // highest priority first
  Background background;

  static State* running;

  LentSchedule plan(Context& context, const Team& team, const Call& call, Tags tags, Stage stage) {
    LentSchedule schedule = borrow_schedule();
    schedule->open(context, tags, call.op);
    schedule->enter(stage);
    for (const auto& provider : providers) {
      if (provider->plan(team, call, *schedule)) break;
    }
    return schedule;
  }

  Request& make_request(Context& context, Tags tags, const Call& call) {
    return background.make_request(plan(context, Team::of(context), call, tags, Stage::across), context);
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
    find_shortcuts();
  }
  const bool is_empty = moves_nothing(call, context_);
  for (const auto& shortcut : *shortcuts_) {
    if (is_empty ? shortcut->sit_out(call) : shortcut->run(call)) return progress::flush();
  }
  const Tags tags = next_tags();
  is_empty ? progress::flush() : run_by_messages(Team::of(context_), call, tags);
}

Request* Collectives::start(const Call& call) {
  const Tags tags = next_tags();
  if (moves_nothing(call, context_)) return nullptr;
  Request& request = Layer::State::running->make_request(context_, tags, call);
  pml::start(request);
  if (shortcuts_ != nullptr) {
    for (const auto& shortcut : *shortcuts_) shortcut->hear_of(call);
  }
  return &request;
}

Request& Collectives::prepare(const Call& call) {
  const Tags tags{Tags::Numbering::persistent, persistent_calls_++};
  Request& request = moves_nothing(call, context_) ? Request::make(std::make_unique<EmptyOperation>(), &context_)
                                                   : Layer::State::running->make_request(context_, tags, call);
  request.make_persistent();
  return request;
}

void Collectives::run_among(const Group& members, int tag, const Call& call) {
  const int rank = members.rank_of(context_.group().world_rank(context_.rank()));
  run_by_messages({members, rank}, call, Tags(tag));
}

void Collectives::run_by_messages(const Team& team, const Call& call) { run_by_messages(team, call, unnumbered); }

[[gnu::noinline]] void Collectives::run_by_messages(const Team& team, const Call& call, Tags tags) {
  Failures failures;
  run_stage(team, call, tags, Stage::across, failures);
  failures.throw_if_any();
}

void Collectives::run_stage(const Team& team, const Call& call, Tags tags, Stage stage, Failures& failures) {
  const LentSchedule schedule = Layer::State::running->plan(context_, team, call, tags, stage);
  schedule->rewind();
  schedule->failures() = failures;
  while (const Request* awaited = schedule->advance()) {
    if (should_give_up(*schedule, context_)) break;
    awaited->wait();
  }
  progress::flush();
  failures = schedule->failures();
}

std::unique_ptr<Shortcut> Collectives::shortcut_among(const Team& team) {
  for (const auto& provider : Layer::State::running->providers) {
    if (auto shortcut = provider->shortcut_for(*this, team)) return shortcut;
  }
  return nullptr;
}

[[gnu::cold]] void Collectives::find_shortcuts() {
  shortcuts_ = new Shortcuts;
  for (const auto& provider : Layer::State::running->providers) {
    if (auto shortcut = provider->shortcut_for(*this, Team::of(context_))) shortcuts_->push_back(std::move(shortcut));
  }
}

void Collectives::drop_shortcuts() noexcept { delete shortcuts_; }

}  // namespace weft::collective
