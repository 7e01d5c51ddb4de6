// The monitor's report. It holds only numbers and fixed words, so nothing needs escaping.
#include <cmath>

#include "summary.hpp"

namespace weft::observer::monitor {
namespace {

constexpr std::string_view head = R"(<!doctype html>
<html lang="en"><meta charset="utf-8"><title>Weft monitor</title>
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2330; max-width: 62em; margin: 2em auto; padding: 0 1em }
h2 { margin: 1.6em 0 .2em; font-size: 1.15em } p { margin: .2em 0 .6em; color: #535c6b }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .15em .7em; text-align: right; white-space: nowrap } th { font-weight: 600 }
.rows tr + tr { border-top: 1px solid #e3e6ec }
.map td { border: 1px solid #e3e6ec; height: 2.2em; min-width: 4.5em; text-align: center }
.map th { text-align: center }
.dense { font-size: 11px } .dense td { height: 22px; min-width: 22px; padding: 0 }
.dense tr:first-child th { writing-mode: vertical-rl; padding: .3em 0 }
.bar { width: 12em } .bar div { height: .8em; background: #2a62b8 }
</style>
<h1>Weft monitor</h1>
)";

std::string spell_bytes(double bytes) {
  constexpr std::array units{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  std::size_t unit = 0;
  for (; bytes >= 1024; bytes /= 1024) ++unit;
  return fmt::format("{:.{}f} {}", bytes, bytes < 100 && bytes != std::floor(bytes) ? 1 : 0, units[unit]);
}

std::string volume(const Traffic& traffic) { return spell_bytes(static_cast<double>(traffic.bytes)); }

double share(std::uint64_t part, std::uint64_t whole) noexcept {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

std::string bar(double fraction) {
  return fmt::format(R"(<td class="bar"><div style="width:{:.1f}%"></div>)", 100 * fraction);
}

std::string label(const Bands& bands, int band) {
  const int first = band * bands.width();
  const int last = std::min(first + bands.width(), bands.ranks) - 1;
  return first == last ? fmt::format("{}", first) : fmt::format("{}–{}", first, last);
}

std::string heat_map(const Summary& summary) {
  const int count = summary.bands.count();
  const bool dense = count > 8;
  Traffic most;
  for (const Tally& from : summary.by_band) {
    for (const Traffic& traffic : from.to_band) most.bytes = std::max(most.bytes, traffic.bytes);
  }
  std::string html = fmt::format(
      "<h2>Who sent how much to whom</h2><p>Senders down, receivers across. The darkest cell is {}.</p>\n"
      R"(<table id="traffic" class="map{}"><tr><th>)",
      volume(most), dense ? " dense" : "");
  for (int to = 0; to < count; ++to) html += "<th>" + label(summary.bands, to);
  for (int from = 0; from < count; ++from) {
    html += "\n<tr><th>" + label(summary.bands, from);
    for (int to = 0; to < count; ++to) {
      const Traffic& traffic = summary.by_band[from].to_band[to];
      const double lightness = traffic.messages == 0 ? 100 : 93 - 63 * std::sqrt(share(traffic.bytes, most.bytes));
      html += fmt::format(R"(<td style="background:hsl(216 63% {:.0f}%){}" title="{} to {}: {} messages, {} bytes">{})",
                          lightness, lightness < 55 ? ";color:#fff" : "", label(summary.bands, from),
                          label(summary.bands, to), traffic.messages, traffic.bytes,
                          dense || traffic.messages == 0 ? "" : volume(traffic));
    }
  }
  return html + "</table>\n";
}

/// A row for each part that has messages.
template <class Name>
std::string breakdown(std::string_view title, std::span<const Traffic> parts, const Traffic& all, Name name) {
  std::string html = fmt::format(R"(<h2>{}</h2><table class="rows"><tr><th><th>Messages<th><th>Volume<th>)", title);
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (parts[i].messages == 0) continue;
    html += fmt::format("\n<tr><th>{}<td>{}{}<td>{}{}", name(i), parts[i].messages,
                        bar(share(parts[i].messages, all.messages)), volume(parts[i]),
                        bar(share(parts[i].bytes, all.bytes)));
  }
  return html + "</table>\n";
}

std::string size_range(std::size_t bits) {
  if (bits == 0) return "empty";
  const double least = std::ldexp(1, static_cast<int>(bits) - 1);
  return fmt::format("{} to under {}", spell_bytes(least), spell_bytes(2 * least));
}

std::string queues(const Summary& summary) {
  std::string html = fmt::format(
      "<h2>Queues and waiting</h2><p>An unexpected message came before its receive.{}</p>\n"
      R"(<table id="ranks" class="rows"><tr><th>Rank<th>Sent<th>Arrived<th>Unexpected<th>Most posted)"
      "<th>Most unexpected<th>Waiting<th>",
      summary.bands.width() > 1 ? " Depths and times are those of the highest rank in each row." : "");
  for (int band = 0; const Tally& tally : summary.by_band) {
    html += fmt::format("\n<tr><th>{}<td>{}<td>{}<td>{}<td>{}<td>{}<td>{:.3f} s{}", label(summary.bands, band++),
                        tally.sent.messages, tally.arrived, tally.unexpected, tally.deepest_posted,
                        tally.deepest_unexpected, tally.seconds_waiting,
                        bar(std::min(tally.seconds_waiting / summary.job.seconds, 1.0)));
  }
  return html + "</table>\n";
}

}  // namespace

std::string headline(const Summary& summary) {
  const Tally& job = summary.job;
  return fmt::format("{} ranks sent {} messages, {} in all, in {:.3f} s; {:.0f}% came before their receives",
                     summary.bands.ranks, job.sent.messages, volume(job.sent), job.seconds,
                     100 * share(job.unexpected, job.arrived));
}

std::string page(const Summary& summary) {
  const Tally& job = summary.job;
  const auto protocol = [](std::size_t i) { return name_of(static_cast<Protocol>(i)); };
  return fmt::format("{}<p>{}.</p>\n{}{}{}{}</html>\n", head, headline(summary), heat_map(summary),
                     breakdown("Message sizes", job.by_size, job.sent, size_range),
                     breakdown("Protocols", job.by_protocol, job.sent, protocol), queues(summary));
}

}  // namespace weft::observer::monitor
