// The launcher's side of PMI-1.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include <weft/runtime/launcher.hpp>
#include <weft/runtime/pmi_wire.hpp>

#include "ready_set.hpp"

namespace weft::tool {

/// Why a job ends early.
struct Ending {
  int status;
  std::string reason;  ///< Empty if it goes without saying.
};

/// What a rank's process sends over its socket if it cannot become the program.
std::string start_failure_message(int status, std::string_view reason);

class PmiServer {
 public:
  /// `end_job` is called when a rank aborts, cannot start, or breaks the protocol. `joined` is told the rank and the
  /// process of each MPI_Init, before that returns.
  PmiServer(std::size_t size, bool crowded, std::function<void(Ending)> end_job,
            std::function<void(std::size_t, pid_t)> joined);

  /// Ranks are added in order.
  void add_rank(Descriptor socket, int app_number);

  /// Readable when serve() has work.
  int descriptor() const noexcept { return ready_.descriptor(); }
  void serve();
  /// Answers all that one rank has sent.
  void serve(std::size_t rank);

  /// Whether the rank is between MPI_Init and MPI_Finalize.
  bool active(std::size_t rank) const { return clients_[rank].active; }
  /// How often it has called MPI_Init. A script may run several MPI programs in turn.
  int initializations(std::size_t rank) const { return clients_[rank].initializations; }
  int most_initializations() const noexcept { return most_initializations_; }

  /// Asks each rank what it is waiting for.
  void ask_all();
  bool all_answered() const noexcept { return unanswered_ == 0; }
  /// What a rank that is still running said, or else what its silence means.
  runtime::Testimony testimony(std::size_t rank) const;

 private:
  struct Client {
    runtime::pmi::Connection connection;
    int app_number;
    int initializations = 0;
    bool active = false;
    bool in_barrier = false;
    bool takes_questions = false;
    bool asked = false;
    std::optional<runtime::Testimony> testimony;
    std::string unsent;
  };

  /// The answer, which is empty if none is due yet.
  std::string answer(std::size_t rank, const runtime::pmi::Message& request);
  void enter_barrier(Client& client);
  void excuse(Client& client) noexcept;
  void flush(std::size_t rank);

  std::size_t size_;
  bool crowded_;
  std::function<void(Ending)> end_job_;
  std::function<void(std::size_t, pid_t)> joined_;
  ReadySet ready_;
  std::vector<Client> clients_;
  std::unordered_map<std::string, std::string> store_;
  std::size_t in_barrier_ = 0;
  std::size_t unanswered_ = 0;
  int most_initializations_ = 0;
};

}  // namespace weft::tool
