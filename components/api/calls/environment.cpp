#include <ctime>
#include <map>
#include <utility>

#include <weft/api/calls/environment.hpp>
#include <weft/communicator/world.hpp>
#include <weft/framework/host_name.hpp>
#include <weft/framework/log.hpp>

namespace weft::api {
namespace {

double seconds(int (*read_clock)(clockid_t, timespec*) noexcept) noexcept {
  timespec time{};
  read_clock(CLOCK_MONOTONIC, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

}  // namespace

void abort_job(int code) {
  log::error("MPI_Abort was called with the error code {}", code);
  world::abort(code);
}

std::string processor_name() { return host_name(); }

std::string library_version() { return "Weft " WEFT_VERSION; }

double wall_time() noexcept { return seconds(clock_gettime); }
double wall_tick() noexcept { return seconds(clock_getres); }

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
