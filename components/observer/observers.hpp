#pragma once

#include <memory>
#include <vector>

#include <weft/observer/observer.hpp>

namespace weft {
class Catalog;
}

namespace weft::observer {

/// An observer that has finished, with this rank's part of its report.
struct Report {
  std::unique_ptr<Observer> observer;
  std::string part;
};

/// The observers that the user named.
class Observers {
 public:
  /// Throws if one of them cannot run.
  Observers(const Catalog& catalog, Place place);

  bool empty() const noexcept { return listening_.empty(); }

  void tell(Event event, const Transfer& transfer) const noexcept {
    for (const auto& observer : listening_) observer->on(event, transfer);
  }

  /// Ends the events. The reports are in the same order on every rank.
  std::vector<Report> finish();

 private:
  std::vector<std::unique_ptr<Observer>> listening_;
};

}  // namespace weft::observer
