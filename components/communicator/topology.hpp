#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <variant>
#include <vector>

#include <weft/core/ranks.hpp>

namespace weft {

/// Ranks laid out in row-major order.
class Grid {
 public:
  struct Dimension {
    int extent;
    bool periodic;

    /// Brings a coordinate within the extent, or gives proc_null if it lies beyond an edge.
    int wrap(std::int64_t coordinate) const noexcept {
      if (coordinate >= 0 && coordinate < extent) [[likely]] {
        return static_cast<int>(coordinate);
      }
      if (!periodic) return proc_null;
      const auto rest = static_cast<int>(coordinate % extent);
      return rest < 0 ? rest + extent : rest;
    }
  };

  /// Throws unless the extents are positive and the grid has at most `available` places.
  Grid(std::vector<Dimension> dimensions, int available);

  const std::vector<Dimension>& dimensions() const noexcept { return dimensions_; }
  int size() const noexcept { return size_; }

  /// `coordinates` has one for each dimension, here and below.
  void locate(int rank, std::span<int> coordinates) const noexcept {
    for (std::size_t i = 0; i < coordinates.size(); ++i) {
      const int stride = strides_[i];
      coordinates[i] = rank / stride;
      rank %= stride;
    }
  }
  /// Throws if a coordinate is beyond the edge of a dimension that is not periodic.
  int rank_at(std::span<const int> coordinates) const {
    int rank = 0;
    for (std::size_t i = 0; i < coordinates.size(); ++i) {
      const int coordinate = dimensions_[i].wrap(coordinates[i]);
      if (coordinate == proc_null) throw_beyond_edge(i, coordinates[i]);
      rank += coordinate * strides_[i];
    }
    return rank;
  }
  /// The ranks that are `distance` places before and after along a dimension; proc_null beyond the edge.
  std::array<int, 2> around(int rank, int dimension, std::int64_t distance) const noexcept {
    const int stride = strides_[dimension];
    const int from = rank / stride % dimensions_[dimension].extent;
    const auto rank_for = [&](std::int64_t coordinate) {
      const int to = dimensions_[dimension].wrap(coordinate);
      return to == proc_null ? proc_null : rank + (to - from) * stride;
    };
    return {rank_for(from - distance), rank_for(from + distance)};
  }
  /// The ranks that differ from `rank` only in the kept dimensions, in order.
  std::vector<int> slice_through(int rank, std::span<const int> kept) const;
  /// For each dimension, the rank before and the rank after.
  std::vector<int> neighbours(int rank) const;

 private:
  [[noreturn, gnu::cold]] void throw_beyond_edge(std::size_t dimension, int coordinate) const;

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
