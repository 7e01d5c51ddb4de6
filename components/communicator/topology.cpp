#include <algorithm>
#include <limits>
#include <utility>

#include <boost/container/static_vector.hpp>

#include <weft/communicator/topology.hpp>
#include <weft/core/mpi_error.hpp>

namespace weft {
namespace {

/// Finds the factors of a number with the least difference between the largest and the smallest, by branch and bound.
/// Of two such sets, the better has the greater factors, compared from the smallest up.
class EvenFactors {
 public:
  /// An int has at most 30 prime factors.
  using Factors = boost::container::static_vector<int, 30>;

  EvenFactors(int product, std::size_t most) {
    divisors_.push_back(1);
    int rest = product;
    for (int divisor = 2; rest > 1; ++divisor) {
      const int prime = std::int64_t{divisor} * divisor > rest ? rest : divisor;
      if (rest % prime != 0) continue;
      primes_.push_back(prime);
      for (const std::size_t without = divisors_.size(); rest % prime == 0; rest /= prime) {
        for (std::size_t i = 0; i < without; ++i) divisors_.push_back(divisors_[divisors_.size() - without] * prime);
        if (trial_.size() < most) trial_.push_back(1);
      }
    }
    std::sort(divisors_.begin(), divisors_.end());
    if (!trial_.empty()) search(0, product, product);
  }

  /// Largest first, and no more than the number has prime factors.
  const Factors& best() const noexcept { return best_; }

 private:
  /// Stops growing once it is beyond every int.
  static std::int64_t power(std::int64_t base, std::size_t exponent) {
    std::int64_t result = 1;
    for (; exponent > 0 && result <= std::numeric_limits<int>::max(); --exponent) result *= base;
    return result;
  }

  int largest_prime_in(int number) const {
    const auto found = std::find_if(primes_.rbegin(), primes_.rend(), [&](int prime) { return number % prime == 0; });
    return found == primes_.rend() ? 1 : *found;
  }

  /// The least that a factor must be for the trial to rival the best.
  int least_useful() const { return best_.empty() ? 1 : best_.back() + trial_.front() - best_.front(); }

  bool trial_is_better() const {
    if (trial_.back() != least_useful()) return trial_.back() > least_useful();
    return std::lexicographical_compare(best_.rbegin(), best_.rend(), trial_.rbegin(), trial_.rend());
  }

  void search(std::size_t position, int rest, int limit) {
    const std::size_t left = trial_.size() - position;
    if (left == 1) {
      trial_.back() = rest;
      if (trial_is_better()) best_ = trial_;
      return;
    }
    const int prime = largest_prime_in(rest);
    for (const int factor : divisors_) {
      if (factor > limit) break;
      if (factor < prime || power(factor, left) < rest || rest % factor != 0) continue;
      trial_[position] = factor;
      if (power(least_useful(), left - 1) > rest / factor) break;
      search(position + 1, rest / factor, factor);
    }
  }

  boost::container::static_vector<int, 1600> divisors_;  // no int has more
  Factors primes_;
  Factors trial_;
  Factors best_;
};

}  // namespace

Grid::Grid(std::vector<Dimension> dimensions, int available)
    : dimensions_(std::move(dimensions)), strides_(dimensions_.size()) {
  for (std::size_t i = dimensions_.size(); i-- > 0;) {
    const int extent = dimensions_[i].extent;
    if (extent <= 0) throw MpiError(ErrorClass::dims, "dims[{}] is {}, but must be positive", i, extent);
    if (extent > available / size_) {
      throw MpiError(ErrorClass::arg, "the grid has more places than the communicator's {} ranks", available);
    }
    strides_[i] = size_;
    size_ *= extent;
  }
}

void Grid::throw_beyond_edge(std::size_t dimension, int coordinate) const {
  throw MpiError(ErrorClass::arg, "coords[{}] is {}, but that dimension has {} places and is not periodic", dimension,
                 coordinate, dimensions_[dimension].extent);
}

std::vector<int> Grid::slice_through(int rank, std::span<const int> kept) const {
  std::vector<int> own(dimensions_.size());
  locate(rank, own);
  std::vector<int> ranks{rank};
  for (std::size_t i = 0; i < dimensions_.size(); ++i) {
    if (kept[i] == 0 || dimensions_[i].extent == 1) continue;
    for (const int start : std::exchange(ranks, {})) {
      for (int place = 0; place < dimensions_[i].extent; ++place)
        ranks.push_back(start + (place - own[i]) * strides_[i]);
    }
  }
  return ranks;
}

std::vector<int> Grid::neighbours(int rank) const {
  std::vector<int> ranks;
  for (int dimension = 0; dimension < std::ssize(dimensions_); ++dimension) {
    for (const int neighbour : around(rank, dimension, 1)) ranks.push_back(neighbour);
  }
  return ranks;
}

Graph::Graph(std::span<const int> edge_ends, std::span<const int> all_edges, int available)
    : index(edge_ends.begin(), edge_ends.end()), edges(all_edges.begin(), all_edges.end()) {
  if (size() > available) {
    throw MpiError(ErrorClass::arg, "the graph has {} nodes, but the communicator only {} ranks", size(), available);
  }
  if (!std::ranges::is_sorted(index) || (!index.empty() && index.front() < 0)) {
    throw MpiError(ErrorClass::arg, "index must hold running totals of the nodes' degrees");
  }
  for (const int node : edges) {
    if (node < 0 || node >= size()) {
      throw MpiError(ErrorClass::arg, "an edge leads to node {} in a graph of {}", node, size());
    }
  }
}

std::span<const int> Graph::neighbours(int rank) const noexcept {
  const int begin = rank == 0 ? 0 : index[rank - 1];
  return std::span(edges).subspan(begin, index[rank] - begin);
}

void choose_extents(int places, std::span<int> extents) {
  if (places <= 0) throw MpiError(ErrorClass::arg, "nnodes is {}, but must be positive", places);
  int rest = places;
  for (const int extent : extents) {
    if (extent < 0) throw MpiError(ErrorClass::dims, "dims holds {}, but none may be negative", extent);
    if (extent == 0) continue;
    if (rest % extent != 0) throw MpiError(ErrorClass::dims, "the given dims do not divide {} nodes", places);
    rest /= extent;
  }
  const auto open = static_cast<std::size_t>(std::ranges::count(extents, 0));
  if (open == 0) {
    if (rest != 1) throw MpiError(ErrorClass::dims, "the given dims make {} nodes, not {}", places / rest, places);
    return;
  }
  const EvenFactors factors(rest, open);
  auto next = factors.best().begin();
  for (int& extent : extents) {
    if (extent == 0) extent = next == factors.best().end() ? 1 : *next++;
  }
}

}  // namespace weft
