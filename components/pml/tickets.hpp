#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include <weft/core/pool.hpp>
#include <weft/core/registry.hpp>
#include <weft/pml/wire.hpp>

namespace weft::pml {

struct Remote;

/// Owns the transfers of one direction, and finds them by what the peer calls them. `T` has `ticket` and `remote`.
template <class T>
class Tickets {
 public:
  Tickets() = default;
  Tickets(const Tickets&) = delete;
  Tickets& operator=(const Tickets&) = delete;
  ~Tickets() {
    for_each([this](T& transfer) { recycle(transfer); });
  }

  template <class... Args>
  T& make(Args&&... args) {
    T& transfer = pool_.make(std::forward<Args>(args)...);
    const ObjectId id = registry_.add(&transfer);
    ids_ = std::max(ids_, id + 1);
    transfer.ticket = ++issued_ * Registry<T>::capacity + id;
    return transfer;
  }

  void recycle(T& transfer) noexcept {
    registry_.remove(transfer.ticket % Registry<T>::capacity);
    pool_.recycle(transfer);
  }

  /// Null unless the ticket names a live transfer with this peer.
  T* find(wire::Ticket ticket, const Remote& remote) const noexcept {
    T* transfer = registry_.find(ticket % Registry<T>::capacity);
    return transfer != nullptr && transfer->ticket == ticket && &transfer->remote == &remote ? transfer : nullptr;
  }

  /// `visit` may recycle the transfer that it is given.
  template <class Visit>
  void for_each(Visit visit) {
    for (ObjectId id = 0; id < ids_; ++id) {
      if (T* transfer = registry_.find(id)) visit(*transfer);
    }
  }

 private:
  Pool<T> pool_;
  Registry<T> registry_;
  ObjectId ids_ = 0;
  std::uint64_t issued_ = 0;
};

}  // namespace weft::pml
