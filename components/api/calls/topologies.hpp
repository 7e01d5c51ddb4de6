#pragma once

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

// Each throws unless the communicator has a topology of the right kind.
const Grid& grid_of(const Communicator& comm);
const Graph& graph_of(const Communicator& comm);
bool is_weighted(const Communicator& comm);
int dimensions_of(const Communicator& comm);
/// Also throws if the grid has more than `room`.
int dimensions_within(const Communicator& comm, int room);

int edge_count(std::span<const int> index);
int total_degree(std::span<const int> degrees);
/// This process's rank in a topology of so many places, or `undefined`.
int place_among(const Communicator& comm, int places);
void copy_what_fits(std::span<const int> from, std::span<int> to);

void topo_test(const Communicator& comm, TopologyKind& kind);

Ref<Communicator> cart_create(Communicator& comm, std::span<const int> extents, std::span<const int> periods);
int cart_map(const Communicator& comm, std::span<const int> extents, std::span<const int> periods);
void cart_sub(Communicator& comm, std::span<const int> kept, Ref<Communicator>& newcomm);
void cart_get(const Communicator& comm, std::span<int> extents, std::span<int> periods, std::span<int> coordinates);
void cart_shift(const Communicator& comm, int direction, int distance, int& source, int& destination);

Ref<Communicator> graph_create(Communicator& comm, std::span<const int> index, std::span<const int> edges);

Ref<Communicator> dist_graph_create_adjacent(Communicator& comm, std::span<const int> sources, Weights source_weights,
                                             std::span<const int> destinations, Weights destination_weights);
Ref<Communicator> dist_graph_create(Communicator& comm, std::span<const int> sources, std::span<const int> degrees,
                                    std::span<const int> destinations, Weights weights);
void dist_graph_neighbors_count(const Communicator& comm, int& in_degree, int& out_degree, bool& weighted);
void dist_graph_neighbors(const Communicator& comm, std::span<int> sources, WeightsOut source_weights,
                          std::span<int> destinations, WeightsOut destination_weights);

}  // namespace weft::api
