#pragma once

#include <cstdint>
#include <span>
#include <variant>
#include <vector>

namespace weft {

/// Ranks laid out in row-major order.
class Grid {
 public:
  struct Dimension {
    int extent;
    bool periodic;
  };

  /// Throws unless the extents are positive and the grid has at most `available` places.
  Grid(std::vector<Dimension> dimensions, int available);

  const std::vector<Dimension>& dimensions() const noexcept { return dimensions_; }
  int size() const noexcept { return size_; }

  /// Gives a coordinate for each dimension.
  void locate(int rank, std::span<int> coordinates) const noexcept;
  /// Throws if a coordinate is beyond the edge of a dimension that is not periodic.
  int rank_at(std::span<const int> coordinates) const;
  /// The rank that is `distance` places on along a dimension; proc_null beyond the edge.
  int shifted(int rank, int dimension, std::int64_t distance) const;
  /// The ranks that differ from `rank` only in the kept dimensions, in order.
  std::vector<int> slice_through(int rank, std::span<const int> kept) const;
  /// For each dimension, the rank before and the rank after.
  std::vector<int> neighbours(int rank) const;

 private:
  std::vector<Dimension> dimensions_;
  std::vector<int> strides_;
  int size_ = 1;
};

/// A graph that every member knows in full.
struct Graph {
  /// Throws unless it is well formed and has at most `available` nodes.
  Graph(std::span<const int> edge_ends, std::span<const int> all_edges, int available);

  int size() const noexcept { return static_cast<int>(index.size()); }
  std::span<const int> neighbours(int rank) const noexcept;

  std::vector<int> index;  ///< Where each node's edges end.
  std::vector<int> edges;
};

/// A graph of which a member knows only its own edges. The weights go with its Topology's neighbours.
struct DistributedGraph {
  bool weighted;
  std::vector<int> source_weights;
  std::vector<int> destination_weights;
};

/// One member's view of a communicator's topology. Never changes, so duplicates share it.
struct Topology {
  std::vector<int> sources;
  std::vector<int> destinations;
  std::variant<Grid, Graph, DistributedGraph> shape;
};

/// MPI_Dims_create: replaces the zeros by extents as near to each other as can be, largest first.
void choose_extents(int places, std::span<int> extents);

}  // namespace weft
