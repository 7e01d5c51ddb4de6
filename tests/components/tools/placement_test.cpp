// Where ranks run: binding on machines that the test makes up, cgroup quotas, and PMI's map of hosts.

#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <weft/runtime/pmi_wire.hpp>
#include <weft/runtime/resources.hpp>

#include "binding.hpp"

namespace weft::tool {
namespace {

using runtime::pmi::ProcessMapping;
using testing::ElementsAre;
using testing::IsEmpty;

/// Two packages of two cores, each with two hardware threads, numbered as Linux does it: second threads last.
const std::vector<Cpu> machine{{0, 0, 0, 0}, {0, 0, 0, 4}, {0, 0, 1, 1}, {0, 0, 1, 5},
                               {1, 1, 2, 2}, {1, 1, 2, 6}, {1, 1, 3, 3}, {1, 1, 3, 7}};

/// Each rank's CPUs, as digits.
std::vector<std::string> plan(std::size_t ranks, BindTo unit = BindTo::share) {
  std::vector<std::string> digits;
  for (const runtime::CpuSet& cpus : plan_binding(machine, ranks, unit)) {
    std::string& text = digits.emplace_back();
    for (std::size_t cpu = 0; cpu < machine.size(); ++cpu) text += cpus[cpu] ? std::to_string(cpu) : "";
  }
  return digits;
}

TEST(Binding, RanksThatFitGetEqualSharesOfWholeCores) {
  EXPECT_THAT(plan(1), ElementsAre("01234567"));
  EXPECT_THAT(plan(2), ElementsAre("0145", "2367"));
  EXPECT_THAT(plan(3), ElementsAre("0145", "26", "37"));
  EXPECT_THAT(plan(4), ElementsAre("04", "15", "26", "37"));
}

TEST(Binding, CoresAreSplitOnlyWhenRanksOutnumberThem) {
  EXPECT_THAT(plan(8), ElementsAre("0", "4", "1", "5", "2", "6", "3", "7"));
}

TEST(Binding, RanksThatDoNotFitStayUnbound) {
  EXPECT_THAT(plan(9), IsEmpty());
  EXPECT_THAT(plan(2, BindTo::none), IsEmpty());
}

TEST(Binding, ANamedUnitIsObeyedEvenIfRanksMustShareIt) {
  EXPECT_THAT(plan(2, BindTo::core), ElementsAre("04", "15"));
  EXPECT_THAT(plan(2, BindTo::hwthread), ElementsAre("0", "4"));
  EXPECT_THAT(plan(4, BindTo::package), ElementsAre("0145", "0145", "2367", "2367"));
  EXPECT_THAT(plan(3, BindTo::numa), ElementsAre("0145", "0145", "2367"));
}

TEST(Binding, TheSurveyCoversExactlyTheInheritedCpus) {
  runtime::CpuSet surveyed;
  for (const Cpu& cpu : survey(runtime::affinity())) surveyed.set(static_cast<std::size_t>(cpu.number));
  EXPECT_TRUE(surveyed == runtime::affinity());
}

class Quota : public testing::Test {
 protected:
  ~Quota() override { std::filesystem::remove_all(root_); }

  void write(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories(std::filesystem::path(root_ + path).parent_path());
    std::ofstream(root_ + path) << text;
  }

  std::string root_ = fmt::format("{}weft-quota-{}", testing::TempDir(), ::getpid());
};

TEST_F(Quota, TheTightestAncestorCounts) {
  write("/proc/self/cgroup", "0::/a/b/c\n");
  write("/sys/fs/cgroup/a/b/c/cpu.max", "max 100000\n");
  EXPECT_EQ(runtime::cpu_quota(root_), std::nullopt);
  write("/sys/fs/cgroup/a/b/cpu.max", "400000 100000\n");
  write("/sys/fs/cgroup/a/cpu.max", "75000 50000\n");
  EXPECT_EQ(runtime::cpu_quota(root_), 1.5);
}

TEST_F(Quota, AContainerOnVersionOneFindsItsGroupAtTheTop) {
  write("/proc/self/cgroup", "5:cpuset:/docker/x\n4:cpu,cpuacct:/docker/x\n");
  write("/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  write("/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(runtime::cpu_quota(root_), std::nullopt);
  write("/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "200000\n");
  EXPECT_EQ(runtime::cpu_quota(root_), 2.0);
}

std::vector<int> hosts(std::string_view text, int ranks) {
  std::vector<int> by_rank;
  const auto mapping = ProcessMapping::parse(text);
  for (int rank = 0; mapping && rank < ranks; ++rank) by_rank.push_back(mapping->host_of(rank));
  return by_rank;
}

TEST(HostMap, BlocksRepeatUntilEveryRankHasAPlace) {
  EXPECT_THAT(hosts("(vector,(0,1,1))", 2), ElementsAre(0, 0));
  EXPECT_THAT(hosts("(vector,(0,2,2))", 6), ElementsAre(0, 0, 1, 1, 0, 0));
  EXPECT_THAT(hosts("(vector,(0,1,3),(1,2,1))", 6), ElementsAre(0, 0, 0, 1, 2, 0));
}

TEST(HostMap, AnyOtherTextIsNoMap) {
  for (const char* text : {"", "(vector)", "(vector,0,1)", "(vector,(0,0,1))", "(vector,(0,1,0))", "(vector,(-1,1,1))",
                           "(vector,(0,1,1)", "(vector,[(0,1,1)]x2)", "(vector,(2147483647,2,1))"}) {
    EXPECT_THAT(hosts(text, 1), IsEmpty()) << text;
  }
}

}  // namespace
}  // namespace weft::tool
