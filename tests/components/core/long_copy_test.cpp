#include <algorithm>
#include <cstdlib>
#include <random>
#include <vector>

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <weft/core/long_copy.hpp>

namespace weft {
namespace {

using Memory = std::vector<std::byte>;

constexpr std::size_t line_size = 64;

Memory noise(std::size_t size, std::mt19937& random) {
  Memory memory(size);
  std::ranges::generate(memory, [&] { return static_cast<std::byte>(random()); });
  return memory;
}

std::size_t first_line_of(Memory& memory) { return -reinterpret_cast<std::uintptr_t>(memory.data()) % line_size; }

class LongCopy : public testing::TestWithParam<CopyStyle> {
 protected:
  void SetUp() override {
    if (!is_available(GetParam())) GTEST_SKIP() << "this processor lacks the style";
    copy_style = GetParam();
  }
  void TearDown() override { copy_style = CopyStyle::string; }

  std::mt19937 random_{1};
};

TEST_P(LongCopy, MovesItsBytesAndNoOthersAtAnyAlignment) {
  const Memory from = noise(10_KiB, random_);
  const Memory background = noise(from.size(), random_);
  for (const auto copy : {copy_long_run, stream_bytes, stream_past_caches}) {
    for (std::size_t shift = 0; shift < line_size; ++shift) {
      for (const std::size_t size : {longest_short_run + 1, 8_KiB, 8_KiB + random_() % 1_KiB}) {
        Memory to = background;
        Memory expected = background;
        const std::size_t start = first_line_of(to) + shift;
        const std::byte* source = &from[random_() % line_size];
        copy(&to[start], source, size);
        std::copy_n(source, size, &expected[start]);
        ASSERT_TRUE(to == expected) << size << " bytes, " << shift << " into a line";
      }
    }
  }
}

TEST_P(LongCopy, ALastReadingLeavesTheBytesAsTheyWere) {
  const Memory original = noise(12_KiB + 5, random_);
  for (const std::size_t read : {3_KiB + 1, original.size()}) {
    Memory shared = original;
    Memory first(read);
    Memory again(read);
    {
      const LastReading reading(shared);
      stream_bytes(first.data(), shared.data(), read);
      stream_bytes(again.data(), shared.data(), read);
    }
    EXPECT_TRUE(shared == original);
    EXPECT_TRUE(std::equal(first.begin(), first.end(), original.begin()));
    EXPECT_TRUE(again == first);
  }
}

TEST_P(LongCopy, ALastReadingWritesNowhereElse) {
  constexpr std::size_t part = 64_KiB;  // whole pages
  void* mapping = mmap(nullptr, 3 * part, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(mapping, MAP_FAILED);
  auto* before = static_cast<std::byte*>(mapping);
  const WritableBytes shared{before + part, part};
  ASSERT_EQ(mprotect(shared.data(), part, PROT_READ | PROT_WRITE), 0);
  Memory copy(2 * part + 1);
  EXPECT_EXIT(
      {
        for (const Bytes run : {Bytes(shared), Bytes(before, part), Bytes(shared.data(), part + line_size)}) {
          const LastReading reading(shared);
          stream_bytes(&copy[1], run.data(), run.size());
        }
        std::_Exit(0);
      },
      testing::ExitedWithCode(0), "");
  munmap(mapping, 3 * part);
}

TEST_P(LongCopy, ARunWithinOneCoreMayOverlapItsCopy) {
  const Memory original = noise(9_KiB, random_);
  for (const std::size_t to : {84, 116}) {
    Memory memory = original;
    copy_long_run(&memory[to], &memory[100], 8_KiB);
    EXPECT_TRUE(std::equal(&memory[to], &memory[to + 8_KiB], &original[100]));
  }
}

INSTANTIATE_TEST_SUITE_P(Styles, LongCopy, testing::Values(CopyStyle::string, CopyStyle::loop));

}  // namespace
}  // namespace weft
