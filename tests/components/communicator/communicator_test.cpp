// The parts of communicators that need no messages: context ids, groups, attributes, Info and topologies.
#include <algorithm>
#include <ctime>
#include <functional>
#include <limits>
#include <numeric>
#include <random>
#include <set>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include <weft/communicator/attributes.hpp>
#include <weft/communicator/context_ids.hpp>
#include <weft/communicator/groups.hpp>
#include <weft/communicator/info.hpp>
#include <weft/communicator/topology.hpp>

namespace weft {
namespace {

using testing::ElementsAre;
using Ints = std::vector<int>;

auto fails_with(ErrorClass error_class) {
  return testing::Throws<MpiError>(testing::Property(&MpiError::error_class, error_class));
}

TEST(ContextIds, NoTwoCommunicatorsOfARandomFamilyShareOne) {
  std::mt19937 random(1);
  std::vector<IdMint> mints{{0, 3}, {1, 3}, {2, 3}};
  std::vector<IdRange> family{IdMint::for_world()};
  std::set<ContextId> used{family[0].take_own(), 1};
  for (int i = 0; i < 50'000; ++i) {
    IdRange& parent = family[i % 2 == 0 ? 0 : random() % family.size()];
    if (parent.empty()) parent = mints[random() % mints.size()].mint();
    IdRange child = parent.take_part();
    const ContextId id = child.take_own();
    ASSERT_TRUE(used.insert(id).second && used.insert(id + 1).second);
    family.push_back(child);
  }
  EXPECT_LT(*used.rbegin(), ContextId{1} << 63);
}

TEST(ContextIds, AMintRefusesToLeaveItsSlice) {
  constexpr int size = std::numeric_limits<int>::max();
  IdMint mint(size - 1, size);
  ContextId last = 0;
  const auto exhaust = [&] {
    for (int i = 0; i < 1 << 20; ++i) last = mint.mint().take_own();
  };
  EXPECT_THAT(exhaust, fails_with(ErrorClass::other));
  EXPECT_LE(last + IdRange::minted_size, ContextId{1} << 63);
}

Ints random_members(std::mt19937& random) {
  Ints members(12);
  std::iota(members.begin(), members.end(), 0);
  if (random() % 3 != 0) std::ranges::shuffle(members, random);
  members.resize(random() % 13);
  return members;
}

TEST(Groups, SetOperationsKeepTheStandardsOrder) {
  std::mt19937 random(2);
  for (int round = 0; round < 500; ++round) {
    const Ints a = random_members(random), b = random_members(random);
    Ints both, only_a, either = a;
    for (const int member : a) (std::ranges::count(b, member) != 0 ? both : only_a).push_back(member);
    for (const int member : b) {
      if (std::ranges::count(a, member) == 0) either.push_back(member);
    }
    const Ref<Group> shared = make_ref<Group>(a);
    Group& first = *shared;
    const Group second(b);
    ASSERT_EQ(groups::members(*groups::unite(first, second)), either);
    ASSERT_EQ(groups::members(*groups::intersect(first, second)), both);
    ASSERT_EQ(groups::members(*groups::subtract(first, second)), only_a);
    using enum groups::Likeness;
    ASSERT_EQ(groups::compare(first, second), a == b                              ? identical
                                              : std::ranges::is_permutation(a, b) ? similar
                                                                                  : unequal);
  }
}

TEST(Groups, RangesRunBothWaysAndStopShortOfTheirEnd) {
  const Group group(10, 100, 2);
  const groups::RankRange ranges[] = {{9, 4, -2}, {0, 11, 4}, {3, 3, -7}};
  const Ints ranks = groups::expand(group, ranges);
  EXPECT_THAT(groups::members(*groups::include(group, ranks)), ElementsAre(118, 114, 110, 100, 108, 116, 106));
  EXPECT_THAT(groups::members(*groups::exclude(group, ranks)), ElementsAre(102, 104, 112));
}

TEST(Groups, BadRanksAreRefused) {
  const Group group(4, 0, 1);
  const auto expanding = [&](int first, int last, int stride) {
    return [&group, first, last, stride] {
      const groups::RankRange range[] = {{first, last, stride}};
      groups::expand(group, range);
    };
  };
  EXPECT_THAT([&] { groups::include(group, Ints{1, 2, 1}); }, fails_with(ErrorClass::rank));
  EXPECT_THAT([&] { groups::exclude(group, Ints{4}); }, fails_with(ErrorClass::rank));
  EXPECT_THAT(expanding(0, 3, 0), fails_with(ErrorClass::arg));
  EXPECT_THAT(expanding(3, 0, 1), fails_with(ErrorClass::arg));
  EXPECT_THAT(expanding(0, std::numeric_limits<int>::max(), 1), fails_with(ErrorClass::rank));
}

/// Adds 100 when it copies, notes what it disposes of, and refuses negative values.
struct NotingKeyval final : Keyval {
  explicit NotingKeyval(Ints& log) : disposed(log) {}

  std::optional<Attribute> copy(ObjectId /*owner*/, Attribute attribute) override {
    if (attribute.value < 0) throw MpiError(ErrorClass::other, "refused");
    return Attribute{attribute.value + 100};
  }
  void dispose(ObjectId /*owner*/, Attribute attribute) override {
    if (attribute.value < 0) throw MpiError(ErrorClass::other, "refused");
    disposed.push_back(static_cast<int>(attribute.value));
  }

  Ints& disposed;
};

struct AttributesTest : testing::Test {
  Ints disposed;
  Ref<NotingKeyval> a = make_ref<NotingKeyval>(disposed), b = make_ref<NotingKeyval>(disposed);
  Attributes original{0}, duplicate{1};
};

TEST_F(AttributesTest, TheLastSetGoesFirstInADuplicateToo) {
  original.set(*a, {1});
  original.set(*b, {2});
  original.set(*a, {3});
  original.copy_to(duplicate);
  original.clear();
  duplicate.clear();
  EXPECT_THAT(disposed, ElementsAre(1, 3, 2, 103, 102));
}

TEST_F(AttributesTest, AFailedCallbackLeavesTheOriginalAndUndoesTheCopy) {
  original.set(*a, {1});
  original.set(*b, {-1});
  EXPECT_THROW(original.copy_to(duplicate), MpiError);
  EXPECT_TRUE(duplicate.empty());
  EXPECT_THROW(original.set(*b, {5}), MpiError);
  EXPECT_EQ(original.find(*b)->value, -1);
  EXPECT_THAT(disposed, ElementsAre(101));
}

TEST(Info, KeepsItsOrderAndRefusesWhatIsTooLong) {
  Info info;
  for (const char* key : {"z", "a", "m", "z"}) info.set(key, key);
  info.erase("a");
  const Ref<Info> copy = info.copy();
  ASSERT_EQ(copy->size(), 2U);
  EXPECT_EQ(copy->key(0), "z");
  EXPECT_EQ(copy->get("m"), "m");
  EXPECT_THAT([&] { info.erase("a"); }, fails_with(ErrorClass::info_nokey));
  EXPECT_THAT([&] { info.set(std::string(256, 'k'), ""); }, fails_with(ErrorClass::info_key));
  EXPECT_THAT([&] { info.set("k", std::string(1025, 'v')); }, fails_with(ErrorClass::info_value));
}

// In processor time, which load does not change. Were erasing a key linear, the factor would be over a hundred.
TEST(Info, IsEmptiedAboutAsFastAsItIsFilled) {
  constexpr std::size_t keys = 200'000;
  Info info;
  const std::clock_t start = std::clock();
  for (std::size_t i = 0; i < keys; ++i) info.set(std::to_string(i), "");
  const std::clock_t full = std::clock();
  for (std::size_t i = 0; i < keys / 2; ++i) {
    ASSERT_EQ(info.key(i), std::to_string(2 * i));
    info.erase(std::to_string(2 * i + 1));
  }
  while (info.size() > 0) info.erase(std::string(info.key(0)));
  EXPECT_LT(std::clock() - full, 20 * (full - start));
}

TEST(Grid, WrapsOnlyPeriodicDimensions) {
  const Grid grid({{2, false}, {3, true}, {2, false}}, 12);
  std::vector<int> coordinates(3);
  grid.locate(9, coordinates);
  EXPECT_THAT(coordinates, ElementsAre(1, 1, 1));
  EXPECT_EQ(grid.rank_at(Ints{1, -5, 1}), 9);
  EXPECT_THAT(grid.neighbours(0), ElementsAre(proc_null, 6, 4, 2, proc_null, 1));
  EXPECT_THAT(grid.slice_through(9, Ints{1, 0, 1}), ElementsAre(2, 3, 8, 9));
  EXPECT_THAT([&] { grid.rank_at(Ints{2, 0, 0}); }, fails_with(ErrorClass::arg));
  EXPECT_THAT([] { Grid({{65536, false}, {65536, false}}, 4); }, fails_with(ErrorClass::arg));
}

Ints extents_for(int places, Ints extents) {
  choose_extents(places, extents);
  return extents;
}

/// The least difference from `largest` that the smallest of `count` factors of `rest` can have.
int least_spread(int rest, int count, int limit, int largest) {
  if (count == 0) return rest == 1 ? largest - limit : std::numeric_limits<int>::max();
  int least = std::numeric_limits<int>::max();
  for (int factor = 1; factor <= limit; ++factor) {
    if (rest % factor != 0) continue;
    least = std::min(least, least_spread(rest / factor, count - 1, factor, std::max(largest, factor)));
  }
  return least;
}

TEST(Extents, AreAsEvenAsAnExhaustiveSearchFinds) {
  for (int places = 1; places <= 1000; ++places) {
    for (int count = 1; count <= 5; ++count) {
      const Ints extents = extents_for(places, Ints(count));
      ASSERT_EQ(std::accumulate(extents.begin(), extents.end(), 1, std::multiplies()), places);
      ASSERT_TRUE(std::is_sorted(extents.rbegin(), extents.rend()));
      ASSERT_EQ(extents.front() - extents.back(), least_spread(places, count, places, 0)) << places << " in " << count;
    }
  }
}

TEST(Extents, RespectThoseGivenAndReachTheLargestInt) {
  EXPECT_THAT(extents_for(72, {0, 2, 0}), ElementsAre(6, 2, 6));
  EXPECT_THAT(extents_for(5040, {0, 0, 0}), ElementsAre(21, 16, 15));
  EXPECT_THAT(extents_for(98784, Ints(5)), ElementsAre(14, 14, 9, 8, 7));
  EXPECT_THAT(extents_for(2147483647, {0, 0}), ElementsAre(2147483647, 1));
  EXPECT_EQ(extents_for(2095133040, Ints(1000)).front(), 19);  // the int with the most divisors
  EXPECT_THAT([] { extents_for(7, {0, 3}); }, fails_with(ErrorClass::dims));
  EXPECT_THAT([] { extents_for(6, {1, 3}); }, fails_with(ErrorClass::dims));
}

}  // namespace
}  // namespace weft
