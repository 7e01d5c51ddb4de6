#include <random>

#include "fixture.hpp"

namespace sample {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class Values : public Scratch {
 protected:
  template <class Parameter>
  auto parsed(const Parameter& parameter, const std::string& text) const {
    return Catalog(with({{std::string(parameter.name), text}})).settings().get(parameter);
  }

  static Pairs everything(const Sources& sources) {
    const Catalog catalog(sources);
    Pairs values;
    for (const Setting* setting : catalog.settings().all()) {
      values.emplace_back(setting->declaration.name, setting->spelled());
    }
    return values;
  }
};
using ConfigFiles = Values;
using Layers = Values;

TEST_F(Values, StartAsTheirDefaults) {
  const Catalog catalog(with());
  const Settings& settings = catalog.settings();
  EXPECT_EQ(settings.get(limit), 4096);
  EXPECT_EQ(settings.get(delay), 2ms);
  EXPECT_EQ(settings.get(label), "plain");
  EXPECT_EQ(settings.get_as<int>(mode), 1);
  EXPECT_FALSE(settings.is_set(limit));
}

TEST_F(Values, AreReadInEveryUsualSpelling) {
  for (const char* text : {"65536", "64K", "64kb", "64 KiB", "0.0625M", "0x10000", "65_536", " +65536 B"}) {
    EXPECT_EQ(parsed(limit, text), 65536) << text;
  }
  for (const char* text : {"1500us", "1.5 ms", "0.0015S", "1500\u00B5s"})
    EXPECT_EQ(parsed(delay, text), 1500us) << text;
  for (const char* text : {"true", "Yes", "ON", "1"}) EXPECT_TRUE(parsed(flag, text)) << text;
  for (const char* text : {"False", "no", "off", "0"}) EXPECT_FALSE(parsed(flag, text)) << text;
  EXPECT_EQ(parsed(count, "010"), 10);
  EXPECT_EQ(parsed(count, "-5"), -5);
  EXPECT_EQ(parsed(count, "9223372036854775807"), INT64_MAX);
  EXPECT_EQ(parsed(share, "1e-3"), 0.001);
  EXPECT_EQ(parsed(mode, "SAFE"), "safe");
  EXPECT_EQ(parsed(label, "Keeps Case"), "Keeps Case");
  EXPECT_THAT(parsed(ports, "1, 2,"), ElementsAre("1", "2"));
  EXPECT_THAT(parsed(ports, "[1, 2]"), ElementsAre("1", "2"));
  EXPECT_EQ(parsed(output, "./out"), fs::current_path() / "out");
}

TEST_F(Values, ThatWouldReachTheRanksChangedAreRefused) {
  EXPECT_THAT(refusal(with({{"btl", "self,[\xab"}})), HasSubstr("must be UTF-8"));
}

TEST_F(Values, ThatAreBadAreRefusedWithTheCause) {
  for (const auto& [name, text, cause] : std::vector<std::array<std::string, 3>>{
           {"limit", "banana", "'banana' is not a size"},
           {"limit", "65,536", "not a size"},
           {"limit", "1.5", "not a size"},
           {"limit", "2G", "out of range; use 0 to 1GiB"},
           {"limit", "-1", "out of range"},
           {"limit", "", "has no value"},
           {"count", "9223372036854775808", "out of range"},
           {"count", "+-1", "not a whole number"},
           {"share", "nan", "not a number"},
           {"share", "1.01", "out of range"},
           {"delay", "10", "with its unit"},
           {"flag", "maybe", "neither true nor false"},
           {"mode", "fsat", "did you mean fast?"},
           {"ports", "1,two", "'two' is no port"},
       }) {
    EXPECT_THAT(refusal(with({{"sample_full_" + name, text}})),
                AllOf(HasSubstr("--mca: sample_full_" + name), HasSubstr(cause)));
  }
}

TEST_F(Values, ThatContradictEachOtherAreRefused) {
  const std::string text = "sample_full_banned: a\nsample_full_ports: 1\n";
  EXPECT_THAT(refusal(with_file(text)),
              AllOf(HasSubstr("job.yaml:2"), HasSubstr("contradicts"), HasSubstr("job.yaml:1")));
  EXPECT_EQ(refusal(with_file(text, {{"sample_full_banned", ""}})), "accepted");
  EXPECT_THAT(refusal(with({{"sample_full_flag", "on"}, {"sample_full_count", "0"}})), HasSubstr("needs a count"));
}

TEST_F(Values, ThatMustMatchAreComparedByMeaning) {
  install("high");
  const auto compare = [&](const Pairs& ours, const Pairs& theirs) {
    const std::string fingerprint = Catalog(with(theirs)).settings().fingerprint();
    return error_of([&] { Catalog(with(ours)).settings().require_match(fingerprint, 3); });
  };
  EXPECT_EQ(compare({{"sample_full_limit", "4096"}, {"sample_full_count", "9"}}, {}), "accepted");
  EXPECT_EQ(compare({{"sample", "full,high"}}, {{"sample", "High, full"}}), "accepted");
  EXPECT_THAT(compare({}, {{"sample_full_limit", "1M"}}),
              HasSubstr("sample_full_limit is the default here but '1MiB' on rank 3"));
  EXPECT_THAT(compare({{"sample_high_priority", "1"}}, {}), HasSubstr("sample_high_priority is '1' here"));
}

TEST_F(Layers, ThatComeLaterWin) {
  Sources sources = with();
  const auto expect = [&](int value, const std::string& source) {
    const Catalog catalog(sources);
    EXPECT_EQ(catalog.settings().get(count), value);
    EXPECT_EQ(catalog.settings().source(count), source);
  };
  expect(1, write("weft/weft.yaml", "sample_full_count: 1") + ":1");
  set_variable("WEFT_CONFIG", write("a.yaml", "\nsample_full_count: 2"));
  expect(2, folder + "/a.yaml:2");
  sources.config_file = write("b.yaml", "sample_full_count: 4");
  expect(4, folder + "/b.yaml:1");
  set_variable("WEFT_MCA_SAMPLE_FULL_COUNT", "5");
  expect(5, "WEFT_MCA_SAMPLE_FULL_COUNT");
  sources.mca.emplace_back("sample_full_count", "6");
  expect(6, "--mca");
  sources = with();
  sources.isolated = true;
  expect(3, "");
}

TEST_F(Layers, RefuseTwoVariablesThatDisagree) {
  set_variable("WEFT_MCA_SAMPLE_FULL_COUNT", "5");
  set_variable("WEFT_MCA_sample_full_count", "6");
  EXPECT_THAT(refusal(with()), HasSubstr("one setting with two values"));
}

TEST_F(Layers, ReachARankWithNoFile) {
  fs::create_directory(folder + "/odd, name:");
  write("weft/weft.yaml", "sample_full: {output: out, share: 0.1, delay: 90s, ports: [1, 2]}");
  set_variable("WEFT_CONFIG", write("job.yaml", "plugin_path: [., 'odd, name:']\nsample_full_label: ''"));
  set_variable("WEFT_MCA_Sample_Full_Count", "5");
  const Sources command_line{.mca = {{"sample_full_count", "6"}}};
  const Pairs expected = everything(command_line);

  for (const auto& [name, value] : Catalog(command_line).environment()) set_variable(name, value);
  fs::remove(folder + "/job.yaml");
  write("weft/weft.yaml", "never: read");

  EXPECT_EQ(everything({}), expected);
  EXPECT_EQ(Catalog().settings().get(output), folder + "/weft/out");
}

TEST_F(ConfigFiles, MeanTheSameHoweverTheyAreWritten) {
  const Pairs clean =
      everything(with({{"sample", "full"}, {"sample_full_limit", "65536"}, {"sample_full_ports", "1,2"}}));
  const std::string flat = "sample: full\nsample_full_limit: 64K\nsample_full_ports: 1,2\n";
  std::string utf16 = "\xFF\xFE";
  for (const char letter : flat) utf16 += {letter, '\0'};
  for (const std::string& text : std::vector<std::string>{
           flat,
           utf16,
           "---\n" + flat + "---\n",
           "\xEF\xBB\xBF# note\r\nsample: full\r\nsample_full:\r\n  limit: 64K  # why\r\n  ports: 1, 2\r\n",
           "# note\rsample: full\rsample_full_limit: 64K\rsample_full_ports: 1,2",
           "sample:\n  select: [full]\n  full:\n    limit: '64 KiB'\n    ports:\n    - 1\n    - 2\n",
           "  SAMPLE: Full\n  Sample.Full.Limit:\t64k\n\t\n  sample-full-ports: \"1,2\"\n",
           flat + "sample_full:\n  # count: 1\n",
           R"({"sample": {"select": "full", "full": {"limit": 65536, "ports": [1, 2]}}})",
           "x-base: &base {limit: 1K, ports: [1, 2]}\nsample: full\nsample_full:\n  limit: 64K\n  <<: *base\n",
       }) {
    EXPECT_EQ(everything(with_file(text)), clean) << text;
  }
  for (const char* text : {"", "\n", "# nothing\n", "---\n", "{}", "sample:\n"}) {
    EXPECT_EQ(everything(with_file(text)), everything(with())) << text;
  }
}

TEST_F(ConfigFiles, WithAMistakeGetItsLineAndCause) {
  struct Mistake {
    std::string text;
    int line;
    std::string cause;
  };
  for (const Mistake& mistake : std::vector<Mistake>{
           {"sample:\n  full:\n    limt: 1K\n", 3, "did you mean sample_full_limit?"},
           {"sample:\n  full:\n  limit: 1K\n", 3, "did you mean sample_full_limit?"},
           {"\nbanned: a\n", 2, "did you mean sample_full_banned?"},
           {"sample_full: 1K\n", 1, "is a section"},
           {"nosuch:\n", 1, "unknown parameter 'nosuch'"},
           {"sample: full\nSample: full\n", 2, "repeated from line 1"},
           {"sample_full: {count: 1}\nsample_full_count: 2\n", 2, "already set"},
           {"sample: full\n---\nsample_full_count: 2\n", 2, "second YAML document"},
           {"  sample: full\nsample_full_count: 2\n", 2, "second YAML document"},
           {",", 1, "second YAML document"},
           {"sample_full:\n\tcount: 2\n", 2, "a tab"},
           {"sample_full:\n\u00A0\u00A0count: 2\n", 2, "no-break space"},
           {"sample_full_label: \"open\nsample_full_count: 2\n", 1, "quote is not closed"},
           {"sample_full_label: &a 'open\nsample_full_count: 2\n", 1, "quote is not closed"},
           {"sample: [full\n", 1, "close the ["},
           {"sample = full\n", 1, "write `name: value`"},
           {"sample: full\nsample_full_count:2\n", 2, "`name: value`"},
           {"- sample: full\n", 1, "no dash"},
           {"sample:\n- full:\n    count: 1\n", 1, "no dashes"},
           {"sample: !full\n", 1, "write ^"},
           {"\nsample_full_count:\n\nsample: full\n", 2, "has no value"},
           {"sample_full_count: [1, 2]\n", 1, "one value"},
           {"sample_full_limit: 5G\n", 1, "out of range"},
           {"sample: fulll\n", 1, "did you mean full?"},
           {"sample: &a [*a]\n", 1, "its own anchor"},
           {"sample: " + std::string(600, '[') + std::string(600, ']'), 1, "levels deep"},
       }) {
    EXPECT_THAT(refusal(with_file(mistake.text)),
                AllOf(HasSubstr(fmt::format("job.yaml:{}: ", mistake.line)), HasSubstr(mistake.cause)))
        << mistake.text;
  }
}

TEST_F(ConfigFiles, ThatCannotBeReadAreAnError) {
  EXPECT_THAT(refusal({.config_file = folder + "/gone.yaml"}),
              AllOf(HasSubstr("gone.yaml"), HasSubstr("No such file")));
  EXPECT_THAT(refusal({.config_file = folder}), HasSubstr("Is a directory"));
}

TEST_F(ConfigFiles, PastTheLimitsAreRefused) {
  EXPECT_THAT(refusal(with_file(std::string(256_KiB + 1, '#'))), HasSubstr("at most 256 KiB"));
  std::string doubling = "x-0: &n0 {a: 1}\n";
  for (int level = 1; level < 30; ++level) {
    doubling += fmt::format("x-{0}: &n{0} {{a: *n{1}, b: *n{1}}}\n", level, level - 1);
  }
  EXPECT_THAT(refusal(with_file(doubling + "sample: *n29\n")), HasSubstr("expand to more than 1 MiB"));
  EXPECT_THAT(refusal(with_file(doubling + "sample: [[[*n29]]]\n")), HasSubstr("32 levels deep"));
}

TEST_F(ConfigFiles, ThatAreDamagedAreReadOrRefusedByName) {
  const std::string clean = "x-a: &a {limit: 1K}\nsample:\n  select: [full]\n  full:\n    <<: *a\n    label: \"x\"\n";
  constexpr std::string_view marks = "\n\t :,-[]{}&*!|>'\"#?%~\\\xFF";
  std::mt19937 random(1);
  for (int round = 0; round < 500; ++round) {
    std::string text = clean;
    for (int edit = 0; edit < 2; ++edit) text[random() % text.size()] = marks[random() % marks.size()];
    EXPECT_THAT(refusal(with_file(text)), testing::AnyOf("accepted", testing::ContainsRegex("job.yaml:[1-9]"))) << text;
  }
}

}  // namespace
}  // namespace sample
