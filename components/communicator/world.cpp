#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <memory>
#include <optional>
#include <thread>

#include <weft/collective/collectives.hpp>
#include <weft/communicator/lookout.hpp>
#include <weft/communicator/witness.hpp>
#include <weft/communicator/world.hpp>
#include <weft/framework/catalog.hpp>
#include <weft/framework/log.hpp>
#include <weft/pml/calls.hpp>
#include <weft/pml/layer.hpp>
#include <weft/progress/lock.hpp>
#include <weft/request/buffered_space.hpp>

namespace weft::world {
namespace {

/// How long a rank holds back a message that is likely to be only the echo of another's failure.
constexpr std::chrono::milliseconds time_to_be_ended{500};

/// The parts of a running library, in the order in which they start.
struct Library {
  explicit Library(runtime::Launcher& launcher) : messages(catalog, launcher), mint(launcher.rank(), launcher.size()) {
    if (launcher.invite_questions()) witness.emplace(launcher);
    if (!launcher.ends_job_with_a_rank() && launcher.size() > 1) lookout.emplace();
  }

  Catalog catalog{{.skips_excluded = true}};
  pml::Layer messages;
  collective::Layer collectives{catalog};
  std::optional<Witness> witness;
  std::optional<Lookout> lookout;
  IdMint mint;
  std::thread::id main_thread = std::this_thread::get_id();
};

constinit Phase current_phase = Phase::unstarted;
constinit Immortal<std::unique_ptr<runtime::Launcher>> connection;
constinit Immortal<std::unique_ptr<Library>> library;

Communicator* predefine(const char* name, IdRange ids, Ref<Group> group, int rank) {
  auto communicator = make_ref<Communicator>(ids, std::move(group), rank);
  communicator->name = name;
  return communicator.detach();
}

void bring_up() {
  *connection = runtime::connect_to_launcher();
  const int rank = launcher().rank();
  log::set_rank(rank);
  *library = std::make_unique<Library>(launcher());
  comm_world = predefine("MPI_COMM_WORLD", IdMint::for_world(), make_ref<Group>(launcher().size(), 0, 1), rank);
  comm_self = predefine("MPI_COMM_SELF", mint_ids(), make_ref<Group>(1, rank, 1), 0);
}

}  // namespace

Communicator* comm_world = nullptr;
Communicator* comm_self = nullptr;
ThreadLevel thread_level = ThreadLevel::single;

Phase phase() noexcept { return current_phase; }

void start(ThreadLevel level) {
  if (current_phase == Phase::running) throw MpiError(ErrorClass::other, "MPI is already initialized");
  if (current_phase == Phase::finished) throw MpiError(ErrorClass::other, "MPI cannot start again after MPI_Finalize");
  thread_level = level;
  try {
    bring_up();
  } catch (const std::exception& failure) {
    // Most causes strike every rank. If so, rank 0 ends the job before the others repeat its message.
    if (*connection != nullptr && launcher().rank() != 0) std::this_thread::sleep_for(time_to_be_ended);
    log::error("MPI cannot start: {}", failure.what());
    abort(EXIT_FAILURE);
  }
  current_phase = Phase::running;
}

void finish() {
  comm_self->attributes.clear();
  comm_world->attributes.clear();
  if (request::BufferedSpace::of(nullptr) != nullptr) request::BufferedSpace::detach(nullptr);
  (*library)->messages.close(*comm_world);
  comm_self->error_handler = comm_world->error_handler = nullptr;
  progress::run_deferred();  // while destructors can still call MPI

  for (Communicator** predefined : {&comm_self, &comm_world}) {
    (*predefined)->retire();
    std::exchange(*predefined, nullptr)->release();
  }
  current_phase = Phase::finished;
  library->reset();
  launcher().finalize();
  connection->reset();
}

void abort(int exit_code) noexcept {
  if (*connection != nullptr) launcher().abort(exit_code);
  std::fflush(nullptr);
  std::_Exit(exit_code);
}

void let_launcher_speak_first() noexcept {
  if (comm_world == nullptr || !launcher().ends_job_with_a_rank()) return;
  if (pml::selected->failure_on(*comm_world, any_source) != nullptr) std::this_thread::sleep_for(time_to_be_ended);
}

bool is_main_thread() noexcept { return (*library)->main_thread == std::this_thread::get_id(); }

runtime::Launcher& launcher() noexcept { return **connection; }

IdRange mint_ids() { return (*library)->mint.mint(); }

}  // namespace weft::world
