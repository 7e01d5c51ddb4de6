#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <limits>
#include <vector>

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <weft/core/mpi_error.hpp>
#include <weft/core/ranks.hpp>
#include <weft/datatype/convertor.hpp>
#include <weft/datatype/signature.hpp>

#include "model.hpp"

namespace weft::datatype {
namespace {

using P = Predefined;
using Memory = std::vector<std::byte>;

constexpr unsigned seeds = 4000;

/// An array of a random type, in memory that holds its data and no more.
struct Sample {
  explicit Sample(unsigned seed) : generator(seed), model(generator.any(static_cast<int>(1 + seed % 3))) {
    count = generator.between(1, model.entries.size() < 20 && seed % 5 < 3 ? 80 : 3);
    array.append(model, 0, count);
    origin = -array.begin();
    memory.resize(static_cast<std::size_t>(origin + array.end()));
    std::byte* const bytes = memory.data();
    for (std::size_t i = 0, size = memory.size(); i < size; ++i) bytes[i] = static_cast<std::byte>(1 + i % 251);
    only_data.resize(memory.size());
    for (const auto [offset, size] : array.entries) {
      packed.insert(packed.end(), bytes + origin + offset, bytes + origin + offset + size);
      std::copy_n(bytes + origin + offset, size, only_data.data() + origin + offset);
    }
  }

  Buffer in(Memory& place) const {
    return {displace(place.data(), origin), static_cast<std::size_t>(count), model.type.get()};
  }

  /// Cuts the packed bytes anywhere, and calls `visit(offset, length)` for the pieces from last to first.
  template <class Visit>
  void for_each_piece(Visit visit) {
    const std::ptrdiff_t longest = generator.between(0, 1) == 0 ? 2 * std::ssize(packed) : 1 + std::ssize(packed) / 8;
    for (std::ptrdiff_t end = std::ssize(packed); end > 0;) {
      const std::ptrdiff_t length = std::min(end, generator.between(1, longest));
      end -= length;
      visit(end, static_cast<std::size_t>(length));
    }
  }

  Generator generator;
  Model model;
  Model array;
  std::ptrdiff_t count;
  std::ptrdiff_t origin;
  Memory memory;
  Memory only_data;  // with zeros in the gaps
  Memory packed;
};

void expect_bounds(const Model& model) {
  EXPECT_EQ(model.type->lower_bound(), model.lower_bound());
  EXPECT_EQ(model.type->extent(), model.extent());
  EXPECT_EQ(model.type->true_lower_bound(), model.begin());
  EXPECT_EQ(model.type->true_extent(), model.end() - model.begin());
}

void expect_moves(Sample& sample, InstructionSet set) {
  Memory restored(sample.memory.size());
  sample.for_each_piece([&](std::ptrdiff_t offset, std::size_t length) {
    Memory piece(length + 2);  // with a byte on either side that must stay 0
    convert(find_mover(Direction::pack, set), sample.in(sample.memory), offset, {&piece[1], length});
    EXPECT_EQ(std::memcmp(&piece[1], &sample.packed[offset], length), 0);
    EXPECT_EQ(piece.front() | piece.back(), std::byte{0});
    convert(find_mover(Direction::unpack, set), sample.in(restored), offset, {&piece[1], length});
  });
  EXPECT_TRUE(restored == sample.only_data);
}

void have_tuned(Sample& sample) {
  Memory packed(sample.packed.size());
  for (std::size_t moves = 0; moves < moves_before_tuning; moves += static_cast<std::size_t>(sample.count)) {
    pack(sample.in(sample.memory), 0, packed);
  }
}

void expect_copies(Sample& sample) {
  Memory copied(sample.memory.size());
  copy(sample.in(sample.memory), sample.in(copied));
  EXPECT_TRUE(copied == sample.only_data);

  Memory shared(sample.packed.size());
  pack(sample.in(sample.memory), 0, shared, Sharing::other_core);
  EXPECT_TRUE(shared == sample.packed);
  Memory restored(sample.memory.size());
  unpack(sample.in(restored), 0, shared, Sharing::other_core);
  EXPECT_TRUE(restored == sample.only_data);
}

void expect_element_counts(Sample& sample) {
  const std::ptrdiff_t elements = sample.generator.between(0, std::ssize(sample.array.entries));
  std::ptrdiff_t bytes = 0;
  for (std::ptrdiff_t i = 0; i < elements; ++i) bytes += sample.array.entries[i].size;
  EXPECT_EQ(elements_in(*sample.model.type, bytes), elements);
  EXPECT_EQ(bytes_of_elements(*sample.model.type, elements), bytes);
  if (elements > 0 && sample.array.entries[elements - 1].size > 1) {
    EXPECT_EQ(elements_in(*sample.model.type, bytes - 1), undefined);
  }
}

void expect_big_endian(Sample& sample) {
  Memory expected = sample.packed;
  std::byte* next = expected.data();
  for (const Model::Entry& entry : sample.array.entries) {
    std::reverse(next, next + entry.size);
    next += entry.size;
  }
  Memory external(expected.size());
  pack_external(sample.in(sample.memory), external.data());
  EXPECT_TRUE(external == expected);
  Memory restored(sample.memory.size());
  unpack_external(sample.in(restored), external.data());
  EXPECT_TRUE(restored == sample.only_data);
}

TEST(RandomTypes, BehaveAsTheirTypeMapsSay) {
  for (unsigned seed = 0; seed < seeds && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Sample sample(seed);
    expect_bounds(sample.model);
    ASSERT_EQ(sample.in(sample.memory).size(), sample.packed.size());
    const InstructionSet set = seed % 2 == 0 ? InstructionSet::portable : best_instruction_set();
    expect_moves(sample, set);
    expect_copies(sample);
    expect_element_counts(sample);
    expect_big_endian(sample);
    have_tuned(sample);
    expect_moves(sample, InstructionSet::portable);
    expect_moves(sample, best_instruction_set());
  }
}

TEST(Convertor, TouchesNothingPastTheEndOfEitherSide) {
  constexpr std::size_t page = 4096;
  auto* const pages =
      static_cast<std::byte*>(mmap(nullptr, 4 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ASSERT_EQ(mprotect(pages + page, page, PROT_NONE) | mprotect(pages + 3 * page, page, PROT_NONE), 0);
  const auto gapped = make(vector(3, 1, 2, 1, predefined(P::char_)));
  const auto spaced = make(resized(predefined(P::char_), 0, 2));
  for (const Datatype* type : {gapped.get(), spaced.get(), &predefined(P::short_int), &predefined(P::double_int)}) {
    for (std::size_t count = 1; count < 100; ++count) {
      const Buffer buffer{pages + page - (count - 1) * type->extent() - type->true_extent(), count, type};
      const WritableBytes packed{pages + 3 * page - buffer.size(), buffer.size()};
      pages[page - 1] = static_cast<std::byte>(count);
      pack(buffer, 0, packed);
      pages[page - 1] = {};
      unpack(buffer, 0, packed);
      EXPECT_EQ(pages[page - 1], static_cast<std::byte>(count));
    }
  }
  munmap(pages, 4 * page);
}

TEST(Convertor, SeeksInATypeOfAnySize) {
  constexpr std::ptrdiff_t million = 1'000'000;
  const auto row = make(vector(million, 1, 2, 1, predefined(P::char_)));
  const auto plane = make(vector(million, 1, 3 * million, 1, *row));
  const auto space = make(vector(million, 1, 4 * million * million, 1, *plane));
  ASSERT_EQ(space->size(), million * million * million);

  std::array<char, 5> end{'a', '-', 'b', '-', 'c'};
  const Buffer buffer{displace(reinterpret_cast<std::byte*>(end.data()), 5 - space->true_extent()), 1, space.get()};
  std::array<char, 3> last{};
  pack(buffer, space->size() - 3, std::as_writable_bytes(std::span{last}));
  EXPECT_EQ(last, (std::array{'a', 'b', 'c'}));
}

TEST(Convertor, CutsOnlyWhatIsSlowToMoveIntoSmallPieces) {
  const auto piece_of_column = [](std::ptrdiff_t rows, std::ptrdiff_t length, std::ptrdiff_t stride) {
    const auto column = make(vector(rows, length, stride, 1, predefined(P::double_)));
    return piece_to_overlap({nullptr, 1000, column.get()}, 64_KiB);
  };
  EXPECT_EQ(piece_of_column(1000, 2, 4096), 2_KiB);
  EXPECT_EQ(piece_of_column(1000, 2, 4104), 64_KiB);
  EXPECT_EQ(piece_of_column(1000, 100, 4096), 64_KiB);
  EXPECT_EQ(piece_of_column(3, 2, 4096), 64_KiB);
}

TEST(Datatype, KnowsWhenItIsOneRun) {
  const auto contiguous_for = [](const Datatype& type, std::size_t count) {
    return Buffer{nullptr, count, &type}.contiguous();
  };
  const Datatype& number = predefined(P::int_);
  EXPECT_TRUE(contiguous_for(*make(vector(1000, 3, 3, 4, number)), 9));
  EXPECT_TRUE(contiguous_for(predefined(P::double_int), 1));
  EXPECT_FALSE(contiguous_for(predefined(P::double_int), 2));
  EXPECT_FALSE(contiguous_for(*make(vector(2, 1, -1, 4, number)), 1));
  EXPECT_TRUE(contiguous_for(*make(indexed({std::array{0, 2, 0, 1}, std::array{9, 3, 0, 5}, 4}, number)), 1));
  EXPECT_TRUE(contiguous_for(*make(indexed({std::array{2}, std::array{0, 2, 4}, 4}, number)), 9));
  EXPECT_FALSE(contiguous_for(*make(indexed({std::array{2}, std::array{0, 4, 2}, 4}, number)), 1));
}

TEST(Datatype, KnowsItsOnePredefinedType) {
  Datatype* types[] = {&predefined(P::int_), &predefined(P::float_)};
  const std::ptrdiff_t displacements[] = {0, 4};
  EXPECT_EQ(make(structure(std::array<std::ptrdiff_t, 2>{1, 1}, displacements, types))->basis(), std::nullopt);
  EXPECT_EQ(make(structure(std::array<std::ptrdiff_t, 2>{0, 1}, displacements, types))->basis(), P::float_);
  EXPECT_EQ(make(contiguous(3, predefined(P::double_int)))->basis(), P::double_int);
}

TEST(Datatype, RefusesWhatOverflows) {
  constexpr auto most = std::numeric_limits<std::ptrdiff_t>::max();
  const Datatype& number = predefined(P::int_);
  const std::ptrdiff_t one[] = {1, 1};
  EXPECT_THROW(make(contiguous(most / 2, number)), MpiError);
  EXPECT_THROW(make(vector(3, 1, most / 2 + 1, 1, number)), MpiError);
  EXPECT_THROW(make(indexed({one, std::array{-most, most - 8}, 1}, number)), MpiError);
  EXPECT_THROW(make(resized(number, most, 1)), MpiError);
  EXPECT_THROW(make(subarray(std::array{most / 8, most / 8}, one, one, Order::c, number)), MpiError);
}

TEST(Datatype, WorksAtTheDepthLimitAndIsRefusedPastIt) {
  Ref<Datatype> type = &predefined(P::char_);
  const auto deepen = [&] {
    Datatype* types[] = {type.get(), &predefined(P::unsigned_char)};
    const auto description =
        make_ref<Description>(structure(std::array{1, 1}, std::array{2, 0}, types), Combiner::struct_);
    description->recipe.types.push_back(type);
    type = make_ref<Datatype>(description);
  };
  for (int depth = 0; depth < Datatype::max_depth; ++depth) deepen();
  EXPECT_THROW(deepen(), MpiError);

  Memory memory(type->extent());
  memory.back() = std::byte{7};
  Memory packed(type->size());
  pack_external({memory.data(), 1, type.get()}, packed.data());
  EXPECT_EQ(packed.front(), std::byte{7});
}

template <class T>
void expect_external(P type, T value, const std::vector<std::uint8_t>& expected) {
  std::vector<std::uint8_t> external(map_of(predefined(type)).shape.external_size);
  pack_external({reinterpret_cast<std::byte*>(&value), 1, &predefined(type)},
                reinterpret_cast<std::byte*>(external.data()));
  EXPECT_EQ(external, expected);
  T back{};
  unpack_external({reinterpret_cast<std::byte*>(&back), 1, &predefined(type)},
                  reinterpret_cast<std::byte*>(external.data()));
  EXPECT_EQ(back, value);
}

TEST(External32, HasItsOwnWidths) {
  expect_external(P::long_, -2L, {0xff, 0xff, 0xff, 0xfe});
  expect_external(P::unsigned_long, 0x80000001UL, {0x80, 0, 0, 1});
  expect_external(P::wchar, L'\x20ac', {0x20, 0xac});
  expect_external(P::long_double, -1.5L, {0xbf, 0xff, 0x80, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0});
  expect_external(P::c_float_complex, std::array{1.F, -2.F}, {0x3f, 0x80, 0, 0, 0xc0, 0, 0, 0});
  expect_external(P::short_int, std::pair<short, int>{1, 2}, {0, 1, 0, 0, 0, 2});
}

}  // namespace
}  // namespace weft::datatype
