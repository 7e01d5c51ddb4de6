#include <optional>

#include <sched.h>

#include <weft/framework/error.hpp>
#include <weft/progress/lock.hpp>
#include <weft/progress/yielding.hpp>
#include <weft/runtime/resources.hpp>

namespace weft::progress {
namespace {

/// A move takes about as long as a few dozen yields.
constexpr unsigned yields_before_moving = 32;

constinit std::optional<int> seat;
constinit unsigned yields_elsewhere = 0;

void keep_to_seat() noexcept {
  if (!seat || sched_getcpu() == *seat || ++yields_elsewhere % yields_before_moving != 0) return;
  try {
    const runtime::CpuSet cpus = runtime::affinity();
    if (!cpus[*seat]) return;  // the program has bound this thread
    runtime::set_affinity(runtime::CpuSet().set(*seat));
    runtime::set_affinity(cpus);
  } catch (const Error&) {
    seat.reset();
  }
}

}  // namespace

void assign_seat(std::size_t index, std::size_t ranks) {
  const runtime::CpuSet cpus = runtime::affinity();
  if (cpus.count() < 2 || ranks <= cpus.count()) return;
  std::size_t to_pass = index % cpus.count();
  for (int cpu = 0; !seat; ++cpu) {
    if (cpus[cpu] && to_pass-- == 0) seat = cpu;
  }
}

void give_way() noexcept {
  keep_to_seat();
  const Unlocked unlocked;
  sched_yield();
}

}  // namespace weft::progress
