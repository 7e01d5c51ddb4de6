#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include <boost/algorithm/hex.hpp>
#include <sys/socket.h>

#include <weft/framework/error.hpp>

#include "pmi_server.hpp"

namespace weft::tool {
namespace {

namespace pmi = runtime::pmi;

constexpr std::string_view store_name = "weft";
constexpr std::string_view reason_marker = " reason=";
constexpr std::size_t most_unsent = 64_KiB;

runtime::Testimony read_testimony(const pmi::Message& message) {
  try {
    return {boost::algorithm::unhex(std::string(message.text("text"))), message.number("peer"),
            message.number("blocked") != 0};
  } catch (const boost::algorithm::hex_decode_error&) {
    throw Error("its account of itself is garbled");
  }
}

}  // namespace

std::string start_failure_message(int status, std::string_view reason) {
  return fmt::format("cmd=cannot_start status={}{}{}\n", status, reason_marker, reason);
}

PmiServer::PmiServer(std::size_t size, bool crowded, std::function<void(Ending)> end_job,
                     std::function<void(std::size_t, pid_t)> joined)
    : size_(size), crowded_(crowded), end_job_(std::move(end_job)), joined_(std::move(joined)) {
  store_["PMI_process_mapping"] = fmt::format("(vector,(0,1,{}))", size);
}

void PmiServer::add_rank(Descriptor socket, int app_number) {
  const int yes = 1;
  checked(::setsockopt(socket.get(), SOL_SOCKET, SO_PASSCRED, &yes, sizeof yes), "set up a rank's socket");
  ready_.add(socket.get(), clients_.size());
  clients_.push_back({pmi::Connection(std::move(socket)), app_number});
}

void PmiServer::serve() {
  ready_.visit_ready([this](std::size_t rank) { serve(rank); });
}

void PmiServer::serve(std::size_t rank) {
  Client& client = clients_[rank];
  try {
    while (const auto request = client.connection.receive(pmi::Patience::none)) {
      const std::string text = answer(rank, *request);
      client.unsent += text;
      if (client.unsent.size() > most_unsent) throw Error("it does not wait for answers");
    }
    flush(rank);
    if (!client.connection.closed()) return;
  } catch (const Error& error) {
    end_job_({EXIT_FAILURE, fmt::format("rank {} broke the start-up protocol: {}", rank, error.what())});
  }
  ready_.remove(client.connection.descriptor());
}

std::string PmiServer::answer(std::size_t rank, const pmi::Message& request) {
  Client& client = clients_[rank];
  const std::string_view command = request.command();
  if (command == "get") {
    const auto found = store_.find(std::string(request.text("key")));
    if (found == store_.end()) return "cmd=get_result rc=1 msg=no_such_key\n";
    return fmt::format("cmd=get_result rc=0 value={}\n", found->second);
  }
  if (command == "put") {
    store_[std::string(request.text("key"))] = request.text("value");
    return "cmd=put_result rc=0\n";
  }
  if (command == "init") {
    if (request.number("pmi_version") != 1) throw Error("it asks for a version of PMI other than 1");
    if (client.active) throw Error("it calls MPI_Init again, in another process, with no MPI_Finalize in between");
    client.active = true;
    joined_(rank, client.connection.writer());
    most_initializations_ = std::max(most_initializations_, ++client.initializations);
    return fmt::format("cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0 kvsname={} {}={:d}\n", store_name,
                       pmi::crowded_key, crowded_);
  }
  if (command == "finalize") {
    client.active = client.takes_questions = false;
    excuse(client);
    return "cmd=finalize_ack rc=0\n";
  }
  if (command == "get_maxes") return "cmd=maxes kvsname_max=256 keylen_max=64 vallen_max=1024 rc=0\n";
  if (command == "get_my_kvsname") return fmt::format("cmd=my_kvsname kvsname={} rc=0\n", store_name);
  if (command == "get_appnum") return fmt::format("cmd=appnum appnum={} rc=0\n", client.app_number);
  if (command == "get_universe_size") return fmt::format("cmd=universe_size size={} rc=0\n", size_);

  if (command == "barrier_in") {
    enter_barrier(client);
  } else if (command == pmi::invitation) {
    client.takes_questions = true;
  } else if (command == pmi::testimony) {
    client.testimony = read_testimony(request);
    excuse(client);
  } else if (command == "abort") {
    const int code = request.number("exitcode");
    end_job_({runtime::exit_status_for(code), fmt::format("rank {} aborted the job with code {}", rank, code)});
  } else if (const std::size_t at = request.line().find(reason_marker);
             command == "cannot_start" && at != std::string::npos) {
    end_job_({request.number("status"), request.line().substr(at + reason_marker.size())});
  } else {
    throw Error("{:?} is not a request that Weft's mpiexec serves", request.line());
  }
  return "";
}

void PmiServer::enter_barrier(Client& client) {
  if (std::exchange(client.in_barrier, true)) throw Error("it entered one barrier twice");
  if (++in_barrier_ < size_) return;
  in_barrier_ = 0;
  for (std::size_t rank = 0; rank < size_; ++rank) {
    clients_[rank].in_barrier = false;
    clients_[rank].unsent += "cmd=barrier_out rc=0\n";
    flush(rank);
  }
}

void PmiServer::ask_all() {
  for (std::size_t rank = 0; rank < clients_.size(); ++rank) {
    Client& client = clients_[rank];
    client.testimony.reset();
    if (!client.takes_questions || std::exchange(client.asked, true)) continue;
    ++unanswered_;
    client.unsent += fmt::format("cmd={}\n", pmi::question);
    flush(rank);
  }
}

runtime::Testimony PmiServer::testimony(std::size_t rank) const {
  const Client& client = clients_[rank];
  if (client.testimony) return *client.testimony;
  if (client.takes_questions) return {std::string(runtime::Testimony::outside)};
  if (client.active) return {"in MPI_Init, or on another MPI library"};
  return {client.initializations == 0 ? "not in MPI: has not called MPI_Init" : "not in MPI: past MPI_Finalize"};
}

void PmiServer::excuse(Client& client) noexcept { unanswered_ -= std::exchange(client.asked, false) ? 1 : 0; }

void PmiServer::flush(std::size_t rank) {
  Client& client = clients_[rank];
  // A rank that has gone is dealt with when it is reaped.
  if (!client.connection.send(std::exchange(client.unsent, {}), pmi::Patience::none) && errno == EAGAIN) {
    end_job_({EXIT_FAILURE, fmt::format("rank {} sends start-up requests but reads no answers", rank)});
  }
}

}  // namespace weft::tool
