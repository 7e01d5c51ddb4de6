#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include <weft/api/calls/communicators.hpp>
#include <weft/communicator/topology.hpp>

namespace weft::api {

/// In the order of Topology::shape.
enum class TopologyKind : std::uint8_t { grid, graph, distributed_graph, none };

using Weights = std::optional<std::span<const int>>;
using WeightsOut = std::optional<std::span<int>>;

[[noreturn, gnu::cold]] void throw_lacks(const char* description);
[[noreturn, gnu::cold]] void throw_misfit(const char* name, int value, int dimensions);

// Each throws unless the communicator has a topology of the right kind.

template <class Shape>
inline const Shape& shape_of(const Communicator& comm, const char* description) {
  const Shape* shape = comm.topology != nullptr ? std::get_if<Shape>(&comm.topology->shape) : nullptr;
  if (shape == nullptr) throw_lacks(description);
  return *shape;
}

inline const Grid& grid_of(const Communicator& comm) { return shape_of<Grid>(comm, "Cartesian"); }
const Graph& graph_of(const Communicator& comm);
bool is_weighted(const Communicator& comm);
inline int dimensions_of(const Communicator& comm) { return static_cast<int>(grid_of(comm).dimensions().size()); }

/// Also throws if the grid has more than `room`.
inline int dimensions_within(const Communicator& comm, int room) {
  const int count = dimensions_of(comm);
  if (count > room) throw_misfit("maxdims", room, count);
  return count;
}

int edge_count(std::span<const int> index);
int total_degree(std::span<const int> degrees);
/// This process's rank in a topology of so many places, or `undefined`.
int place_among(const Communicator& comm, int places);
void copy_what_fits(std::span<const int> from, std::span<int> to);

void topo_test(const Communicator& comm, TopologyKind& kind);

Ref<Communicator> cart_create(Communicator& comm, std::span<const int> extents, std::span<const int> periods);
int cart_map(const Communicator& comm, std::span<const int> extents, std::span<const int> periods);
void cart_sub(Communicator& comm, std::span<const int> kept, Ref<Communicator>& newcomm);

inline void cart_get(const Communicator& comm, std::span<int> extents, std::span<int> periods,
                     std::span<int> coordinates) {
  const Grid& grid = grid_of(comm);
  for (std::size_t i = 0; i < extents.size(); ++i) {
    extents[i] = grid.dimensions()[i].extent;
    periods[i] = grid.dimensions()[i].periodic ? 1 : 0;
  }
  grid.locate(comm.rank(), coordinates);
}

inline void cart_shift(const Communicator& comm, int direction, int distance, int& source, int& destination) {
  if (direction < 0 || direction >= dimensions_of(comm)) throw_misfit("direction", direction, dimensions_of(comm));
  const auto [before, after] = grid_of(comm).around(comm.rank(), direction, distance);
  source = before;
  destination = after;
}

Ref<Communicator> graph_create(Communicator& comm, std::span<const int> index, std::span<const int> edges);

Ref<Communicator> dist_graph_create_adjacent(Communicator& comm, std::span<const int> sources, Weights source_weights,
                                             std::span<const int> destinations, Weights destination_weights);
Ref<Communicator> dist_graph_create(Communicator& comm, std::span<const int> sources, std::span<const int> degrees,
                                    std::span<const int> destinations, Weights weights);
void dist_graph_neighbors_count(const Communicator& comm, int& in_degree, int& out_degree, bool& weighted);
void dist_graph_neighbors(const Communicator& comm, std::span<int> sources, WeightsOut source_weights,
                          std::span<int> destinations, WeightsOut destination_weights);

}  // namespace weft::api
