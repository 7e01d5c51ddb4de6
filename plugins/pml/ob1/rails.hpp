#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include <weft/btl/transport.hpp>
#include <weft/pml/link.hpp>

namespace weft::pml::ob1 {

/// Decides which of a peer's rails takes each fragment.
///
/// Ordered fragments take turns. Bulk data is shared out by weight, which starts from the declared bandwidth and
/// follows the measured one: a rail that is full while another has room was given too much.
class Rails {
 public:
  struct Rail {
    btl::Path* path;
    double weight;
    double busy_until = 0;  ///< In bytes over weight; the rail where this is least is next for bulk data.
    bool used = false;
    bool dropped = false;
  };

  explicit Rails(const std::vector<btl::Path*>& paths) {
    for (btl::Path* path : paths) rails_.push_back({path, std::max<double>(path->traits.megabits, 1)});
    for (Rail& rail : rails_) order_.push_back(&rail);
  }

  const std::vector<Rail>& all() const noexcept { return rails_; }

  /// Offers a fragment to the rails, best first, until `accepts(path)`. The caller then reports it with carried().
  template <class Accepts>
  bool offer(Traffic traffic, Accepts accepts) {
    if (traffic == Traffic::loose) {
      std::ranges::sort(order_, {}, &Rail::busy_until);
    } else {
      std::ranges::sort(order_, {}, [this](const Rail* rail) {
        return (rail - rails_.data() + rails_.size() - turn_) % rails_.size();
      });
    }
    taker_ = std::ranges::find_if(order_, [&](const Rail* rail) { return accepts(*rail->path); });
    return taker_ != order_.end();
  }

  void carried(Traffic traffic, std::size_t bytes) noexcept {
    Rail& rail = **taker_;
    rail.used = true;
    if (traffic == Traffic::ordered) {
      turn_ = (&rail - rails_.data() + 1) % rails_.size();
      return;
    }
    for (auto full = order_.begin(); full != taker_; ++full) {
      (*full)->busy_until = rail.busy_until;  // it is not to catch up in a burst
      if (!(*full)->used || (*full)->weight * widest_ratio < rail.weight) continue;
      (*full)->weight /= step;
      rail.weight *= step;
    }
    rail.busy_until += static_cast<double>(bytes) / rail.weight;
  }

  /// Does without a rail that has failed. Returns false if that cannot be: it has carried something, or is the last.
  bool drop(const btl::Path& path) {
    const auto found = std::ranges::find(order_, &path, &Rail::path);
    if (found == order_.end()) return true;
    if ((*found)->used || order_.size() == 1) return false;
    (*found)->dropped = true;
    order_.erase(found);
    return true;
  }

 private:
  static constexpr double step = 1.02;
  static constexpr double widest_ratio = 1000;

  std::vector<Rail> rails_;
  std::vector<Rail*> order_;  // of those not dropped
  std::vector<Rail*>::iterator taker_;
  std::size_t turn_ = 0;
};

}  // namespace weft::pml::ob1
