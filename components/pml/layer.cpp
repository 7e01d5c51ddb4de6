#include <optional>

#include <poll.h>

#include <weft/core/long_copy.hpp>
#include <weft/framework/catalog.hpp>
#include <weft/framework/log.hpp>
#include <weft/pml/calls.hpp>
#include <weft/pml/explain.hpp>
#include <weft/pml/layer.hpp>
#include <weft/pml/plugin.hpp>
#include <weft/progress/yielding.hpp>
#include <weft/runtime/fields.hpp>

namespace weft::pml {
namespace {

using namespace std::chrono_literals;

constexpr SizeParameter unexpected_limit{
    .name = "pml_unexpected_limit",
    .default_value = 64_MiB,
    .min = 64_KiB,
    .max = 1024_GiB,
    .help =
        "How much a rank holds of messages that have no receive yet, before senders have to wait for theirs. "
        "Up to as much again can be on its way.",
    .must_match = true,
};
constexpr DurationParameter awake_time{
    .name = "progress_awake_time",
    .default_value = 2ms,
    .help =
        "How long a rank with nothing to do keeps polling before it sleeps. Waking takes some tens of microseconds.",
};
constexpr DurationParameter finalize_timeout{
    .name = "pml_finalize_timeout",
    .default_value = 10s,
    .help =
        "How long MPI_Finalize goes on waiting for the other ranks once one has gone, under a launcher other than "
        "Weft's. The launcher must let all ranks out of its last barrier within this time of the first.",
};
constexpr FlagParameter explain{
    .name = "explain",
    .help = "Print at start-up which protocol and transports each rank uses, and why the other plugins lost.",
    .must_match = true,
};

const BuiltInKind registered{PluginKind::info};
const BuiltInParameters declared{unexpected_limit, awake_time, finalize_timeout, explain};

constexpr std::string_view agreement_key = "pml";
constexpr std::string_view explanation_key = "explain";

/// Lets a wait sleep until the launcher's barrier is passed, while the transports go on.
class FenceWatch final : public progress::Source {
 public:
  explicit FenceWatch(runtime::Launcher& launcher) : launcher_(launcher) {}

  bool passed() const noexcept { return passed_; }

  std::size_t poll() override { return !passed_ && (passed_ = launcher_.fence_passed()) ? 1 : 0; }
  int descriptor() const override { return launcher_.descriptor(); }
  progress::Clock::duration prepare_to_sleep() override { return poll() > 0 ? 0s : forever; }

 private:
  runtime::Launcher& launcher_;
  bool passed_ = false;
};

/// Waits in the kernel from the start, since the launcher may need this core to end the wait.
template <class Predicate>
bool fence_unless(runtime::Launcher& launcher, Predicate gives_up) {
  progress::set_patience(true, 0s);
  launcher.begin_fence();
  FenceWatch watch(launcher);
  const progress::Registration registration(watch);
  progress::wait_until([&] { return watch.passed() || gives_up(); }, {.peer = any_source});
  return watch.passed();
}

void fence(runtime::Launcher& launcher) {
  fence_unless(launcher, [] { return false; });
}

std::size_t index_on_host(runtime::Launcher& launcher) {
  const int host = launcher.host_of(launcher.rank());
  std::size_t index = 0;
  for (int rank = 0; rank < launcher.rank(); ++rank) index += launcher.host_of(rank) == host ? 1 : 0;
  return index;
}

}  // namespace

struct Layer::State {
  State(const Catalog& catalog, runtime::Launcher& line)
      : launcher(line),
        patience(catalog.settings().get(finalize_timeout)),
        observers(catalog, {line.rank(), line.size()}),
        transports(catalog, line) {
    choose_copy_style(catalog.settings());
  }
  ~State() {
    progress::stop_helper();
    transports.stop();
    selected = nullptr;
  }

  void select(const Catalog& catalog);
  void require_agreement(const Settings& settings) const;
  void explain_choices();
  void closing_fence(const Context& world);
  void report_observations(const Context& world);
  void drain() const {
    progress::wait_until([this] { return pml->drained() && transports.drained(); });
  }

  runtime::Launcher& launcher;
  progress::Clock::duration patience;
  std::optional<MpiError> failure_to_close;
  observer::Observers observers;
  btl::Transports transports;
  std::string name;
  std::vector<std::string> passed_over;
  std::unique_ptr<Pml> pml;
  std::optional<progress::Registration> registration;
};

void Layer::State::select(const Catalog& catalog) {
  const EngineOptions options{.ranks = launcher.size(),
                              .unexpected_limit = catalog.settings().get(unexpected_limit),
                              .observers = observers.empty() ? nullptr : &observers,
                              .rank = launcher.rank()};
  for (const Candidate<PluginKind>& candidate : catalog.required_candidates<PluginKind>()) {
    if (pml != nullptr) {
      passed_over.push_back(
          fmt::format("pml/{}: priority {} loses to {}", candidate.name(), candidate.priority(), name));
    } else if (Offer offer = candidate.open(catalog.settings(), transports, options)) {
      pml = std::move(offer.product);
      name = candidate.name();
    } else {
      passed_over.push_back(fmt::format("pml/{}: {}", candidate.name(), offer.reason));
    }
  }
  if (pml == nullptr) throw Error("no protocol plugin can run; {}", passed_over.front());
  for (const LoadedPlugin* plugin : catalog.plugins(PluginKind::info.name)) {
    if (!plugin->left_out.empty()) passed_over.push_back(fmt::format("{}: {}", plugin->title(), plugin->left_out));
  }
}

// Others are running by now. Unwinding would close the transports, and their complaints would end the job before this.
void Layer::State::require_agreement(const Settings& settings) const try {
  std::vector<std::string> first = runtime::get_fields(launcher, 0, agreement_key);
  first.resize(3);
  if (first[0] != std::to_string(wire::version)) {
    throw Error("rank 0 speaks wire version {} and this rank {}; run one Weft on all hosts", first[0], wire::version);
  }
  if (first[1] != name) throw Error("rank 0 uses pml {} and this rank {}; all must use the same", first[1], name);
  settings.require_match(first[2], 0);
} catch (const Error& disagreement) {
  log::error("the ranks disagree: {}", disagreement.what());
  launcher.abort(EXIT_FAILURE);
}

void Layer::State::explain_choices() {
  std::string text = describe_routes(fmt::format("  protocol: pml/{}\n", name), *pml, launcher);
  for (const auto& lines : {passed_over, transports.passed_over()}) {
    for (const std::string& line : lines) text += fmt::format("  not {}\n", line);
  }
  runtime::put_fields(launcher, explanation_key, {text});
  fence(launcher);
  if (launcher.rank() != 0) return;
  std::vector<std::string> by_rank(launcher.size());
  for (int rank = 0; rank < launcher.size(); ++rank) {
    by_rank[rank] = runtime::get_fields(launcher, rank, explanation_key).at(0);
  }
  print_grouped(by_rank);
}

// A peer that has gone may be dead, or may only have been let out of the barrier first.
void Layer::State::closing_fence(const Context& world) {
  std::optional<progress::Clock::time_point> lost_since;
  const auto gives_up = [&] {
    if (launcher.ends_job_with_a_rank() || pml->failure_on(world, any_source) == nullptr) return false;
    if (!lost_since) lost_since = progress::Clock::now();
    return progress::Clock::now() - *lost_since >= patience;
  };
  if (!fence_unless(launcher, gives_up)) throw MpiError(failure_to_close.emplace(*pml->failure_on(world, any_source)));
}

void Layer::State::report_observations(const Context& world) {
  drain();
  closing_fence(world);
  while (progress::poll() > 0) continue;  // for messages that nobody receives
  std::vector<observer::Report> reports = observers.finish();
  closing_fence(world);  // so that nobody observes the reports themselves
  gather_reports(std::move(reports), {launcher.rank(), launcher.size()});
}

Layer::Layer(const Catalog& catalog, runtime::Launcher& launcher) : state_(std::make_unique<State>(catalog, launcher)) {
  const Settings& settings = catalog.settings();
  state_->select(catalog);
  if (launcher.rank() == 0) {
    runtime::put_fields(launcher, agreement_key, {std::to_string(wire::version), state_->name, settings.fingerprint()});
  }
  fence(launcher);
  if (launcher.rank() != 0) state_->require_agreement(settings);

  state_->transports.start(*state_->pml);
  state_->registration.emplace(*state_->pml);
  selected = state_->pml.get();
  if (settings.get(explain)) state_->explain_choices();
  progress::set_patience(launcher.crowded(), settings.get(awake_time));
  if (launcher.crowded()) progress::assign_seat(index_on_host(launcher), launcher.local_size());
  state_->pml->poll();  // one that needs the helper thread from the start says so here
}

Layer::~Layer() = default;

// Sends whose receives are still to come are served during the barrier, which their receivers cannot have entered.
void Layer::close(const Context& world) {
  if (state_->failure_to_close) throw MpiError(*state_->failure_to_close);
  if (!state_->observers.empty()) state_->report_observations(world);
  state_->drain();
  state_->pml->begin_closing();
  state_->closing_fence(world);
}

}  // namespace weft::pml
