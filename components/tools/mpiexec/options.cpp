// No option library takes what people type here: long names after one dash, options with two values, and ':'.

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include <weft/framework/error.hpp>
#include <weft/framework/log.hpp>
#include <weft/runtime/pmi_wire.hpp>

#include "options.hpp"

namespace weft::tool {
namespace {

constexpr double longest_timeout = 1e9;

int to_count(std::string_view text, std::string_view where) {
  const int count = runtime::pmi::to_number(text).value_or(0);
  if (count < 1) throw Error("{} needs a whole number above zero, not '{}'", where, text);
  return count;
}

double to_seconds(std::string_view text, std::string_view where) {
  double seconds = 0;
  const bool all_read = std::from_chars(text.begin(), text.end(), seconds).ptr == text.end();
  if (all_read && seconds > 0 && seconds <= longest_timeout) return seconds;
  throw Error("{} needs a number of seconds above zero and up to {}, not '{}'", where, longest_timeout, text);
}

std::string lower_case(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

BindTo to_binding(const std::string& text) {
  constexpr std::array<std::pair<std::string_view, BindTo>, 7> names{{{"share", BindTo::share},
                                                                      {"none", BindTo::none},
                                                                      {"hwthread", BindTo::hwthread},
                                                                      {"core", BindTo::core},
                                                                      {"numa", BindTo::numa},
                                                                      {"package", BindTo::package},
                                                                      {"socket", BindTo::package}}};
  for (const auto& [name, binding] : names) {
    if (name == lower_case(text)) return binding;
  }
  throw Error("--bind-to takes share, none, hwthread, core, numa or package, not '{}'", text);
}

/// Reads "NAME" or "NAME:SLOTS".
Host to_host(const std::string& text, std::string_view where) {
  const std::size_t colon = text.find(':');
  Host host{text.substr(0, colon)};
  if (host.name.empty() || host.name.starts_with('-') || host.name.find(',') != std::string::npos) {
    throw Error("{}: '{}' is not a host's name", where, text);
  }
  if (colon != std::string::npos) host.slots = to_count(text.substr(colon + 1), where);
  return host;
}

/// A line is "NAME:SLOTS", as in MPICH, or "NAME slots=SLOTS", as in Open MPI.
void read_hostfile(const std::string& path, std::vector<Host>& hosts) {
  std::ifstream file(path);
  if (!file) throw_system_error("read the host file " + path);
  const std::size_t before = hosts.size();
  int number = 0;
  for (std::string line; getline(file, line);) {
    const std::string where = fmt::format("{}:{}", path, ++number);
    std::istringstream words(line.substr(0, line.find('#')));
    std::string word;
    if (words >> word) hosts.push_back(to_host(word, where));
    while (words >> word) {
      if (!word.starts_with("slots=")) throw Error("{}: only slots=N may follow the name, not '{}'", where, word);
      hosts.back().slots = to_count(word.substr(word.find('=') + 1), where);
    }
  }
  if (hosts.size() == before) throw Error("the host file {} names no host", path);
}

/// The words that are left, and the options so far.
struct Parser {
  std::span<char* const> words;
  Options options;
  std::string option;                   // the one being read, as it was typed
  std::optional<std::string> attached;  // what followed its '='

  std::string take() {
    std::string word = words.front();
    words = words.subspan(1);
    return word;
  }

  std::string value() {
    if (attached) return *std::exchange(attached, std::nullopt);
    if (words.empty()) throw Error("{} lacks a value", option);
    return take();
  }

  /// "NAME=VALUE" or "NAME VALUE".
  std::pair<std::string, std::string> assignment(std::string first) {
    const std::size_t equals = first.find('=');
    if (equals == std::string::npos) return {std::move(first), value()};
    return {first.substr(0, equals), first.substr(equals + 1)};
  }

  Program& program() { return options.programs.back(); }
};

void export_variable(Parser& parser) {
  const std::string word = parser.value();
  if (word.find('=') != std::string::npos) {
    Options& options = parser.options;
    (options.programs.size() == 1 ? options.variables : parser.program().variables).push_back(parser.assignment(word));
  } else if (std::getenv(word.c_str()) == nullptr) {
    log::warning("-x {0}: there is no variable {0} to pass on", word);
  }
}

void set_config(Parser& parser) {
  std::string& file = parser.options.settings.config_file;
  if (!file.empty()) throw Error("{} can be given only once", parser.option);
  file = parser.value();
  if (file.empty()) throw Error("{} lacks a value", parser.option);
}

void add_hosts(Parser& parser) {
  if (parser.options.programs.size() > 1) throw Error("{} is for the whole job: give it before any ':'", parser.option);
  std::istringstream list(parser.value() + ',');
  for (std::string item; getline(list, item, ',');) parser.options.hosts.push_back(to_host(item, parser.option));
}

void check_mapping(Parser& parser) {
  const std::string policy = lower_case(parser.value());
  const std::string_view unit = std::string_view(policy).substr(0, policy.rfind(":oversubscribe"));
  if (!unit.empty() && unit != "slot" && unit != "core") {
    throw Error("--map-by {} is not offered: ranks fill cores and hosts in order; see --bind-to and -ppn", policy);
  }
}

void pass_to_hydra(Parser& parser) {
  parser.options.hydra_words.push_back('-' + parser.option.substr(parser.option.find_first_not_of('-')));
  parser.options.hydra_words.push_back(parser.value());
}

struct Option {
  std::string_view names;  // each is also taken with the other number of dashes
  std::string_view values;
  std::string_view help;
  void (*apply)(Parser&);
};

constexpr std::array known_options = std::to_array<Option>({
    {"-n, -np", "N", "How many ranks run the program. The default is one for each core.",
     [](Parser& p) { p.program().ranks = to_count(p.value(), p.option); }},
    {"--mca, --gmca", "NAME VALUE", "Sets a parameter; `weft info` lists them.",
     [](Parser& p) { p.options.settings.mca.push_back(p.assignment(p.value())); }},
    {"--config", "FILE", "Reads settings from a YAML file.", set_config},
    {"--explain", "", "Prints which plugins were chosen, and why the others were not.",
     [](Parser& p) { p.options.settings.mca.emplace_back("explain", "true"); }},
    {"-x", "NAME[=VALUE]", "Sets a variable; after a ':', for that program only.", export_variable},
    {"-genv", "NAME VALUE", "Sets a variable for every program.",
     [](Parser& p) { p.options.variables.push_back(p.assignment(p.value())); }},
    {"-env", "NAME VALUE", "Sets a variable for this program.",
     [](Parser& p) { p.program().variables.push_back(p.assignment(p.value())); }},
    {"-wdir, -wd", "DIR", "Runs this program in DIR.", [](Parser& p) { p.program().directory = p.value(); }},
    {"--bind-to", "UNIT", "share (the default: equal shares, if the ranks fit), none, hwthread, core, numa or package.",
     [](Parser& p) { p.options.bind_to = to_binding(p.value()); }},
    {"--tag-output, -prepend-rank, -l", "", "Starts each line of output with its rank.",
     [](Parser& p) { p.options.tag_output = true; }},
    {"--timeout", "SECONDS", "Ends a job that takes longer, and says where each rank was. Default: MPIEXEC_TIMEOUT.",
     [](Parser& p) { p.options.timeout_seconds = to_seconds(p.value(), p.option); }},
    {"--no-substitution", "", "Lets programs load whichever MPI library they find, rather than Weft's.",
     [](Parser& p) { p.options.substitute = false; }},
    {"--host, -hosts, -H", "NAME[:SLOTS],...", "Runs on these hosts, by way of Hydra.", add_hosts},
    {"--hostfile, -machinefile, -f", "FILE", "The same, with one host on each line.",
     [](Parser& p) { read_hostfile(p.value(), p.options.hosts); }},
    {"-ppn, -npernode, -N", "N", "How many ranks each host takes.",
     [](Parser& p) { p.options.ranks_per_host = to_count(p.value(), p.option); }},
    {"-launcher, -launcher-exec, -iface", "VALUE", "Passed to Hydra.", pass_to_hydra},
    {"--map-by", "slot|core[:oversubscribe]", "Accepted, and never needed.", check_mapping},
    {"--oversubscribe, --allow-run-as-root, -genvall", "", "Accepted, and never needed.", [](Parser&) {}},
    {"--version, -V", "", "Prints the version.", [](Parser& p) { p.options.action = Options::Action::version; }},
    {"--help, -h", "", "Prints this.", [](Parser& p) { p.options.action = Options::Action::help; }},
});

void read_option(Parser& parser) {
  const std::string word = parser.take();
  const std::size_t equals = word.find('=');
  parser.option = word.substr(0, equals);
  if (equals != std::string::npos) parser.attached = word.substr(equals + 1);

  const std::string name = parser.option.substr(word.starts_with("--") ? 2 : 1);
  const auto* const option = std::ranges::find_if(known_options, [&](const Option& candidate) {
    const std::string names = fmt::format(" {},", candidate.names);
    return names.find(" -" + name + ',') != std::string::npos || names.find(" --" + name + ',') != std::string::npos;
  });
  if (option == known_options.end()) throw Error("there is no option {}; --help lists them", parser.option);
  option->apply(parser);
  if (parser.attached) throw Error("{} takes no value", parser.option);
}

}  // namespace

Options parse_options(std::span<char* const> words) {
  Parser parser{words};
  Options& options = parser.options;
  const auto next_is = [&](std::string_view word) { return !parser.words.empty() && parser.words.front() == word; };
  for (;; parser.take()) {
    CommandLine& command = options.programs.emplace_back().command;
    while (!parser.words.empty() && parser.words.front()[0] == '-' && !next_is("--")) read_option(parser);
    if (options.action != Options::Action::run) return options;
    if (next_is("--")) parser.take();
    while (!parser.words.empty() && !next_is(":")) command.push_back(parser.take());
    if (command.empty()) throw Error("no program was named; try --help");
    if (parser.words.empty()) break;
  }
  if (options.programs.size() > 1 && !std::ranges::all_of(options.programs, [](auto& p) { return bool(p.ranks); })) {
    throw Error("with several programs, each needs its own -n");
  }
  if (const char* limit = std::getenv("MPIEXEC_TIMEOUT"); limit != nullptr && !options.timeout_seconds) {
    options.timeout_seconds = to_seconds(limit, "MPIEXEC_TIMEOUT");
  }
  return options;
}

std::string usage() {
  std::string text =
      "Starts an MPI job.\n\nUsage: mpiexec [OPTION...] PROGRAM [ARGUMENT...] [: [OPTION...] PROGRAM ...]\n\n";
  for (const Option& option : known_options) {
    text +=
        fmt::format("  {}{}{}\n      {}\n", option.names, option.values.empty() ? "" : " ", option.values, option.help);
  }
  return text;
}

}  // namespace weft::tool
