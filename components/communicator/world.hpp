// The library's life: start-up, shut-down, and what is known of the job in between. Used under the engine lock,
// but for the variables, which only start() and finish() change.
#pragma once

#include <cstdint>

#include <weft/communicator/communicator.hpp>
#include <weft/runtime/launcher.hpp>

namespace weft::world {

enum class Phase : std::uint8_t { unstarted, running, finished };
enum class ThreadLevel : std::uint8_t { single, funneled, serialized, multiple };

/// MPI_COMM_WORLD and MPI_COMM_SELF. Null unless the phase is `running`.
extern Communicator* comm_world;
extern Communicator* comm_self;

Phase phase() noexcept;

/// MPI_Init. Every thread level is provided as asked. Throws if the library was started before; any other failure ends
/// the job with a message.
void start(ThreadLevel level);
/// MPI_Finalize. If an attribute's callback fails or a dead rank never joins in, this throws and the library is still
/// running.
void finish();
/// Ends the whole job; before start() and after finish(), this process.
[[noreturn]] void abort(int exit_code) noexcept;
/// If a peer is lost, gives a launcher that would name the rank and the cause a moment to end the job.
void let_launcher_speak_first() noexcept;

// Only while running.

extern ThreadLevel thread_level;
bool is_main_thread() noexcept;
runtime::Launcher& launcher() noexcept;
/// Context ids that nobody has.
IdRange mint_ids();

}  // namespace weft::world
