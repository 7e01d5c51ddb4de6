#include <fstream>

#include <fcntl.h>
#include <nlohmann/json.hpp>

#include <weft/framework/descriptor.hpp>
#include <weft/framework/error.hpp>
#include <weft/framework/version.hpp>

#include "files.hpp"
#include "text.hpp"

namespace weft::tool {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::string_view format_name = "weft-compare";
constexpr int format_version = 1;

Json row_to_json(const Row& row) {
  return {{"kind", row.kind},           {"title", row.title}, {"size", row.size ? Json(*row.size) : Json()},
          {"size_unit", row.size_unit}, {"unit", row.unit},   {"higher_is_better", row.higher_is_better}};
}

Row row_from_json(const Json& json) {
  return {.kind = json.at("kind"),
          .title = json.at("title"),
          .size = json.at("size").is_null() ? std::nullopt : std::optional(json.at("size").get<std::int64_t>()),
          .size_unit = json.at("size_unit"),
          .unit = json.at("unit"),
          .higher_is_better = json.at("higher_is_better")};
}

Json runs_to_json(const std::vector<Run>& runs) {
  Json json = Json::array();
  for (const Run& run : runs) {
    json.push_back({{"round", run.round},
                    {"turn", run.turn},
                    {"plugins", run.plugins},
                    {"values", run.values},
                    {"distances", run.distances}});
  }
  return json;
}

Json variant_to_json(const Findings& findings, std::size_t index) {
  const Variant& variant = findings.results.variants[index];
  Json json{{"name", variant.name},
            {"settings", Json::object()},
            {"compiler", variant.compiler},
            {"launcher", variant.launcher},
            {"failure", variant.failure.empty() ? Json() : Json(variant.failure)},
            {"figures", Json::array()},
            {"runs", runs_to_json(variant.runs)},
            {"set_aside", runs_to_json(variant.set_aside)}};
  for (const auto& [name, value] : variant.settings) json["settings"][name] = value;
  for (const auto& standings : findings.standings) {
    const auto& [figure, leads] = standings[index];
    if (!figure) continue;
    json["figures"].push_back(
        {{"median", figure->median}, {"low", figure->low}, {"high", figure->high}, {"winner", leads}});
  }
  return json;
}

Variant variant_from_json(const Json& json, std::size_t rows) {
  Variant variant{.name = json.at("name")};
  if (!json.at("failure").is_null()) variant.failure = json.at("failure");
  for (const Json& run : json.at("runs")) {
    const auto values = run.at("values").get<Samples>();
    if (values.size() != rows || std::ranges::any_of(values, [](double value) { return value <= 0; })) {
      throw Error("a run lacks a value above zero for each row");
    }
    variant.runs.push_back({.values = values, .distances = run.at("distances").get<Samples>()});
  }
  return variant;
}

/// A spreadsheet takes a cell that starts with certain signs for a formula, unless an apostrophe goes first.
std::string csv_text(const std::string& raw) {
  const std::string text = printable(raw);
  const std::size_t first = text.find_first_not_of(' ');
  std::string cell = first != std::string::npos && text.find_first_of("=+-@") == first ? "\"'" : "\"";
  for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + '"';
}

}  // namespace

std::string to_json(const Findings& findings) {
  const Results& results = findings.results;
  Json json{{"format", format_name},
            {"version", format_version},
            {"weft", version},
            {"started", results.started},
            {"ranks", results.ranks},
            {"hosts", results.hosts},
            {"host_options", results.host_options},
            {"program", results.program},
            {"rounds", results.rounds},
            {"seed", results.seed},
            {"tolerance", results.tolerance},
            {"interrupted", results.interrupted}};
  for (const Row& row : results.rows) json["rows"].push_back(row_to_json(row));
  for (std::size_t index = 0; index < results.variants.size(); ++index) {
    json["variants"].push_back(variant_to_json(findings, index));
  }
  return json.dump(1, ' ', false, Json::error_handler_t::replace) + '\n';
}

std::string to_csv(const Findings& findings) {
  const Results& results = findings.results;
  std::string text = "variant,kind,size,unit,median,low,high,runs,winner,note\r\n";
  for (std::size_t index = 0; index < results.variants.size(); ++index) {
    const Variant& variant = results.variants[index];
    const std::string name = csv_text(variant.name);
    const std::string note = csv_text(describe_outcome(variant));
    if (!findings.standings.front()[index].figure) {
      text += fmt::format("{},,,,,,,{},,{}\r\n", name, variant.runs.size(), note);
      continue;
    }
    for (std::size_t number = 0; number < results.rows.size(); ++number) {
      const Row& row = results.rows[number];
      const auto& [figure, leads] = findings.standings[number][index];
      text += fmt::format("{},{},{},{},{:.6g},{:.6g},{:.6g},{},{},{}\r\n", name, row.kind,
                          row.size ? std::to_string(*row.size) : "", row.unit, figure->median, figure->low,
                          figure->high, variant.runs.size(), leads, note);
    }
  }
  return text;
}

Results read_results(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw_system_error("read " + path);
  try {
    // An ordered object copies its members as it grows, which recurses as deep as they are nested.
    const Json json = Json::parse(file, [](int depth, Json::parse_event_t, Json&) {
      if (depth > 16) throw Error("it is nested too deeply");
      return true;
    });
    if (json.at("format") != std::string(format_name)) throw Error("weft compare did not write it");
    if (json.at("version") != format_version) {
      throw Error("it has version {}, and this Weft reads version {}", json.at("version").dump(), format_version);
    }
    Results results{.ranks = json.at("ranks")};
    for (const Json& row : json.at("rows")) results.rows.push_back(row_from_json(row));
    for (const Json& variant : json.at("variants")) {
      results.variants.push_back(variant_from_json(variant, results.rows.size()));
    }
    return results;
  } catch (const std::exception& error) {
    throw Error("cannot read results from {}: {}", path, error.what());
  }
}

void require_writable(const std::string& path, bool may_overwrite) {
  const bool exists = ::access(path.c_str(), F_OK) == 0;
  if (exists && !may_overwrite) throw Error("{} exists; choose another --out, or give --force to overwrite it", path);
  const Descriptor file(
      checked(::open(path.c_str(), O_WRONLY | O_CLOEXEC | (exists ? 0 : O_CREAT | O_EXCL), 0666), "write " + path));
  if (!exists) ::unlink(path.c_str());
}

void write_file(const std::string& path, std::string_view content, bool may_overwrite) {
  const int flags = O_WRONLY | O_CREAT | O_CLOEXEC | (may_overwrite ? O_TRUNC : O_EXCL);
  const Descriptor file(checked(::open(path.c_str(), flags, 0666), "write " + path));
  while (!content.empty()) {
    content.remove_prefix(checked(::write(file.get(), content.data(), content.size()), "write " + path));
  }
}

}  // namespace weft::tool
