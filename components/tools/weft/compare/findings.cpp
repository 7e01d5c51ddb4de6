#include <algorithm>
#include <set>

#include <fmt/format.h>

#include <weft/framework/error.hpp>

#include "findings.hpp"
#include "text.hpp"

namespace weft::tool {
namespace {

bool is_ranked(const Variant& variant) { return variant.failure.empty() && !variant.runs.empty(); }

/// Higher is faster, whatever the row's unit.
double speed(const Estimate& figure, const Row& row) {
  return row.higher_is_better ? figure.median : 1 / figure.median;
}

std::vector<Standing> rank(const Results& results, std::size_t index, const Judge& judge) {
  const Row& row = results.rows[index];
  std::vector<Standing> standings;
  Samples best;
  for (const Variant& variant : results.variants) {
    Standing& standing = standings.emplace_back();
    if (!is_ranked(variant)) continue;
    standing.figure = estimate(variant.samples(index));
    if (best.empty() || speed(*standing.figure, row) > speed(estimate(best), row)) best = variant.samples(index);
  }
  bool any_behind = false;
  for (std::size_t variant = 0; variant < standings.size(); ++variant) {
    if (!standings[variant].figure) continue;
    const bool behind = judge.clearly_better(best, results.variants[variant].samples(index), row.higher_is_better);
    standings[variant].leads = !behind;
    any_behind = any_behind || behind;
  }
  for (Standing& standing : standings) standing.leads = standing.leads && any_behind;
  return standings;
}

std::string name_winner(const Results& results, const std::vector<Standing>& standings) {
  std::vector<std::string> names;
  for (std::size_t variant = 0; variant < standings.size(); ++variant) {
    if (standings[variant].leads) names.push_back(results.variants[variant].name);
  }
  if (names.empty()) return "no clear difference";
  return fmt::format("{}{}", names.size() > 1 ? "a tie of " : "", fmt::join(names, " | "));
}

void add_verdicts(const Findings& findings, Section& section) {
  const Results& results = findings.results;
  for (std::size_t first = section.begin, last = first; first < section.end; first = ++last) {
    const std::string winner = name_winner(results, findings.standings[first]);
    while (last + 1 < section.end && name_winner(results, findings.standings[last + 1]) == winner) ++last;
    const std::string rest = last == first ? "" : " to " + spell_size(results.rows[last]);
    section.verdicts.push_back({spell_size(results.rows[first]) + rest, winner});
  }
}

void remark_on_other_mpis(Findings& findings) {
  const Results& results = findings.results;
  const auto is_rival = [](const Variant& variant) { return is_ranked(variant) && !variant.is_weft(); };
  if (std::ranges::none_of(results.variants, is_rival)) return;
  for (std::size_t own = 0; own < results.variants.size(); ++own) {
    if (!is_ranked(results.variants[own]) || !results.variants[own].is_weft()) continue;
    std::vector<double> ratios;
    double logarithms = 0;
    for (std::size_t row = 0; row < results.rows.size(); ++row) {
      const auto speed_of = [&](std::size_t one) {
        return speed(*findings.standings[row][one].figure, results.rows[row]);
      };
      double fastest = 0;
      for (std::size_t other = 0; other < results.variants.size(); ++other) {
        if (is_rival(results.variants[other])) fastest = std::max(fastest, speed_of(other));
      }
      logarithms += std::log(ratios.emplace_back(speed_of(own) / fastest));
    }
    const auto worst = std::ranges::min_element(ratios);
    findings.remarks.push_back(
        fmt::format("Against the fastest other MPI on each row, {} is {:.2f}x as fast in the geometric mean, and "
                    "{:.2f}x on its worst row, {}.",
                    results.variants[own].name, std::exp(logarithms / static_cast<double>(ratios.size())), *worst,
                    spell_row(results.rows[worst - ratios.begin()])));
  }
}

/// More would not fit across a terminal.
constexpr std::size_t columns_in_block = 6;

std::string label_of(std::size_t variant) { return fmt::format("[{}]", variant + 1); }

void print_block(const Findings& findings, const Section& section, const std::vector<std::size_t>& variants) {
  const std::vector<Row>& rows = findings.results.rows;
  std::size_t margin = 0;
  for (const Row& row : rows) margin = std::max(margin, spell_size(row).size() + 3);
  fmt::print("{:{}}", "", margin);
  for (const std::size_t variant : variants) fmt::print(" {:>16} ", label_of(variant));
  for (std::size_t row = section.begin; row < section.end; ++row) {
    fmt::print("\n{:>{}}", spell_size(rows[row]), margin);
    for (const std::size_t variant : variants) {
      const Standing& standing = findings.standings[row][variant];
      fmt::print(" {:>16}{}", describe_figure(standing, rows[row]), standing.leads ? '*' : ' ');
    }
  }
  fmt::print("\n");
}

}  // namespace

Findings::Findings(const Results& measured) : results(measured) {
  const Judge judge = judge_of(results);
  for (std::size_t row = 0; row < results.rows.size(); ++row) {
    standings.push_back(rank(results, row, judge));
    if (row == 0 || results.rows[row].kind != results.rows[row - 1].kind) sections.push_back({row, row});
    ++sections.back().end;
  }
  if (results.interrupted) remarks.emplace_back("The comparison was interrupted; these are the runs that had ended.");
  std::size_t set_aside = 0;
  for (const Variant& variant : results.variants) set_aside += variant.set_aside.size();
  if (set_aside > 0)
    remarks.push_back(fmt::format("Runs set aside because the ranks' cores had moved: {}.", set_aside));
  remark_on_other_mpis(*this);
  if (std::ranges::none_of(results.variants, is_ranked)) sections.clear();
  if (std::ranges::count_if(results.variants, is_ranked) < 2) return;

  for (Section& section : sections) add_verdicts(*this, section);
  const int needed = judge.fewest_rounds();
  const auto is_short = [&](const Variant& variant) { return is_ranked(variant) && std::ssize(variant.runs) < needed; };
  if (std::ranges::any_of(results.variants, is_short)) {
    remarks.push_back(fmt::format("There are too few runs to show a difference, which takes {} rounds.", needed));
  }
}

Judge judge_of(const Results& results) {
  const auto running = [](const Variant& variant) { return variant.failure.empty(); };
  const std::size_t count = std::ranges::count_if(results.variants, running);
  return {results.rows.size() * (count * count - count) / 2, results.tolerance};
}

std::string describe_setup(const Results& results) {
  constexpr std::size_t most_named = 8;
  const std::string hosts = results.hosts.size() > most_named ? fmt::format("{} hosts", results.hosts.size())
                                                              : fmt::format("{}", fmt::join(results.hosts, ", "));
  const CommandLine work = results.program.empty() ? CommandLine{"the built-in benchmark"} : results.program;
  return fmt::format("{} rank{} on {}; {} round{} of {}", results.ranks, results.ranks == 1 ? "" : "s", hosts,
                     results.rounds, results.rounds == 1 ? "" : "s", fmt::join(work, " "));
}

std::string describe_outcome(const Variant& variant) {
  if (!variant.failure.empty()) return "failed: " + variant.failure;
  if (variant.runs.empty()) return "was not run";
  if (!variant.is_weft()) return fmt::format("ran under {}", fmt::join(variant.launcher, " "));
  std::set<std::string> choices;
  for (const Run& run : variant.runs) {
    choices.insert(run.plugins.empty() ? "no plugin of Weft's" : fmt::format("{}", fmt::join(run.plugins, " over ")));
  }
  return fmt::format("used {}", fmt::join(choices, ", and in other runs "));
}

std::string describe_figure(const Standing& standing, const Row& row) {
  if (!standing.figure) return "-";
  const auto [median, low, high] = *standing.figure;
  if (low == high) return spell_figure(median, row.unit);
  return fmt::format("{} ±{:.0f}%", spell_figure(median, row.unit),
                     100 * std::max(high - median, median - low) / median);
}

void print_table(const Findings& findings) {
  const Results& results = findings.results;
  std::size_t name_width = 0;
  for (const Variant& variant : results.variants) name_width = std::max(name_width, variant.name.size());

  fmt::print("{}\n\n", printable(describe_setup(results)));
  std::vector<std::vector<std::size_t>> blocks;
  for (std::size_t index = 0; index < results.variants.size(); ++index) {
    const Variant& variant = results.variants[index];
    fmt::print("{:>5} {:{}}  {}\n", label_of(index), printable(variant.name), name_width,
               printable(describe_outcome(variant)));
    if (!is_ranked(variant)) continue;
    if (blocks.empty() || blocks.back().size() == columns_in_block) blocks.emplace_back();
    blocks.back().push_back(index);
  }
  for (const Section& section : findings.sections) {
    fmt::print("\n{}\n", printable(spell_title(results.rows[section.begin])));
    for (const std::vector<std::size_t>& block : blocks) print_block(findings, section, block);
    for (const auto& [sizes, winner] : section.verdicts) {
      fmt::print("  Winner{}{}: {}\n", sizes.empty() ? "" : ", ", sizes, printable(winner));
    }
  }
  if (!findings.sections.empty()) {
    fmt::print("\nMedians over the runs; ± covers the 95% confidence interval; * marks a winner.\n");
  }
  for (const std::string& remark : findings.remarks) fmt::print("{}\n", printable(remark));
}

Baseline::Baseline(const Results& earlier, const Results& planned)
    : tolerance_(planned.tolerance), distance_(earlier.variants) {
  if (earlier.ranks != planned.ranks) throw Error("the baseline had {} ranks, not {}", earlier.ranks, planned.ranks);
  for (std::size_t variant = 0; variant < planned.variants.size(); ++variant) {
    const auto namesake = std::ranges::find(earlier.variants, planned.variants[variant].name, &Variant::name);
    if (namesake == earlier.variants.end() || !is_ranked(*namesake)) continue;
    for (std::size_t row = 0; row < planned.rows.size(); ++row) {
      const auto same = std::ranges::find(earlier.rows, planned.rows[row]);
      if (same != earlier.rows.end())
        matches_.push_back({variant, row, namesake->samples(same - earlier.rows.begin())});
    }
  }
  if (matches_.empty()) throw Error("the baseline has no figure for any of these variants and rows");
}

void Baseline::require_enough(int rounds) const {
  for (const Match& match : matches_) {
    if (judge().can_decide(match.earlier.size(), rounds)) continue;
    throw Error("{} runs in the baseline and {} now are too few to show a regression; give both --rounds {}",
                match.earlier.size(), rounds, judge().fewest_rounds());
  }
}

std::vector<std::string> Baseline::regressions(const Results& results) const {
  if (const double now = UsualDistance(results.variants).seconds(); !distance_.is_like(now)) {
    throw Error(
        "the ranks' cores were {} apart for the baseline and are {} apart now, so the figures cannot be compared",
        spell_figure(distance_.seconds(), "s"), spell_figure(now, "s"));
  }
  std::vector<std::string> lines;
  for (const Match& match : matches_) {
    const Variant& variant = results.variants[match.variant];
    const Row& row = results.rows[match.row];
    const Samples now = variant.samples(match.row);
    if (!variant.failure.empty()) {
      lines.push_back(variant.name + " ran before, and now fails");
    } else if (judge().clearly_better(match.earlier, now, row.higher_is_better)) {
      lines.push_back(fmt::format("{}, {}: from {} to {}", variant.name, spell_row(row),
                                  describe_figure({estimate(match.earlier)}, row),
                                  describe_figure({estimate(now)}, row)));
    }
  }
  lines.erase(std::unique(lines.begin(), lines.end()), lines.end());
  return lines;
}

}  // namespace weft::tool
