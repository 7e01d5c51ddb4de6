// The parts of the datatype calls that read or write arrays of an ABI's values.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include <weft/api/abi/arguments.hpp>
#include <weft/api/calls/datatypes.hpp>

namespace weft::api {

/// The types of a struct's members.
class Members {
 public:
  Members(std::span<const MPI_Datatype> handles, const char* name) {
    Datatype** type = datatype::extend(types_, handles.size());
    for (const MPI_Datatype handle : handles) *type++ = &resolve<Datatype>(handle, name);
  }

  std::span<Datatype* const> all() const noexcept { return {types_.data(), types_.size()}; }

 private:
  datatype::Few<Datatype*, 16> types_;
};

template <class Choices>
std::vector<datatype::Dealing> to_dealings(const Grid& grid, const Choices& distributions) {
  std::vector<datatype::Dealing> dealings;
  for (std::size_t i = 0; i < grid.sizes.size(); ++i) {
    const auto block = grid.blocks[i] == MPI_DISTRIBUTE_DFLT_DARG ? std::nullopt : std::optional(grid.blocks[i]);
    dealings.push_back(
        {grid.sizes[i], from_abi(distributions, grid.distributions[i], "distribs"), block, grid.processes[i]});
  }
  return dealings;
}

/// An array for results, and the length that the caller claims for it.
template <class T>
struct Room {
  T* first = nullptr;
  std::int64_t size = 0;
};

inline void read_contents(const datatype::Recipe& recipe, Room<int> integers, Room<MPI_Aint> addresses,
                          Room<MPI_Count> large_counts, Room<MPI_Datatype> types) {
  if (recipe.combiner == datatype::Combiner::named)
    throw MpiError(ErrorClass::type, "a named datatype has no contents");
  const auto fill = [](auto room, const auto& values, const char* name) {
    require_room(room.first, room.size, values.size(), name);
    std::copy(values.begin(), values.end(), room.first);
  };
  fill(integers, recipe.integers, "integers");
  fill(addresses, recipe.addresses, "addresses");
  fill(large_counts, recipe.large_counts, "large_counts");
  require_room(types.first, types.size, recipe.types.size(), "datatypes");
  // A derived type comes back as a new object, so that freeing it leaves the original's attributes alone.
  for (const Ref<const Datatype>& type : recipe.types) {
    *types.first++ = is_permanent(*type) ? hand_out(type) : hand_out(type->copy());
  }
}

}  // namespace weft::api
