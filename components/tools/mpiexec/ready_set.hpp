#pragma once

#include <array>
#include <cstddef>

#include <sys/epoll.h>

#include <weft/framework/descriptor.hpp>
#include <weft/framework/error.hpp>

namespace weft::tool {

/// Many descriptors that are waited on as one.
class ReadySet {
 public:
  /// Readable when a member is.
  int descriptor() const noexcept { return set_.get(); }

  void add(int fd, std::size_t id) {
    epoll_event event{.events = EPOLLIN, .data = {.u64 = id}};
    checked(::epoll_ctl(set_.get(), EPOLL_CTL_ADD, fd, &event), "watch a descriptor");
  }

  void remove(int fd) noexcept { ::epoll_ctl(set_.get(), EPOLL_CTL_DEL, fd, nullptr); }

  /// Calls `visit` with the ids of members that are readable now. Returns whether there were any.
  template <class Visit>
  bool visit_ready(Visit visit) {
    std::array<epoll_event, 64> events;
    const int count = ::epoll_wait(set_.get(), events.data(), events.size(), 0);
    for (int i = 0; i < count; ++i) visit(std::size_t{events[static_cast<std::size_t>(i)].data.u64});
    return count > 0;
  }

 private:
  Descriptor set_{checked(::epoll_create1(EPOLL_CLOEXEC), "make an epoll set")};
};

}  // namespace weft::tool
