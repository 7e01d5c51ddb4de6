#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include <gmock/gmock.h>
#include <unistd.h>

#include <weft/framework/catalog.hpp>

#include "sample.hpp"

namespace sample {

namespace fs = std::filesystem;
using Pairs = std::vector<std::pair<std::string, std::string>>;

/// A scratch folder that is on the plugin path and holds the plugin "full".
class Scratch : public testing::Test {
 protected:
  Scratch() {
    std::string pattern = testing::TempDir() + "weft-XXXXXX";
    folder = ::mkdtemp(pattern.data());
    install("full");
    set_variable("XDG_CONFIG_HOME", folder);
  }

  ~Scratch() override {
    for (const std::string& name : variables_) ::unsetenv(name.c_str());
    fs::remove_all(folder);
  }

  std::string install(const std::string& name, const char* from = SAMPLE_PLUGIN) const {
    std::string path = folder + "/sample_" + name + ".so";
    fs::copy_file(from, path);
    fs::permissions(path, fs::perms::owner_all);
    return path;
  }

  std::string write(const std::string& name, const std::string& text) const {
    const fs::path path = fs::path(folder) / name;
    fs::create_directories(path.parent_path());
    std::ofstream(path) << text;
    return path;
  }

  void set_variable(const std::string& name, const std::string& value) {
    ::setenv(name.c_str(), value.c_str(), 1);
    variables_.push_back(name);
  }

  Sources with(Pairs mca = {}) const {
    mca.emplace(mca.begin(), "plugin_path", folder);
    return {.mca = std::move(mca)};
  }

  Sources with_file(const std::string& text, Pairs mca = {}) const {
    Sources sources = with(std::move(mca));
    sources.config_file = write("job.yaml", text);
    return sources;
  }

  template <class Action>
  static std::string error_of(Action action) {
    try {
      action();
    } catch (const Error& error) {
      return error.what();
    }
    return "accepted";
  }

  static std::string refusal(const Sources& sources) {
    return error_of([&] { const Catalog catalog(sources); });
  }

  std::string folder;

 private:
  std::vector<std::string> variables_;
};

}  // namespace sample
