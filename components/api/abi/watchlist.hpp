#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <weft/api/abi/requests.hpp>

namespace weft::api {

/// Remembers which requests were pending in the long arrays that were searched lately, so that the next search compares
/// memory instead of visiting thousands of requests. Guarded by the engine lock.
class Watchlists {
 public:
  /// A copy of one array, with MPI_REQUEST_NULL for all but pending requests. Where the array still equals it, nothing
  /// is complete.
  class List {
   public:
    /// The first index in [begin, end) at which the array differs from this, or `end`.
    std::size_t next_change(RequestHandles handles, std::size_t begin, std::size_t end) const noexcept {
      constexpr std::size_t stretch = 64;
      while (begin < end && handles[begin] == pending_[begin]) {
        const auto next = handles.subspan(begin, std::min(stretch, end - begin));
        if (!std::equal(next.begin(), next.end(), &pending_[begin])) {
          return std::mismatch(next.begin(), next.end(), &pending_[begin]).second - pending_.data();
        }
        begin += next.size();
      }
      return begin;
    }

    bool any_pending() const noexcept { return pending_count_ > 0; }

    void set(std::size_t index, MPI_Request handle) noexcept {
      pending_count_ += (handle != MPI_REQUEST_NULL) - (pending_[index] != MPI_REQUEST_NULL);
      pending_[index] = handle;
    }

    /// Where to search first: at the latest completion, or after the last find.
    std::size_t likeliest = 0;

   private:
    friend Watchlists;

    const MPI_Request* array_ = nullptr;  // only a hint, since the contents are compared
    std::vector<MPI_Request> pending_;
    std::ptrdiff_t pending_count_ = 0;
  };

  /// The list is as long as the array until the lock is let go.
  List& list_for(RequestHandles handles) {
    auto* list = std::ranges::find(lists_, handles.data(), &List::array_);
    if (list == lists_.end()) list = &lists_[evictions_++ % lists_.size()];
    list->array_ = handles.data();
    for (std::size_t i = handles.size(); i < list->pending_.size(); ++i) list->set(i, MPI_REQUEST_NULL);
    list->pending_.resize(handles.size(), MPI_REQUEST_NULL);
    return *list;
  }

  /// Lists a pending request until it completes, here and nowhere else.
  void watch(Request& request, List& list, std::size_t index) {
    if (request.id() >= places_.size()) places_.resize(request.id() + 1);
    strike(request);
    places_[request.id()] = {&list, index};
    list.set(index, request_handle(&request));
    request.on_completion([](Request& done, void* self) { static_cast<Watchlists*>(self)->completed(done); }, this);
  }

  /// How many requests have completed that were ever watched.
  std::uint64_t completions() const noexcept { return completions_; }

 private:
  struct Place {
    List* list = nullptr;
    std::size_t index = 0;
  };

  void strike(const Request& request) noexcept {
    const auto [list, index] = places_[request.id()];
    if (list != nullptr && index < list->pending_.size() && list->pending_[index] == request_handle(&request)) {
      list->set(index, MPI_REQUEST_NULL);
    }
  }

  void completed(const Request& request) noexcept {
    strike(request);
    places_[request.id()].list->likeliest = places_[request.id()].index;
    ++completions_;
  }

  std::array<List, 8> lists_;
  std::size_t evictions_ = 0;
  std::vector<Place> places_;  // by request id
  std::uint64_t completions_ = 0;
};

}  // namespace weft::api
