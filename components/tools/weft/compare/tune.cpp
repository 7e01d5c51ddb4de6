// weft tune: changes one choice at a time, keeps each change that helps, and confirms the whole on fresh runs.
#include <fmt/format.h>
#include <yaml-cpp/emitter.h>

#include <weft/framework/error.hpp>

#include "files.hpp"
#include "text.hpp"
#include "variants.hpp"

namespace weft::tool {
namespace {

constexpr int usual_rounds = 9;
/// The search may be hopeful, since the confirmation is not.
constexpr double search_risk = 0.05;

/// For each run, the geometric mean over the rows, in which higher is faster.
Samples speeds(const Results& results, const Variant& variant) {
  Samples samples;
  for (const Run& run : variant.runs) {
    double logarithms = 0;
    for (std::size_t row = 0; row < results.rows.size(); ++row) {
      logarithms += std::log(run.values[row]) * (results.rows[row].higher_is_better ? 1 : -1);
    }
    samples.push_back(std::exp(logarithms / static_cast<double>(results.rows.size())));
  }
  return samples;
}

/// Other values worth trying, if this parameter is a protocol's threshold or its choice for large messages.
std::vector<std::string> alternatives(const Setting& setting) {
  const Declaration& declared = setting.declaration;
  std::vector<std::string> values;
  if (declared.name.ends_with("_protocol")) values.assign(declared.choices.begin(), declared.choices.end());
  if (declared.name.ends_with("_eager_limit")) {
    for (const std::int64_t bytes : {setting.whole / 64, setting.whole / 8, setting.whole * 4, setting.whole * 32}) {
      Setting other = setting;
      other.whole = bytes;
      if (bytes >= declared.whole.min && bytes <= declared.whole.max) values.push_back(other.spelled());
    }
  }
  std::erase(values, setting.spelled());
  return values;
}

/// A PML is reported as "pml/NAME", and a path by a name that starts with its transport's.
bool was_used(const Setting& setting, const Run& run) {
  return std::ranges::any_of(run.plugins, [&](const std::string& used) {
    return used == setting.owner || "btl/" + used.substr(0, used.find_first_of(" ,:/(")) == setting.owner;
  });
}

class Tune final : public Command {
 public:
  std::vector<Option> options() override {
    return options_.describe({{"-o,--out", &file_, "The config file to write", "FILE", true}});
  }

  std::vector<std::string>* after_dashes() override { return &options_.program; }

  int run(const Sources& sources) override {
    const Catalog catalog(sources);
    require_writable(file_, options_.force);
    if (options_.rounds == 0) options_.rounds = usual_rounds;
    race_ = std::make_unique<Race>(options_);
    if (const int needed = Judge(1, 0).fewest_rounds(); options_.rounds < needed) {
      throw Error("--rounds must be at least {}, or no gain could be confirmed", needed);
    }
    const Variant defaults = weft_variant("the defaults", sources);
    best_ = defaults;
    search_plugins(catalog);
    search_thresholds(catalog.settings());

    std::optional<double> gain;
    if (best_.settings != defaults.settings) {
      Variant tuned = std::exchange(best_, defaults);
      tuned.name = "the tuned settings";
      gain = challenge("Confirming", {tuned}, Judge(1, options_.tolerance_percent / 100));
    }
    if (race_->interrupted()) {
      fmt::print("Interrupted before anything was confirmed; no file was written.\n");
      return interrupted_status;
    }
    if (!gain) {
      fmt::print("The defaults stand: nothing was clearly faster. No file was written.\n");
      return 0;
    }
    write_file(file_, config_file(defaults, catalog.settings(), *gain), options_.force);
    fmt::print("Wrote {0}, which is {1:.2f}x as fast as the defaults. Use it with mpiexec --config {0}\n", file_,
               *gain);
    return 0;
  }

 private:
  /// Races the best so far against `rivals`. If one is clearly faster it becomes the best, and its gain is returned.
  std::optional<double> challenge(std::string_view title, std::vector<Variant> rivals, const Judge& judge) {
    rivals.insert(rivals.begin(), best_);
    for (Variant& rival : rivals) rival.runs = rival.set_aside = {};
    Results results = race_->enter(std::move(rivals));
    if (results.variants.size() == 1) results.rounds = 1;  // only to learn what it uses
    race_->run(results, title);
    if (results.interrupted) return std::nullopt;
    best_ = results.variants.front();
    if (!best_.failure.empty()) throw Error("the job fails with {}: {}", best_.name, best_.failure);

    const Samples standard = speeds(results, best_);
    std::optional<double> best_gain;
    fmt::print("{}, against {} ({})\n", title, best_.name, describe_outcome(best_));
    for (const Variant& rival : std::span(results.variants).subspan(1)) {
      if (!rival.failure.empty()) {
        fmt::print("  {:32} {}\n", rival.name, printable(describe_outcome(rival)));
        continue;
      }
      const Samples samples = speeds(results, rival);
      const double gain = estimate(samples).median / estimate(standard).median;
      const bool faster = judge.clearly_better(samples, standard, true);
      const bool slower = judge.clearly_better(standard, samples, true);
      fmt::print("  {:32} {:.2f}x, {}\n", rival.name, gain,
                 faster   ? "faster"
                 : slower ? "slower"
                          : "no clear difference");
      if (!faster || gain <= best_gain) continue;
      best_gain = gain;
      best_ = rival;
    }
    std::fflush(stdout);
    return best_gain;
  }

  void search(std::string_view title, std::vector<Variant> rivals) {
    challenge(title, std::move(rivals), Judge(1, options_.tolerance_percent / 100, search_risk));
  }

  void search_plugins(const Catalog& catalog) {
    const auto pmls = catalog.plugins("pml");
    const auto chosen = std::ranges::find_if(pmls, [](const LoadedPlugin* pml) { return pml->left_out.empty(); });
    // Its checks would be lost with another PML, and its reserve paths with fewer transports.
    const bool protects = chosen != pmls.end() && (*chosen)->descriptor.protects;
    if (protects) fmt::print("Keeping {} and its transports, for their protection.\n", (*chosen)->title());
    const auto is_open = [&](const char* kind) { return !protects && catalog.settings().find(kind).source.empty(); };
    std::vector<Variant> rivals;
    if (is_open("pml") || is_open("btl"))
      rivals = runnable_plugins(best_.sources, *race_, is_open("pml"), is_open("btl"));
    search("Protocol and transport", std::move(rivals));
  }

  void search_thresholds(const Settings& settings) {
    for (const Setting* setting : settings.all()) {
      if (race_->interrupted()) return;
      if (!setting->source.empty() || !was_used(*setting, best_.runs.front())) continue;
      std::vector<std::string> list = alternatives(*setting);
      if (list.empty()) continue;
      list.emplace(list.begin(), setting->declaration.name);
      search(list.front(), combinations(best_.sources, {}, {list}));
    }
  }

  /// It repeats the settings that were given, since it takes the place of their file.
  std::string config_file(const Variant& defaults, const Settings& settings, double gain) const {
    const Results setup = race_->enter({});
    std::string text = fmt::format(
        "# Written by weft tune at {}, for jobs like this one:\n#   {}.\n"
        "# On fresh runs it was {:.2f}x as fast as the defaults.\n",
        setup.started, printable(describe_setup(setup)), gain);
    for (const auto& assignment : best_.settings) {
      const Setting& before = settings.find(assignment.first);
      const bool given = std::ranges::count(defaults.settings, assignment) > 0;
      const std::string origin =
          given ? "Kept from " + before.source : fmt::format("Tuned; the default is \"{}\"", before.spelled_default());
      YAML::Emitter value;
      value << assignment.second;
      text += fmt::format("\n# {}\n# {}.\n{}: {}\n", before.declaration.help, printable(origin), assignment.first,
                          value.c_str());
    }
    return text;
  }

  RaceOptions options_;
  std::string file_;
  std::unique_ptr<Race> race_;
  Variant best_;
};

const Subcommand<Tune> registered{"tune", "Search for the fastest settings, on a benchmark or on -- PROGRAM"};

}  // namespace
}  // namespace weft::tool
