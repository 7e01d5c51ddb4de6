// Random datatypes, each beside its type map written out entry by entry, as the standard defines it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <random>
#include <utility>
#include <vector>

#include <weft/datatype/constructors.hpp>
#include <weft/datatype/description.hpp>

namespace weft::datatype {

inline Ref<Datatype> make(TypeMap map) {
  return make_ref<Datatype>(make_ref<Description>(std::move(map), Combiner::dup));
}

struct Model {
  struct Entry {
    std::ptrdiff_t offset;
    std::ptrdiff_t size;
  };

  Ref<Datatype> type;
  std::vector<Entry> entries;
  std::vector<std::ptrdiff_t> lower_markers;
  std::vector<std::ptrdiff_t> upper_markers;

  /// The bounds of the data, and its strictest alignment.
  std::ptrdiff_t begin() const {
    return fold([](auto so_far, Entry e) { return std::min(so_far, e.offset); });
  }
  std::ptrdiff_t end() const {
    return fold([](auto so_far, Entry e) { return std::max(so_far, e.offset + e.size); });
  }
  std::ptrdiff_t alignment() const {
    std::ptrdiff_t strictest = 1;
    for (const Entry& entry : entries) strictest = std::max(strictest, entry.size);
    return strictest;
  }

  std::ptrdiff_t lower_bound() const {
    return lower_markers.empty() ? begin() : *std::min_element(lower_markers.begin(), lower_markers.end());
  }
  std::ptrdiff_t extent() const {
    if (!upper_markers.empty()) return *std::max_element(upper_markers.begin(), upper_markers.end()) - lower_bound();
    return (end() - begin() + alignment() - 1) / alignment() * alignment();
  }

  void append(const Model& old, std::ptrdiff_t displacement, std::ptrdiff_t count) {
    for (std::ptrdiff_t i = 0; i < count; ++i, displacement += old.type->extent()) {
      for (const Entry& entry : old.entries) entries.push_back({displacement + entry.offset, entry.size});
      for (const auto marker : old.lower_markers) lower_markers.push_back(displacement + marker);
      for (const auto marker : old.upper_markers) upper_markers.push_back(displacement + marker);
    }
  }

  void set_bounds(std::ptrdiff_t lower, std::ptrdiff_t span) {
    lower_markers = {lower};
    upper_markers = {lower + span};
  }

 private:
  template <class Step>
  std::ptrdiff_t fold(Step step) const {
    std::ptrdiff_t result = entries.empty() ? 0 : entries[0].offset;
    for (const Entry& entry : entries) result = step(result, entry);
    return result;
  }
};

class Generator {
 public:
  explicit Generator(unsigned seed) : random_(seed) {}

  std::ptrdiff_t between(std::ptrdiff_t low, std::ptrdiff_t high) {
    return std::uniform_int_distribution<std::ptrdiff_t>(low, high)(random_);
  }

  Model any(int depth) {
    if (depth == 0) return basic();
    const Model old = any(static_cast<int>(between(depth / 2, depth - 1)));
    // Long lists reach the kernels and searches that short ones do not.
    const bool small = old.entries.size() + old.lower_markers.size() < 12;
    const std::ptrdiff_t count = between(between(0, 9) == 0 ? 0 : 1, small && between(0, 1) == 0 ? 70 : 3);
    switch (between(0, 5)) {
      case 0:
        return strided(old, count);
      case 1:
        return listed(old, count);
      case 2:
        return record(depth);
      case 3:
        return padded(old);
      case 4:
        return part_of_array(old);
      default:
        return share_of_array(old);
    }
  }

 private:
  Model basic() {
    constexpr Predefined types[] = {Predefined::char_, Predefined::short_, Predefined::int_, Predefined::double_,
                                    Predefined::integer16};
    Datatype& type = predefined(types[between(0, 4)]);
    return {&type, {{0, type.extent()}}};
  }

  Model strided(const Model& old, std::ptrdiff_t count) {
    const std::ptrdiff_t length = between(1, old.entries.size() == 1 && between(0, 1) == 0 ? 12 : 2);
    const std::ptrdiff_t units[] = {1, old.type->extent(), old.type->extent(), old.entries.size() == 1 ? 512 : 8};
    const std::ptrdiff_t unit = units[between(0, 3)];
    const std::ptrdiff_t stride = (length + between(0, 3)) * (between(0, 3) == 0 ? -1 : 1);
    Model model{make(vector(count, length, stride, unit, *old.type))};
    for (std::ptrdiff_t i = 0; i < count; ++i) model.append(old, i * stride * unit, length);
    return model;
  }

  Model listed(const Model& old, std::ptrdiff_t count) {
    const std::ptrdiff_t longest = between(1, old.entries.size() == 1 ? 10 : 2);
    const std::ptrdiff_t shortest = std::min(between(0, 2) * between(0, longest), longest);
    const std::ptrdiff_t narrowest_gap = between(0, 1);
    const std::ptrdiff_t widest_gap = between(0, 1) == 0 ? between(narrowest_gap, 1) : 20;
    std::vector<int> lengths;
    std::vector<std::ptrdiff_t> displacements;
    for (std::ptrdiff_t at = between(-9, 9); count > 0; --count) {
      lengths.push_back(static_cast<int>(between(shortest, longest)));
      displacements.push_back(at);
      at += lengths.back() + between(narrowest_gap, widest_gap);
    }
    if (between(0, 3) == 0) std::shuffle(displacements.begin(), displacements.end(), random_);
    Model model{make(indexed({lengths, displacements, old.type->extent()}, *old.type))};
    for (std::size_t i = 0; i < lengths.size(); ++i)
      model.append(old, displacements[i] * old.type->extent(), lengths[i]);
    return model;
  }

  Model record(int depth) {
    Model model;
    std::vector<Ref<Datatype>> owners;
    std::vector<Datatype*> types;
    std::vector<std::ptrdiff_t> lengths;
    std::vector<std::ptrdiff_t> displacements;
    for (std::ptrdiff_t members = between(1, 4), at = between(-20, 20); members > 0; --members) {
      const Model member = any(static_cast<int>(between(0, depth - 1)));
      types.push_back(owners.emplace_back(member.type).get());
      model.append(member, displacements.emplace_back(at), lengths.emplace_back(between(0, 2)));
      at += lengths.back() * member.type->extent() + between(0, 1) * between(0, 12);
    }
    model.type = make(structure(lengths, displacements, types));
    return model;
  }

  Model padded(Model model) {
    const std::ptrdiff_t lower = between(-8, 8);
    const std::ptrdiff_t span = (model.end() - model.begin() + between(-2, 20)) * (between(0, 5) == 0 ? -1 : 1);
    model.type = make(resized(*model.type, lower, span));
    model.set_bounds(lower, span);
    return model;
  }

  /// The cells of a two-dimensional array for which `has(dimension, index)` holds in both dimensions.
  template <class Has>
  static Model cells(TypeMap map, const Model& old, Numbers sizes, Order order, Has has) {
    const std::size_t fast = order == Order::c ? 1 : 0;
    Model model{make(std::move(map))};
    for (std::ptrdiff_t cell = 0; cell < sizes[0] * sizes[1]; ++cell) {
      if (has(fast, cell % sizes[fast]) && has(1 - fast, cell / sizes[fast]))
        model.append(old, cell * old.type->extent(), 1);
    }
    model.set_bounds(0, sizes[0] * sizes[1] * old.type->extent());
    return model;
  }

  Order any_order() { return between(0, 1) == 0 ? Order::c : Order::fortran; }
  std::ptrdiff_t any_side(const Model& old) { return between(1, old.entries.size() < 12 ? 14 : 2); }

  Model part_of_array(const Model& old) {
    const std::ptrdiff_t sizes[] = {any_side(old), any_side(old)};
    const std::ptrdiff_t subsizes[] = {between(1, sizes[0]), between(1, sizes[1])};
    const std::ptrdiff_t starts[] = {between(0, sizes[0] - subsizes[0]), between(0, sizes[1] - subsizes[1])};
    const Order order = any_order();
    return cells(subarray(sizes, subsizes, starts, order, *old.type), old, sizes, order,
                 [&](std::size_t d, std::ptrdiff_t i) { return i >= starts[d] && i < starts[d] + subsizes[d]; });
  }

  Model share_of_array(const Model& old) {
    const std::ptrdiff_t sizes[] = {any_side(old), any_side(old)};
    Dealing dealings[2];
    std::ptrdiff_t blocks[2];
    for (std::size_t d = 0; d < 2; ++d) {
      const auto way = static_cast<Distribution>(between(0, 2));
      const int processes = way == Distribution::none ? 1 : static_cast<int>(between(1, 3));
      const std::ptrdiff_t extra = between(0, 2);
      blocks[d] = extra + (way == Distribution::cyclic ? 1 : (sizes[d] + processes - 1) / processes);
      dealings[d] = {sizes[d], way, extra == 0 ? std::nullopt : std::optional<int>(blocks[d]), processes};
    }
    const int processes = dealings[0].processes * dealings[1].processes;
    const int rank = static_cast<int>(between(0, processes - 1));
    const int coordinates[] = {rank / dealings[1].processes, rank % dealings[1].processes};
    const Order order = any_order();
    return cells(
        darray(processes, rank, dealings, order, *old.type), old, sizes, order,
        [&](std::size_t d, std::ptrdiff_t i) { return i / blocks[d] % dealings[d].processes == coordinates[d]; });
  }

  std::mt19937 random_;
};

}  // namespace weft::datatype
