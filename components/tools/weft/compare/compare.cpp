// weft compare: races variants against each other, and reports which wins where.
#include <filesystem>

#include <weft/framework/error.hpp>

#include "files.hpp"
#include "text.hpp"
#include "variants.hpp"

namespace weft::tool {
namespace {

namespace fs = std::filesystem;

constexpr int regression_status = 3;
constexpr int spare_rounds = 3;  // so that a stray slow run does not hide a difference

/// Holds the benchmark as compiled for other libraries. It lies among the results, where other hosts may see it too.
class ScratchFolder {
 public:
  explicit ScratchFolder(const fs::path& parent) : path_(fs::absolute(parent) / "build-XXXXXX") {
    if (::mkdtemp(path_.data()) == nullptr) throw_system_error("make a folder in " + parent.string());
  }
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  std::string new_file() { return fmt::format("{}/benchmark{}", path_, ++files_); }

 private:
  std::string path_;
  int files_ = 0;
};

class Compare final : public Command {
 public:
  std::vector<Option> options() override {
    return options_.describe({
        {"files", &files_, "Config files, each a variant", "FILE"},
        {"--vary", &lists_, "Try each value; several lists give every combination", "NAME VALUE"},
        {"--mpi", &mpis_, "Add another MPI library, by its compiler and launcher", "NAME MPICC MPIEXEC"},
        {"--installed-mpis", &installed_mpis_, "Add every other MPI library in PATH"},
        {"-o,--out", &folder_, "Where to write the results (default: a new folder named for the time)", "DIR"},
        {"--svg", &svg_, "Also write each plot as a file"},
        {"--baseline", &baseline_file_, "Exit with status 3 on a regression from this results.json", "FILE"},
    });
  }

  std::vector<std::string>* after_dashes() override { return &options_.program; }

  int run(const Sources& sources) override {
    Race race(options_);
    Results results = race.enter({});
    prepare_folder(results);
    results.variants = choose_variants(sources, race);

    std::optional<Baseline> baseline;
    if (!baseline_file_.empty()) baseline.emplace(read_results(baseline_file_), results);
    if (results.rounds == 0) {
      // Enough also for these results to serve as a baseline.
      const Judge as_baseline(results.rows.size() * results.variants.size(), results.tolerance);
      results.rounds = std::max(judge_of(results).fewest_rounds(), as_baseline.fewest_rounds()) + spare_rounds;
    }
    if (baseline) baseline->require_enough(results.rounds);

    ScratchFolder scratch(folder_);
    for (Variant& variant : results.variants) {
      if (!variant.is_weft() && results.program.empty()) race.compile_benchmark(variant, scratch.new_file());
    }
    race.run(results, "Comparing");

    const Findings findings(results);
    save(findings);
    print_table(findings);
    fmt::print("Wrote report.html, results.json and results.csv in {}\n", printable(folder_));
    if (results.interrupted) return interrupted_status;
    if (baseline && report_regressions(*baseline, results)) return regression_status;
    if (findings.sections.empty()) throw Error("every variant failed");
    return 0;
  }

 private:
  std::vector<Variant> choose_variants(const Sources& sources, Race& race) const {
    std::vector<Variant> others = installed_mpis_ ? installed_mpis() : std::vector<Variant>{};
    for (const auto& words : mpis_) others.push_back(other_mpi(words));
    const bool unsaid = files_.empty() && lists_.empty() && others.empty();
    std::vector<Variant> variants = unsaid ? runnable_plugins(sources, race) : combinations(sources, files_, lists_);
    variants.insert(variants.end(), others.begin(), others.end());
    make_names_unique(variants);
    return variants;
  }

  std::string path(const std::string& name) const { return fs::path(folder_) / name; }

  /// Finds out before the runs whether their results can be kept.
  void prepare_folder(const Results& results) {
    if (folder_.empty()) {
      folder_ = "compare-" + results.started;
      std::erase(folder_, ':');
    }
    std::error_code error;
    fs::create_directories(folder_, error);
    if (error) throw Error("cannot make the folder {}: {}", folder_, error.message());
    for (const char* name : {"results.json", "results.csv", "report.html"})
      require_writable(path(name), options_.force);
    for (const Row& row : results.rows) {
      if (svg_) require_writable(path(row.kind + ".svg"), options_.force);
    }
  }

  void save(const Findings& findings) const {
    write_file(path("results.json"), to_json(findings), options_.force);
    write_file(path("results.csv"), to_csv(findings), options_.force);
    write_file(path("report.html"), to_html(findings), options_.force);
    for (const Section& section : findings.sections) {
      const std::string& kind = findings.results.rows[section.begin].kind;
      if (svg_) write_file(path(kind + ".svg"), to_svg(findings, section), options_.force);
    }
  }

  static bool report_regressions(const Baseline& baseline, const Results& results) {
    const std::vector<std::string> regressions = baseline.regressions(results);
    for (const std::string& line : regressions) fmt::print("Regression: {}\n", printable(line));
    if (regressions.empty()) fmt::print("No regression; figures held against the baseline: {}\n", baseline.figures());
    return !regressions.empty();
  }

  RaceOptions options_;
  std::vector<std::string> files_;
  std::vector<std::vector<std::string>> lists_;
  std::vector<std::vector<std::string>> mpis_;
  bool installed_mpis_ = false;
  std::string folder_;
  bool svg_ = false;
  std::string baseline_file_;
};

const Subcommand<Compare> registered{"compare",
                                     "Race plugins, settings or MPI libraries, on a benchmark or on -- PROGRAM"};

}  // namespace
}  // namespace weft::tool
