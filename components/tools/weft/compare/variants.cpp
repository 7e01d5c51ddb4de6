#include <algorithm>
#include <filesystem>
#include <iomanip>
#include <set>
#include <sstream>

#include <strings.h>

#include <weft/framework/error.hpp>

#include "text.hpp"
#include "variants.hpp"

namespace weft::tool {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t most_variants = 256;

/// Words that have spaces are in double quotes.
CommandLine split_command(const std::string& text) {
  CommandLine words;
  std::istringstream stream(text);
  for (std::string word; stream >> std::quoted(word);) words.push_back(word);
  if (words.empty()) throw Error("--mpi was given an empty command");
  return words;
}

/// The list that varies a kind over its plugins.
std::vector<std::string> each_plugin(const Catalog& catalog, const std::string& kind) {
  const std::vector<const LoadedPlugin*> plugins = catalog.plugins(kind);
  std::string companions;
  for (const LoadedPlugin* plugin : plugins) {
    if (plugin->descriptor.always_listed) companions += fmt::format("{},", plugin->descriptor.name);
  }
  std::vector<std::string> list{kind};
  for (const LoadedPlugin* plugin : plugins) {
    if (!plugin->left_out.empty() || plugin->descriptor.always_listed) continue;
    list.push_back(companions + std::string(plugin->descriptor.name));
  }
  if (list.size() == 1) throw Error("the settings leave no {} plugin to try", kind);
  return list;
}

auto sets(const std::string& parameter) {
  return [&](const auto& assignment) { return ::strcasecmp(assignment.first.c_str(), parameter.c_str()) == 0; };
}

}  // namespace

Variant weft_variant(std::string name, Sources sources) {
  Variant variant{.name = std::move(name), .sources = std::move(sources)};
  try {
    const Catalog catalog(variant.sources);
    for (const Setting* setting : catalog.settings().all()) {
      if (!setting->source.empty()) variant.settings.emplace_back(setting->declaration.name, setting->spelled());
    }
  } catch (const Error& error) {
    variant.failure = error.what();
  }
  return variant;
}

std::vector<Variant> combinations(const Sources& common, const std::vector<std::string>& files,
                                  const std::vector<std::vector<std::string>>& lists) {
  if (!files.empty() && !common.config_file.empty()) throw Error("a job reads one file, so --config cannot join these");
  std::vector<Variant> variants;
  variants.reserve(files.size());
  for (const std::string& file : files) {
    variants.push_back({.name = file, .sources = common});
    variants.back().sources.config_file = file;
  }
  if (files.empty()) variants.push_back({.sources = common});

  for (const std::vector<std::string>& list : lists) {
    if (list.size() < 2) throw Error("--vary needs a parameter's name and at least one value");
    const std::string& parameter = list.front();
    if (std::ranges::any_of(variants.front().sources.mca, sets(parameter))) throw Error("{} is given twice", parameter);
    std::vector<Variant> product;
    for (const Variant& variant : variants) {
      for (const std::string& value : std::span(list).subspan(1)) {
        if (product.size() > most_variants) break;
        Variant& next = product.emplace_back(variant);
        next.name += fmt::format("{}{}={}", next.name.empty() ? "" : " ", parameter, value);
        next.sources.mca.emplace_back(parameter, value);
      }
    }
    variants = std::move(product);
  }
  if (variants.size() > most_variants) throw Error("that makes more than {} variants", most_variants);
  for (Variant& variant : variants)
    variant = weft_variant(variant.name.empty() ? "weft" : variant.name, variant.sources);
  return variants;
}

std::vector<Variant> runnable_plugins(const Sources& common, Race& race, bool vary_pml, bool vary_btl) {
  const Catalog catalog(common);
  std::vector<std::vector<std::string>> lists;
  if (vary_pml) lists.push_back(each_plugin(catalog, "pml"));
  if (vary_btl) lists.push_back(each_plugin(catalog, "btl"));
  Sources rest = common;
  for (const auto& list : lists) std::erase_if(rest.mca, sets(list.front()));

  std::vector<Variant> variants = combinations(rest, {}, lists);
  for (Variant& variant : variants) {
    if (!race.interrupted()) race.try_out(variant);
    if (!variant.failure.empty()) fmt::print(stderr, "Leaving out {}: {}\n", variant.name, printable(variant.failure));
  }
  std::erase_if(variants, [](const Variant& variant) { return !variant.failure.empty(); });
  if (variants.empty()) throw Error("no protocol can run over any transport");
  return variants;
}

Variant other_mpi(const std::vector<std::string>& words) {
  if (words.size() != 3) throw Error("--mpi takes three words: NAME MPICC MPIEXEC; quote a command that has options");
  return {.name = words[0], .compiler = split_command(words[1]), .launcher = split_command(words[2])};
}

std::vector<Variant> installed_mpis() {
  std::vector<Variant> found;
  std::error_code ignored;
  std::set<fs::path> seen;
  const char* const search_path = std::getenv("PATH");
  std::istringstream folders(search_path != nullptr ? search_path : "");
  for (std::string folder; getline(folders, folder, ':');) {
    if (!folder.starts_with('/') || fs::exists(fs::path(folder) / "weft", ignored)) continue;
    // Debian keeps several side by side, and its plain names lead to one of them.
    for (const char* const suffix : {".mpich", ".openmpi", ""}) {
      const fs::path compiler = fmt::format("{}/mpicc{}", folder, suffix);
      const fs::path launcher = fmt::format("{}/mpiexec{}", folder, suffix);
      if (!fs::exists(compiler, ignored) || !fs::exists(launcher, ignored)) continue;
      if (!seen.insert(fs::canonical(launcher)).second) continue;
      const std::string name = *suffix != '\0' ? suffix + 1 : compiler.parent_path().parent_path().filename().string();
      found.push_back({.name = name, .compiler = {compiler}, .launcher = {launcher}});
    }
  }
  if (found.empty()) throw Error("--installed-mpis: no folder in PATH has another library's mpicc and mpiexec");
  return found;
}

void make_names_unique(std::vector<Variant>& variants) {
  std::set<std::string> taken;
  for (Variant& variant : variants) {
    const std::string wanted = variant.name;
    for (int copy = 2; !taken.insert(variant.name).second; ++copy) variant.name = fmt::format("{} ({})", wanted, copy);
  }
}

}  // namespace weft::tool
