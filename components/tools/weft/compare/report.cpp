// The report's page and its plots.
#include <fmt/format.h>

#include <weft/framework/version.hpp>

#include "files.hpp"
#include "text.hpp"

namespace weft::tool {
namespace {

constexpr double width = 760;
constexpr double margin = 24;
constexpr double top = 44;
constexpr double line_height = 22;
constexpr double letter_width = 7.5;
constexpr std::size_t longest_label = 44;

/// Okabe and Ito's colours, which most colour-blind readers tell apart. Shapes and dashes repeat at other periods.
constexpr std::array colours{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333"};
constexpr std::array shapes{"m-4,0a4,4 0 1 0 8,0a4,4 0 1 0 -8,0", "m-3.5,-3.5h7v7h-7z", "m0,-5l5,8h-10z",
                            "m0,-5l5,5l-5,5l-5,-5z"};
constexpr std::array dashes{"none", "7 4", "2 3"};

/// Maps values to positions, logarithmically.
struct Axis {
  double low, high;
  double from, to;

  double operator()(double value) const { return from + (to - from) * std::log(value / low) / std::log(high / low); }

  /// Round values: the densest series that gives no more than `most`.
  std::vector<double> ticks(std::size_t most) const {
    std::vector<double> values;
    for (const auto& factors : std::initializer_list<std::vector<double>>{
             {1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8}, {1, 2, 3, 5}, {1, 2, 5}, {1, 3}, {1}}) {
      values.clear();
      for (auto exponent = static_cast<int>(std::floor(std::log10(low))); exponent <= std::log10(high); ++exponent) {
        for (const double factor : factors) values.push_back(factor * std::pow(10, exponent));
      }
      std::erase_if(values, [&](double value) { return value < low || value > high; });
      if (values.size() <= most) break;
    }
    return values;
  }
};

class Plot {
 public:
  Plot(const Findings& findings, const Section& section)
      : findings_(findings), section_(section), first_(findings.results.rows[section.begin]) {
    for (std::size_t variant = 0; variant < findings.results.variants.size(); ++variant) {
      if (!findings.standings[section.begin][variant].figure) continue;
      variants_.push_back(variant);
      label_width_ = std::max(label_width_, letter_width * static_cast<double>(label(variant).size()));
    }
  }

  std::string draw() {
    const bool has_curves = section_.end - section_.begin > 1;
    const std::string size = has_curves || !first_.size ? "" : ", " + spell_size(first_);
    const std::string title = spell_title(first_) + size;
    body_ = fmt::format(R"(<text x="{}" y="26" font-size="15" font-weight="bold">{}</text>)", margin, escaped(title));
    const double height = has_curves ? draw_curves() : draw_intervals();
    return fmt::format(R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {0} {1}" width="{0}" height="{1}" )"
                       R"(role="img" aria-label="{2}" font-family="sans-serif" font-size="12" fill="#222">)"
                       R"(<rect width="100%" height="100%" fill="#fff"/>{3}</svg>)"
                       "\n",
                       width, height, escaped(title), body_);
  }

 private:
  const Estimate& figure(std::size_t row, std::size_t variant) const {
    return *findings_.standings[row][variant].figure;
  }

  std::string label(std::size_t variant) const {
    const std::string& name = findings_.results.variants[variant].name;
    if (name.size() <= longest_label) return name;
    std::size_t cut = name.size() - longest_label + 3;
    while (cut < name.size() && (name[cut] & 0xc0) == 0x80) ++cut;  // not within a UTF-8 character
    return "..." + name.substr(cut);
  }

  Axis value_axis(double from, double to) const {
    Axis axis{HUGE_VAL, 0, from, to};
    for (std::size_t row = section_.begin; row < section_.end; ++row) {
      for (const std::size_t variant : variants_) {
        axis.low = std::min(axis.low, figure(row, variant).low / 1.25);
        axis.high = std::max(axis.high, figure(row, variant).high * 1.25);
      }
    }
    return axis;
  }

  void text(double x, double y, std::string_view anchor, const std::string& words) {
    body_ += fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", x, y + 4, anchor, escaped(words));
  }

  void line(double x1, double y1, double x2, double y2, std::string_view colour) {
    body_ += fmt::format(R"(<path d="M{:.1f},{:.1f}L{:.1f},{:.1f}" stroke="{}"/>)", x1, y1, x2, y2, colour);
  }

  void curve(const std::string& points, std::size_t variant) {
    body_ += fmt::format(R"(<polyline points="{}" fill="none" stroke="{}" stroke-width="1.8" stroke-dasharray="{}"/>)",
                         points, colour(variant), dashes.at(variant % dashes.size()));
  }

  void marker(double x, double y, std::size_t variant, const std::string& detail) {
    body_ += fmt::format(R"(<path d="M{:.1f},{:.1f}{}" fill="{}"><title>{}{}</title></path>)", x, y,
                         shapes.at(variant % shapes.size()), colour(variant),
                         escaped(findings_.results.variants[variant].name), detail);
  }

  void point(double x, double y, std::size_t row, std::size_t variant) {
    marker(x, y, variant, ": " + describe_figure(findings_.standings[row][variant], first_));
  }

  static const char* colour(std::size_t variant) { return colours.at(variant % colours.size()); }

  /// These three return where they end, from the top.
  double draw_curves() {
    constexpr double left = 92, right = width - 40, bottom = 350, label_room = 52;
    const std::vector<Row>& rows = findings_.results.rows;
    const auto size_of = [&](std::size_t row) { return std::max(static_cast<double>(*rows[row].size), 0.5); };
    const Axis x{size_of(section_.begin), size_of(section_.end - 1), left + 12, right - 12};
    const Axis y = value_axis(bottom, top);
    for (const double tick : y.ticks(10)) {
      line(left, y(tick), right, y(tick), grid_);
      text(left - 8, y(tick), "end", spell_figure(tick, first_.unit));
    }
    double labelled = -label_room;
    for (std::size_t row = section_.begin; row < section_.end; ++row) {
      if (x(size_of(row)) < labelled + label_room) continue;
      labelled = x(size_of(row));
      line(labelled, top, labelled, bottom, grid_);
      text(labelled, bottom + 14, "middle", spell_size(rows[row]));
    }
    for (const std::size_t variant : variants_) {
      std::string points;
      for (std::size_t row = section_.begin; row < section_.end; ++row) {
        const double across = x(size_of(row));
        const auto [median, low, high] = figure(row, variant);
        line(across, y(low), across, y(high), colour(variant));
        point(across, y(median), row, variant);
        points += fmt::format("{:.1f},{:.1f} ", across, y(median));
      }
      curve(points, variant);
    }
    return draw_legend(bottom + 44);
  }

  double draw_legend(double y) {
    const double item_width = label_width_ + 56;
    double x = margin;
    for (const std::size_t variant : variants_) {
      if (x + item_width > width) x = margin, y += line_height;
      curve(fmt::format("{0},{2} {1},{2}", x, x + 36, y), variant);
      marker(x + 18, y, variant, "");
      text(x + 42, y, "start", label(variant));
      x += item_width;
    }
    return y + line_height;
  }

  double draw_intervals() {
    const double left = margin + label_width_ + 8;
    const double bottom = top + line_height * static_cast<double>(variants_.size());
    const Axis x = value_axis(left + 12, width - 48);
    for (const double tick : x.ticks(6)) {
      line(x(tick), top, x(tick), bottom, grid_);
      text(x(tick), bottom + 14, "middle", spell_figure(tick, first_.unit));
    }
    double y = top + line_height / 2;
    for (const std::size_t variant : variants_) {
      const auto [median, low, high] = figure(section_.begin, variant);
      text(left - 8, y, "end", label(variant));
      line(x(low), y, x(high), y, colour(variant));
      point(x(median), y, section_.begin, variant);
      y += line_height;
    }
    return bottom + 36;
  }

  static constexpr std::string_view grid_ = "#e2e2e2";
  const Findings& findings_;
  const Section& section_;
  const Row& first_;
  std::vector<std::size_t> variants_;  // those that have figures
  double label_width_ = 0;
  std::string body_;
};

constexpr std::string_view page_head = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Weft comparison</title>
<style>
body { font: 15px/1.45 sans-serif; color: #222; background: #fff; max-width: 62em; margin: 2em auto; padding: 0 1em }
svg { max-width: 100%; height: auto }
section { margin-top: 2.5em; overflow-x: auto }
table { border-collapse: collapse; font-size: 13px; margin: .5em 0 }
th, td { padding: .3em .7em; border-bottom: 1px solid #ddd; text-align: left; vertical-align: top }
.figures td, .figures th { text-align: right }
.figures td { white-space: nowrap; font-variant-numeric: tabular-nums }
.winner { font-weight: bold; background: #e3f3ea }
.failed { color: #a11 }
</style>
<h1>Weft comparison</h1>
)";

std::string variants_table(const Results& results) {
  std::string html = R"(<table id="variants"><tr><th>Variant<th>Runs<th>Settings<th>Outcome)";
  for (const Variant& variant : results.variants) {
    std::string settings;
    for (const auto& [name, value] : variant.settings) settings += escaped(fmt::format("{}: {}", name, value)) + "<br>";
    html += fmt::format("\n<tr{}><td>{}<td>{}<td>{}<td>{}", variant.failure.empty() ? "" : R"( class="failed")",
                        escaped(variant.name), variant.runs.size(), settings, escaped(describe_outcome(variant)));
  }
  return html + "</table>\n";
}

std::string winners_table(const Findings& findings) {
  std::string rows;
  for (const Section& section : findings.sections) {
    std::string title = escaped(findings.results.rows[section.begin].title);
    for (const auto& [sizes, winner] : section.verdicts) {
      rows += fmt::format("\n<tr><td>{}<td>{}<td>{}", std::exchange(title, ""), sizes, escaped(winner));
    }
  }
  return rows.empty() ? "" : "<h2>Winners</h2><table><tr><th>Figure<th>Sizes<th>Winner" + rows + "</table>\n";
}

std::string figures_table(const Findings& findings, const Section& section) {
  const Results& results = findings.results;
  std::string html = R"(<table class="figures"><tr><th>)";
  for (std::size_t variant = 0; variant < results.variants.size(); ++variant) {
    if (findings.standings[section.begin][variant].figure) html += "<th>" + escaped(results.variants[variant].name);
  }
  for (std::size_t row = section.begin; row < section.end; ++row) {
    html += "\n<tr><td>" + spell_size(results.rows[row]);
    for (const Standing& standing : findings.standings[row]) {
      if (!standing.figure) continue;
      html += (standing.leads ? R"(<td class="winner">)" : "<td>") + describe_figure(standing, results.rows[row]);
    }
  }
  return html + "</table>";
}

}  // namespace

std::string to_svg(const Findings& findings, const Section& section) { return Plot(findings, section).draw(); }

std::string to_html(const Findings& findings) {
  const Results& results = findings.results;
  std::string html =
      fmt::format("{}<p>{}. Weft {}, {}.\n", page_head, escaped(describe_setup(results)), version, results.started);
  for (const std::string& remark : findings.remarks) html += fmt::format("<p><b>{}</b>\n", escaped(remark));
  html += variants_table(results) + winners_table(findings);
  html +=
      "<h2>Figures</h2><p>Each is a median over the runs. Whiskers show its 95% confidence interval, and ± covers "
      "that. Axes are logarithmic. Winners are in bold.\n";
  for (const Section& section : findings.sections) {
    html += fmt::format("<section>{}{}</section>\n", to_svg(findings, section), figures_table(findings, section));
  }
  return html + "</html>\n";
}

}  // namespace weft::tool
