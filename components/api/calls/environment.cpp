#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstdlib>
#include <ctime>
#include <map>
#include <unordered_map>
#include <utility>

#include <weft/api/calls/environment.hpp>
#include <weft/communicator/world.hpp>
#include <weft/framework/host_name.hpp>
#include <weft/framework/log.hpp>
#include <weft/host/shared_heap.hpp>

namespace weft::api {
namespace {

double seconds(int (*read_clock)(clockid_t, timespec*) noexcept) noexcept {
  timespec time{};
  read_clock(CLOCK_MONOTONIC, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

std::size_t alignment_for(const Info* hints) {
  constexpr std::size_t cache_line = 64;
  const auto text = hints != nullptr ? hints->get("mpi_minimum_memory_alignment") : std::nullopt;
  if (!text) return cache_line;
  std::size_t alignment = 0;
  const char* end = text->data() + text->size();
  if (std::from_chars(text->data(), end, alignment).ptr != end || !std::has_single_bit(alignment)) {
    throw MpiError(ErrorClass::info_value, "mpi_minimum_memory_alignment is '{}', not a power of two", *text);
  }
  return std::max(alignment, cache_line);
}

/// What MPI_Alloc_mem has given. The block of each magnitude that was freed last is kept for the next call.
class Allocations {
 public:
  void* allocate(std::size_t size, std::size_t alignment) {
    Block** const spare = spare_for(size);
    if (spare != nullptr && *spare != nullptr && (*spare)->size >= size && (*spare)->alignment >= alignment) {
      (*spare)->in_use = true;
      return std::exchange(*spare, nullptr)->base;
    }
    void* base = alignment <= 4_KiB ? host::allocate_shared(size) : nullptr;
    if (base == nullptr && posix_memalign(&base, alignment, std::max<std::size_t>(size, 1)) != 0) {
      throw MpiError(ErrorClass::no_mem, "{} bytes cannot be had", size);
    }
    blocks_[base] = {base, size, alignment};
    return base;
  }

  void free(void* base) {
    const auto found = blocks_.find(base);
    if (found == blocks_.end() || !std::exchange(found->second.in_use, false)) {
      throw MpiError(ErrorClass::base, "base is {}, which MPI_Alloc_mem did not give, or which has been freed", base);
    }
    Block* block = &found->second;
    if (Block** const spare = spare_for(block->size)) std::swap(block, *spare);
    if (block == nullptr) return;
    void* const unwanted = block->base;
    blocks_.erase(unwanted);
    if (!host::free_shared(unwanted)) std::free(unwanted);
  }

 private:
  struct Block {
    void* base;
    std::size_t size;
    std::size_t alignment;
    bool in_use = true;
  };

  Block** spare_for(std::size_t size) noexcept {
    const std::size_t magnitude = std::bit_width(size);
    return magnitude < spares_.size() ? &spares_[magnitude] : nullptr;
  }

  std::unordered_map<void*, Block> blocks_;
  std::array<Block*, std::bit_width(8_MiB)> spares_{};  // for anything smaller
};

Immortal<Allocations> allocations;

}  // namespace

void abort_job(int code) {
  log::error("MPI_Abort was called with the error code {}", code);
  world::abort(code);
}

std::string processor_name() { return host_name(); }

std::string library_version() { return "Weft " WEFT_VERSION; }

double wall_time() noexcept { return seconds(clock_gettime); }
double wall_tick() noexcept { return seconds(clock_getres); }

void* allocate_memory(std::size_t size, const Info* hints) { return allocations->allocate(size, alignment_for(hints)); }

void free_memory(void* base) {
  if (base != nullptr) allocations->free(base);
}

Ref<Info> abi_info() {
  auto info = make_ref<Info>();
  info->set("mpi_aint_size", std::to_string(sizeof(std::intptr_t)));
  info->set("mpi_count_size", std::to_string(sizeof(std::int64_t)));
  info->set("mpi_offset_size", std::to_string(sizeof(std::int64_t)));
  return info;
}

namespace fortran {
namespace {

struct Booleans {
  std::string true_bytes;
  std::string false_bytes;
};

struct Compiler {
  Ref<Info> info;
  std::map<int, Booleans> booleans_by_size;
};

Compiler& compiler() {
  static Immortal<Compiler> known;
  return *known;
}

}  // namespace

Ref<Info> info() { return compiler().info ? compiler().info->copy() : nullptr; }

void set_info(const Info& info) {
  if (compiler().info) throw MpiError(ErrorClass::abi, "the Fortran compiler has been described already");
  compiler().info = info.copy();
}

bool booleans(int size, void* true_value, void* false_value) {
  const auto found = compiler().booleans_by_size.find(size);
  if (found == compiler().booleans_by_size.end()) return false;
  found->second.true_bytes.copy(&pointee(static_cast<char*>(true_value), "logical_true"), size);
  found->second.false_bytes.copy(&pointee(static_cast<char*>(false_value), "logical_false"), size);
  return true;
}

void set_booleans(int size, const void* true_value, const void* false_value) {
  Booleans values{std::string(&pointee(static_cast<const char*>(true_value), "logical_true"), size),
                  std::string(&pointee(static_cast<const char*>(false_value), "logical_false"), size)};
  if (!compiler().booleans_by_size.try_emplace(size, std::move(values)).second) {
    throw MpiError(ErrorClass::abi, "the values of a LOGICAL of {} bytes have been set already", size);
  }
}

}  // namespace fortran
}  // namespace weft::api
