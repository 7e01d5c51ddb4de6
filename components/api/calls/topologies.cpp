#include <algorithm>
#include <limits>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include <weft/api/calls/topologies.hpp>

namespace weft::api {
namespace {

using datatype::Buffer;

const DistributedGraph& distributed_graph_of(const Communicator& comm) {
  return shape_of<DistributedGraph>(comm, "distributed graph");
}

Grid make_grid(const Communicator& comm, std::span<const int> extents, std::span<const int> periods) {
  std::vector<Grid::Dimension> dimensions(extents.size());
  for (std::size_t i = 0; i < extents.size(); ++i) dimensions[i] = {extents[i], periods[i] != 0};
  return {std::move(dimensions), comm.size()};
}

Ref<Group> first_members(const Communicator& comm, int count) {
  if (count == comm.size()) return &comm.group();
  std::vector<int> members = groups::members(comm.group());
  members.resize(count);
  return make_ref<Group>(std::move(members));
}

/// A child of `members`, whose neighbours are alike in both directions.
template <class Shape>
Ref<Communicator> make_symmetric(Communicator& parent, Ref<Group> members, Shape shape) {
  Ref<Communicator> child = construction::create(parent, std::move(members));
  if (child == nullptr) return nullptr;
  const auto own = shape.neighbours(child->rank());
  const std::vector<int> neighbours(own.begin(), own.end());
  child->topology = std::make_shared<Topology>(Topology{neighbours, neighbours, std::move(shape)});
  return child;
}

Ref<Communicator> make_distributed(Communicator& parent, Topology topology) {
  Ref<Communicator> child = construction::congruent(parent);
  child->topology = std::make_shared<Topology>(std::move(topology));
  return child;
}

std::vector<int> checked_ranks(const Communicator& comm, std::span<const int> ranks, const char* name) {
  for (const int rank : ranks) require_member(rank, comm.group(), name);
  return {ranks.begin(), ranks.end()};
}

std::vector<int> checked_weights(Weights weights) {
  if (!weights) return {};
  for (const int weight : *weights) {
    if (weight < 0) throw MpiError(ErrorClass::arg, "a weight is {}, but none may be negative", weight);
  }
  return {weights->begin(), weights->end()};
}

/// An edge as one of its ends sees it.
struct EdgeEnd {
  int other;
  int weight;
  int outgoing;
};

/// Sends each rank its list, and gives what came, in the order of the senders.
std::vector<EdgeEnd> deliver(Communicator& comm, const std::vector<std::vector<EdgeEnd>>& lists) {
  std::vector<std::size_t> sent(lists.size()), received(lists.size());
  std::ranges::transform(lists, sent.begin(), [](const auto& list) { return list.size(); });
  comm.collectives.run({collective::Collective::alltoall, Buffer::of_bytes(sent.data(), sizeof sent[0]),
                        Buffer::of_bytes(received.data(), sizeof received[0])});

  std::vector<EdgeEnd> ends(std::accumulate(received.begin(), received.end(), std::size_t{0}));
  std::vector<Buffer> from(lists.size()), to(lists.size());
  for (std::size_t rank = 0, offset = 0; rank < lists.size(); offset += received[rank++]) {
    from[rank] = Buffer::of_bytes(lists[rank].data(), sent[rank] * sizeof(EdgeEnd));
    to[rank] = Buffer::of_bytes(ends.data() + offset, received[rank] * sizeof(EdgeEnd));
  }
  comm.collectives.run({collective::Collective::alltoallv, collective::Blocks(from), collective::Blocks(to)});
  return ends;
}

}  // namespace

void throw_lacks(const char* description) {
  throw MpiError(ErrorClass::topology, "the communicator has no {} topology", description);
}

void throw_misfit(const char* name, int value, int dimensions) {
  throw MpiError(ErrorClass::arg, "{} is {}, but the grid has {} dimensions", name, value, dimensions);
}

const Graph& graph_of(const Communicator& comm) { return shape_of<Graph>(comm, "graph"); }

bool is_weighted(const Communicator& comm) { return distributed_graph_of(comm).weighted; }

int edge_count(std::span<const int> index) { return index.empty() ? 0 : std::max(index.back(), 0); }

int total_degree(std::span<const int> degrees) {
  int total = 0;
  for (const int degree : degrees) {
    if (degree < 0) throw MpiError(ErrorClass::arg, "a degree is {}, but none may be negative", degree);
    if (degree > std::numeric_limits<int>::max() - total) {
      throw MpiError(ErrorClass::arg, "the degrees add up to more than an int holds");
    }
    total += degree;
  }
  return total;
}

int place_among(const Communicator& comm, int places) { return comm.rank() < places ? comm.rank() : undefined; }

void copy_what_fits(std::span<const int> from, std::span<int> to) {
  std::copy_n(from.begin(), std::min(from.size(), to.size()), to.begin());
}

void topo_test(const Communicator& comm, TopologyKind& kind) {
  kind = comm.topology == nullptr ? TopologyKind::none : static_cast<TopologyKind>(comm.topology->shape.index());
}

Ref<Communicator> cart_create(Communicator& comm, std::span<const int> extents, std::span<const int> periods) {
  const Grid grid = make_grid(comm, extents, periods);
  return make_symmetric(comm, first_members(comm, grid.size()), grid);
}

int cart_map(const Communicator& comm, std::span<const int> extents, std::span<const int> periods) {
  return place_among(comm, make_grid(comm, extents, periods).size());
}

void cart_sub(Communicator& comm, std::span<const int> kept, Ref<Communicator>& newcomm) {
  const Grid& grid = grid_of(comm);
  std::vector<Grid::Dimension> dimensions;
  for (std::size_t i = 0; i < kept.size(); ++i) {
    if (kept[i] != 0) dimensions.push_back(grid.dimensions()[i]);
  }
  newcomm = make_symmetric(comm, groups::include(comm.group(), grid.slice_through(comm.rank(), kept)),
                           Grid(std::move(dimensions), comm.size()));
}

Ref<Communicator> graph_create(Communicator& comm, std::span<const int> index, std::span<const int> edges) {
  const Graph graph(index, edges, comm.size());
  return make_symmetric(comm, first_members(comm, graph.size()), graph);
}

Ref<Communicator> dist_graph_create_adjacent(Communicator& comm, std::span<const int> sources, Weights source_weights,
                                             std::span<const int> destinations, Weights destination_weights) {
  const bool weighted = source_weights || destination_weights;
  if (weighted && ((!source_weights && !sources.empty()) || (!destination_weights && !destinations.empty()))) {
    throw MpiError(ErrorClass::arg, "sourceweights and destweights must both be MPI_UNWEIGHTED, or neither");
  }
  return make_distributed(
      comm, {checked_ranks(comm, sources, "a source"), checked_ranks(comm, destinations, "a destination"),
             DistributedGraph{weighted, checked_weights(source_weights), checked_weights(destination_weights)}});
}

Ref<Communicator> dist_graph_create(Communicator& comm, std::span<const int> sources, std::span<const int> degrees,
                                    std::span<const int> destinations, Weights weights) {
  const std::vector<int> from = checked_ranks(comm, sources, "a source");
  const std::vector<int> to = checked_ranks(comm, destinations, "a destination");
  std::vector<int> weight = checked_weights(weights);
  weight.resize(to.size());

  std::vector<std::vector<EdgeEnd>> lists(comm.size());
  for (std::size_t i = 0, edge = 0; i < from.size(); ++i) {
    for (const std::size_t end = edge + degrees[i]; edge < end; ++edge) {
      lists[from[i]].push_back({to[edge], weight[edge], true});
      lists[to[edge]].push_back({from[i], weight[edge], false});
    }
  }

  Topology topology{{}, {}, DistributedGraph{weights.has_value()}};
  auto& graph = std::get<DistributedGraph>(topology.shape);
  for (const EdgeEnd& end : deliver(comm, lists)) {
    (end.outgoing != 0 ? topology.destinations : topology.sources).push_back(end.other);
    if (weights) (end.outgoing != 0 ? graph.destination_weights : graph.source_weights).push_back(end.weight);
  }
  return make_distributed(comm, std::move(topology));
}

void dist_graph_neighbors_count(const Communicator& comm, int& in_degree, int& out_degree, bool& weighted) {
  weighted = is_weighted(comm);
  in_degree = static_cast<int>(comm.topology->sources.size());
  out_degree = static_cast<int>(comm.topology->destinations.size());
}

void dist_graph_neighbors(const Communicator& comm, std::span<int> sources, WeightsOut source_weights,
                          std::span<int> destinations, WeightsOut destination_weights) {
  const DistributedGraph& graph = distributed_graph_of(comm);
  copy_what_fits(comm.topology->sources, sources);
  copy_what_fits(comm.topology->destinations, destinations);
  if (source_weights) copy_what_fits(graph.source_weights, *source_weights);
  if (destination_weights) copy_what_fits(graph.destination_weights, *destination_weights);
}

}  // namespace weft::api
