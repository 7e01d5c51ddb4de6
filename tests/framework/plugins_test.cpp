#include <weft/framework/log.hpp>

#include "fixture.hpp"

namespace sample {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

const BuiltInKind registered{Kind::info};

class Plugins : public Scratch {
 protected:
  ~Plugins() override { log::set_rank(-1); }

  std::vector<std::string> candidates(const Pairs& mca = {}) const {
    const Catalog catalog(with(mca));
    std::vector<std::string> names;
    for (const auto& candidate : catalog.candidates<Kind>()) names.emplace_back(candidate.name());
    return names;
  }

  Offer<std::string> open(const std::string& name, const Pairs& mca = {}) const {
    const Catalog catalog(with(mca));
    return catalog.candidate<Kind>(name).open(catalog.settings());
  }

  std::string warnings(const Pairs& mca = {}) const {
    testing::internal::CaptureStderr();
    EXPECT_EQ(refusal(with(mca)), "accepted");
    return testing::internal::GetCapturedStderr();
  }

  /// One warning if nobody asks for the plugin, an error if somebody does, and silence once it is gone.
  void expect_refused(const std::string& name, const std::string& reason) const {
    const std::string path = folder + "/sample_" + name + ".so";
    const std::string said = warnings();
    EXPECT_THAT(said, AllOf(HasSubstr("warning"), HasSubstr(path), HasSubstr(reason)));
    EXPECT_EQ(std::ranges::count(said, '\n'), 1) << said;
    EXPECT_THAT(refusal(with({{"sample", name}})), AllOf(HasSubstr(path), HasSubstr(reason)));
    EXPECT_THAT(refusal({.plugin_files = {folder + "/sample_full.so", path}}), HasSubstr(reason));
    EXPECT_THAT(candidates({{"sample", "^" + name}, {"log_level", "off"}}), ElementsAre("full"));
    fs::remove(path);
    EXPECT_EQ(warnings(), "");
  }
};

TEST_F(Plugins, AreOfferedByPriority) {
  install("high");
  EXPECT_THAT(candidates(), ElementsAre("high", "full"));
  EXPECT_THAT(candidates({{"sample_full_priority", "51"}}), ElementsAre("full", "high"));
}

TEST_F(Plugins, AreFilteredByTheirList) {
  install("high");
  install("other");
  EXPECT_THAT(candidates({{"sample", "Full, HIGH"}}), ElementsAre("high", "full"));
  EXPECT_THAT(candidates({{"sample", "^high"}}), ElementsAre("full", "other"));
  EXPECT_THAT(candidates({{"sample", "^high,other"}}), ElementsAre("full"));
  EXPECT_THAT(candidates({{"sample", "^high,^other"}}), ElementsAre("full"));
  EXPECT_THAT(refusal(with({{"sample", "full,^high"}})), HasSubstr("either a,b or ^a,b"));
  EXPECT_THAT(refusal(with({{"sample", "^"}})), HasSubstr("names no plugin"));
  EXPECT_THAT(refusal(with({{"sample", "^hihg"}})), AllOf(HasSubstr("did you mean high?"), HasSubstr(folder)));
}

TEST_F(Plugins, SayWhyTheyAreLeftOutAndStillOpenByName) {
  install("high");
  const Catalog catalog(with({{"sample", "high"}}));
  EXPECT_TRUE(catalog.plugin("sample", "high").named);
  EXPECT_EQ(catalog.plugin("sample", "full").left_out, "left out by sample = high (--mca)");
  EXPECT_EQ(*open("full", {{"sample", "high"}}).product, "full");
}

TEST_F(Plugins, ThatRunOnlyWhenNamedStayOutOtherwise) {
  install("shy");
  EXPECT_THAT(candidates(), ElementsAre("full"));
  EXPECT_THAT(candidates({{"sample", "^full"}}), ElementsAre());
  EXPECT_THAT(candidates({{"sample", "shy"}}), ElementsAre("shy"));
}

TEST_F(Plugins, ThatAJobNeedsAndLacksAreReportedWithThePlacesSearched) {
  fs::remove(folder + "/sample_full.so");
  const Catalog catalog(with());
  EXPECT_THAT(error_of([&] { catalog.required_candidates<Kind>(); }),
              AllOf(HasSubstr("needs a sample plugin"), HasSubstr(folder), HasSubstr(install_prefix() + "/lib/weft")));
}

TEST_F(Plugins, MayDecline) {
  install("declines");
  const auto offer = open("declines");
  EXPECT_FALSE(offer);
  EXPECT_EQ(offer.reason, "no such hardware");
}

TEST_F(Plugins, MayAdjustTheirPriorityUnlessTheUserSetIt) {
  install("adjusts");
  EXPECT_EQ(open("full").priority, 10);
  EXPECT_EQ(open("adjusts").priority, 77);
  EXPECT_EQ(open("adjusts", {{"sample_adjusts_priority", "10"}}).priority, 10);
}

TEST_F(Plugins, ThatThrowWhileOpeningAreFatalOnlyIfNamed) {
  const auto explained = AllOf(HasSubstr(install("throws")), HasSubstr("on fire"));
  testing::internal::CaptureStderr();
  EXPECT_FALSE(open("throws"));
  EXPECT_THAT(testing::internal::GetCapturedStderr(), explained);
  EXPECT_THAT(error_of([&] { open("throws", {{"sample", "throws"}}); }), explained);
}

TEST_F(Plugins, WithUnsoundDescriptorsAreRefused) {
  for (const auto& [name, reason] : Pairs{{"old", "built for version 0.0.1 of the sample interface"},
                                          {"ancient", "descriptor is not of the version"},
                                          {"alien", "no plugins of kind 'alien'"},
                                          {"twin", "repeats the name sample/full"},
                                          {"trespasses", "must start with sample_trespasses_"},
                                          {"unsound", "out of its own range"},
                                          {"idle", "no factory"}}) {
    install(name);
    expect_refused(name, reason);
  }
}

TEST_F(Plugins, WhoseStaticInitialiserThrowsEndTheProcessByName) {
  const auto explained = AllOf(HasSubstr(install("explodes")), HasSubstr("a constructor failed"));
  EXPECT_EXIT(candidates(), testing::ExitedWithCode(1), explained);
}

TEST_F(Plugins, ThatAJobLeavesOutAreNotOpened) {
  const auto for_a_job = [this](const Pairs& mca) {
    Sources sources = with(mca);
    sources.skips_excluded = true;
    return sources;
  };
  fs::rename(install("high"), folder + "/sample_odd_high.so");
  EXPECT_EQ(refusal(for_a_job({{"sample", "high"}})), "accepted");
  EXPECT_THAT(refusal(for_a_job({{"sample", "high"}, {"sample_full_count", "banana"}})), HasSubstr("banana"));
  fs::remove(folder + "/sample_odd_high.so");

  install("explodes");
  install("high");
  for (const char* list : {"high", "^explodes,full"}) {
    const Catalog catalog(for_a_job({{"sample", list}, {"sample_high_priority", "3"}}));
    EXPECT_EQ(catalog.candidates<Kind>().size(), 1);
    EXPECT_THAT(catalog.plugins("sample").back()->left_out, HasSubstr("left out by sample"));
    EXPECT_EQ(*catalog.candidate<Kind>("full").open(catalog.settings()).product, "full");
  }
}

TEST_F(Plugins, ThatAreCutShortAreRefused) {
  for (const std::size_t size : {0UL, 3UL, 40UL, 100UL, 1000UL, 5000UL, 9000UL}) {
    fs::resize_file(install("cut"), size);
    expect_refused("cut", "cut short");
  }
}

TEST_F(Plugins, InFilesThatCannotServeAreRefused) {
  fs::permissions(write("sample_text.so", "INPUT(libother.so)\n"), fs::perms::owner_all);
  expect_refused("text", "not a shared object");
  fs::create_directory(folder + "/sample_folder.so");
  expect_refused("folder", "not a regular file");
  fs::create_symlink("nowhere", folder + "/sample_link.so");
  expect_refused("link", "No such file");
  install("library", PLAIN_LIBRARY);
  expect_refused("library", "not a Weft plugin");
  install("unresolved", UNRESOLVED_LIBRARY);
  expect_refused("unresolved", "undefined symbol: no_such_function");
  fs::permissions(install("open"), fs::perms::all);
  expect_refused("open", "world-writable");
}

TEST_F(Plugins, ReachedTwiceAreLoadedOnce) {
  fs::create_symlink("sample_full.so", folder + "/sample_same.so");
  EXPECT_EQ(warnings({{"plugin_path", folder + ":" + folder}}), "");
}

TEST_F(Plugins, InAMissingFolderAreAnError) {
  EXPECT_THAT(refusal(with({{"plugin_path", folder + "/gone"}})), HasSubstr("plugin_path: cannot read the folder"));
}

TEST_F(Plugins, AreWarnedAboutOnceForAJob) {
  install("old");
  log::set_rank(1);
  EXPECT_EQ(warnings(), "");
  const Pairs from_launcher = Catalog(with()).environment();
  log::set_rank(0);
  EXPECT_THAT(warnings(), HasSubstr("weft[0]: warning:"));
  for (const auto& [name, value] : from_launcher) set_variable(name, value);
  EXPECT_EQ(warnings(), "");
  install("alien");
  EXPECT_THAT(warnings(), HasSubstr("sample_alien.so"));
}

}  // namespace
}  // namespace sample
