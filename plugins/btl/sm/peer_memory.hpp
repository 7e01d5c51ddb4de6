#pragma once

#include <cerrno>
#include <memory>

#include <sys/uio.h>

#include <weft/btl/transport.hpp>
#include <weft/core/copy.hpp>
#include <weft/host/shared_heap.hpp>

#include "mapping_advice.hpp"

namespace weft::btl::sm {

/// Reaches into one peer's buffers: by a mapping if they came from MPI_Alloc_mem, and otherwise through the kernel.
class PeerMemory {
 public:
  PeerMemory(std::int32_t process, bool kernel_copy, MappingAdvice advice) noexcept
      : process_(process), kernel_copy_(kernel_copy), advice_(advice) {}

  std::unique_ptr<Exposure> expose(WritableBytes memory) {
    const std::optional<host::HeapPlace> place = host::locate_shared(memory);
    auto exposure = std::make_unique<Exposure>();
    store(exposure->key.bytes.data(), Exposed{memory.data(), memory.size(), place.value_or(host::HeapPlace{})});
    exposure->mapped = place.has_value() && advice_.favours_mapping(memory.size());
    return exposure;
  }

  bool read(WritableBytes into, const Key& key, std::size_t offset) {
    const auto exposed = load<Exposed>(key.bytes.data());
    if (!exposed.covers(offset, into.size())) return false;
    const std::byte* mapped = host::map_shared(exposed.place, exposed.size);
    if (mapped == nullptr) return read_through_kernel(into, exposed.memory + offset);
    if (offset == 0) advice_.before_reading({mapped, into.size()});
    copy_bytes(into.data(), mapped + offset, into.size());
    return true;
  }

  bool write(Bytes from, const Key& key, std::size_t offset) {
    const auto exposed = load<Exposed>(key.bytes.data());
    std::byte* mapped = exposed.covers(offset, from.size()) ? host::map_shared(exposed.place, exposed.size) : nullptr;
    if (mapped != nullptr) copy_bytes(mapped + offset, from.data(), from.size());
    return mapped != nullptr;
  }

 private:
  struct Exposed {
    std::byte* memory;  // in the peer; only the kernel follows it
    std::size_t size;
    host::HeapPlace place;  // zeros for ordinary memory

    bool covers(std::size_t offset, std::size_t length) const noexcept {
      return offset <= size && length <= size - offset;
    }
  };

  bool read_through_kernel(WritableBytes into, std::byte* from) {
    while (kernel_copy_ && !into.empty()) {
      const iovec here{into.data(), into.size()};
      const iovec there{from, into.size()};
      const ssize_t copied = process_vm_readv(process_, &here, 1, &there, 1, 0);
      if (copied <= 0) {
        kernel_copy_ = errno == EFAULT;  // anything else is the host's policy, and will not change
        break;
      }
      into = into.subspan(copied);
      from += copied;
    }
    return into.empty();
  }

  std::int32_t process_;
  bool kernel_copy_;
  MappingAdvice advice_;
};

}  // namespace weft::btl::sm
