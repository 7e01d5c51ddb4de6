// The rank's side of PMI-1, as spoken by Weft's mpiexec, Hydra, `srun --mpi=pmi2` and Flux.

#include <array>
#include <chrono>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <iterator>
#include <string>
#include <thread>
#include <unordered_map>

#include <boost/algorithm/hex.hpp>
#include <fcntl.h>
#include <linux/sockios.h>
#include <netdb.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <weft/framework/error.hpp>
#include <weft/framework/host_name.hpp>
#include <weft/runtime/pmi_wire.hpp>
#include <weft/runtime/protocols.hpp>

namespace weft::runtime {
namespace {

using pmi::Message;
using pmi::Patience;

/// Slurm takes a request from one read of 1024 bytes, which must hold this much in hex, the key and the store's name.
constexpr std::size_t bytes_per_piece = 320;
constexpr char more_pieces = '+';
constexpr char last_piece = '.';
/// Few enough that their answers always fit in the socket.
constexpr int most_unanswered_puts = 64;
constexpr std::string_view host_name_key = "runtime.host";

/// Hashing keeps any key within PMI's 64 characters, and free of spaces.
std::string piece_key(int rank, std::string_view key, int piece) {
  return fmt::format("weft-{}-{:x}-{}", rank, std::hash<std::string_view>{}(key), piece);
}

/// Kills this process when the launcher's socket closes, whatever the program is doing at the time.
class Watchdog {
 public:
  explicit Watchdog(int socket) : dismissal_(checked(::eventfd(0, EFD_CLOEXEC), "make an event descriptor")) {
    sigset_t all;
    sigset_t usual;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_SETMASK, &all, &usual);  // the program's signals are for the program's threads
    thread_ = std::thread([socket, dismissal = dismissal_.get()] {
      std::array<pollfd, 2> events{{{socket, POLLRDHUP}, {dismissal, POLLIN}}};
      while (::poll(events.data(), events.size(), -1) < 0 && errno == EINTR) continue;
      if ((events[0].revents & (POLLRDHUP | POLLHUP)) != 0) die_orphaned();
    });
    ::pthread_sigmask(SIG_SETMASK, &usual, nullptr);
  }

  ~Watchdog() {
    if (::getpid() != owner_) {  // a forked child has the descriptor, but not the thread
      thread_.detach();
      return;
    }
    ::eventfd_write(dismissal_.get(), 1);
    thread_.join();
  }

 private:
  Descriptor dismissal_;
  pid_t owner_ = ::getpid();
  std::thread thread_;
};

Descriptor inherited_socket() {
  const int fd = number_in_environment("PMI_FD");
  int type = 0;
  socklen_t length = sizeof type;
  if (::getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &length) != 0) {
    throw Error(
        "PMI_FD={} is not a connection to a launcher: a wrapper closed it, or this process was started by a rank "
        "(unset PMI_FD and PMI_SIZE to run it alone)",
        fd);
  }
  // A child that kept a copy would hide this rank's death.
  checked(::fcntl(fd, F_SETFD, FD_CLOEXEC), "take over PMI_FD");
  return Descriptor(fd);
}

Descriptor dial(const std::string& address) {
  const std::size_t colon = address.rfind(':');
  if (colon == std::string::npos) throw Error("PMI_PORT={} is not HOST:PORT", address);
  const addrinfo wanted{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = ::getaddrinfo(address.substr(0, colon).c_str(), &address[colon + 1], &wanted, &found)) {
    throw Error("cannot resolve PMI_PORT={}: {}", address, ::gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, ::freeaddrinfo);
  for (; found != nullptr; found = found->ai_next) {
    Descriptor socket(::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (socket && ::connect(socket.get(), found->ai_addr, found->ai_addrlen) == 0) return socket;
  }
  throw_system_error(fmt::format("reach the launcher at PMI_PORT={}", address));
}

class Pmi final : public Launcher {
 public:
  explicit Pmi(const char* port) : connection_(port != nullptr ? dial(port) : inherited_socket()) {
    if (port != nullptr) {
      ask_for_place();
    } else {
      rank_ = number_in_environment("PMI_RANK");
      size_ = number_in_environment("PMI_SIZE");
    }
    if (rank_ < 0 || rank_ >= size_) throw Error("the launcher calls this process rank {} of {}", rank_, size_);

    const Message welcome = demand("cmd=init pmi_version=1 pmi_subversion=1", "response_to_init");
    native_ = welcome.find(pmi::crowded_key).has_value();
    if (native_) {
      crowded_ = welcome.number(pmi::crowded_key) != 0;
      store_ = welcome.text("kvsname");
    } else {
      survey_foreign_job();
    }
    // Weft's mpiexec has the kernel kill its own children, which spares them a thread.
    if (!native_ || !started_directly()) watchdog_.emplace(connection_.descriptor());
  }

  int rank() const noexcept override { return rank_; }
  int size() const noexcept override { return size_; }
  std::optional<int> app_number() override { return if_known(demand("cmd=get_appnum", "appnum").number("appnum")); }
  std::optional<int> universe_size() override {
    return if_known(demand("cmd=get_universe_size", "universe_size").number("size"));
  }

  int host_of(int rank) override {
    if (native_) return 0;
    if (mapping_) return mapping_->host_of(rank);
    // Hosts are numbered by their lowest rank, so that all ranks agree on the numbers.
    while (std::ssize(hosts_) <= rank) {
      const auto next = static_cast<int>(hosts_.size());
      const std::vector<std::byte> name = get(next, host_name_key);
      const std::string text(reinterpret_cast<const char*>(name.data()), name.size());
      hosts_.push_back(host_numbers_.try_emplace(text, next).first->second);
    }
    return hosts_[static_cast<std::size_t>(rank)];
  }

  int local_size() override {
    if (native_) return size_;
    if (!mapping_) return 0;
    const int host = host_of(rank_);
    int count = 0;
    for (int rank = 0; rank < size_; ++rank) count += host_of(rank) == host ? 1 : 0;
    return count;
  }

  bool crowded() override {
    if (!crowded_) crowded_ = pooled_cpus_outnumbered(*this);
    return *crowded_;
  }

  void put(std::string_view key, Bytes value) override {
    int piece = 0;
    do {
      const Bytes part = value.first(std::min(value.size(), bytes_per_piece));
      value = value.subspan(part.size());
      std::string request = fmt::format("cmd=put kvsname={} key={} value={}", store_, piece_key(rank_, key, piece++),
                                        value.empty() ? last_piece : more_pieces);
      const auto* first = reinterpret_cast<const unsigned char*>(part.data());
      boost::algorithm::hex(first, first + part.size(), std::back_inserter(request));
      if (native_ && unanswered_puts_ < most_unanswered_puts) {
        unsent_.append(request).push_back('\n');
        ++unanswered_puts_;
      } else {
        demand(request, "put_result");
      }
    } while (!value.empty());
  }

  std::vector<std::byte> get(int rank, std::string_view key) override {
    std::string value;
    for (int piece = 0;; ++piece) {
      const Message answer = look_up(piece_key(rank, key, piece));
      if (!answer.succeeded()) throw Error("rank {} has not published '{}'", rank, key);
      const std::string_view text = answer.text("value");
      try {
        boost::algorithm::unhex(text.substr(1), std::back_inserter(value));
      } catch (const std::exception&) {
        throw Error("the launcher garbled what rank {} published as '{}'", rank, key);
      }
      if (text.front() != more_pieces) break;
    }
    const Bytes bytes = std::as_bytes(std::span(value));
    return {bytes.begin(), bytes.end()};
  }

  void begin_fence() override {
    send("cmd=barrier_in");
    fence_open_ = true;
  }

  bool fence_passed() override {
    while (fence_open_) {
      const auto message = receive(Patience::none);
      if (!message) break;
      if (!absorb(*message)) throw Error("the launcher sent {:?} during a barrier", message->line());
    }
    return !fence_open_;
  }

  int descriptor() const noexcept override { return connection_.descriptor(); }

  bool ends_job_with_a_rank() const noexcept override { return native_; }

  bool invite_questions() override {
    if (native_) send(fmt::format("cmd={}", pmi::invitation));
    return native_;
  }

  bool is_asked() override {
    while (const auto message = receive(Patience::none)) {
      if (!absorb(*message)) throw Error("the launcher sent {:?} unasked", message->line());
    }
    return asked_;
  }

  void answer(const Testimony& testimony) override {
    asked_ = false;
    send(fmt::format("cmd={} peer={} blocked={:d} text={}", pmi::testimony, testimony.peer, testimony.blocked,
                     boost::algorithm::hex(testimony.text)));
  }

  void finalize() override {
    watchdog_.reset();  // some launchers hang up once they have answered
    demand("cmd=finalize", "finalize_ack");
  }

  [[noreturn]] void abort(int exit_code) noexcept override {
    flush_standard_streams();
    // Hydra passes on no more output once it has seen an abort.
    if (!native_) std::this_thread::sleep_for(std::chrono::milliseconds(50));
    connection_.send(fmt::format("cmd=abort exitcode={}\n", exit_code), Patience::wait);
    std::_Exit(exit_status_for(exit_code));
  }

 private:
  static std::optional<int> if_known(int number) { return number < 0 ? std::nullopt : std::optional(number); }

  /// With PMI_PORT, rank and size come over the connection.
  void ask_for_place() {
    demand(fmt::format("cmd=initack pmiid={}", number_in_environment("PMI_ID")), "initack");
    size_ = await("set").number("size");
    rank_ = await("set").number("rank");
    await("set");  // the debug level
  }

  void survey_foreign_job() {
    store_ = demand("cmd=get_my_kvsname", "my_kvsname").text("kvsname");
    if (const Message answer = look_up("PMI_process_mapping"); answer.succeeded()) {
      mapping_ = pmi::ProcessMapping::parse(answer.find("value").value_or(""));
    }
    if (!mapping_) {
      const std::string name = host_name();
      put(host_name_key, std::as_bytes(std::span(name)));
    }
    publish_affinity(*this);
  }

  bool started_directly() const {
    ucred launcher{};
    socklen_t length = sizeof launcher;
    return ::getsockopt(descriptor(), SOL_SOCKET, SO_PEERCRED, &launcher, &length) == 0 && launcher.pid != 0 &&
           launcher.pid == ::getppid();
  }

  Message look_up(std::string_view key) {
    send(fmt::format("cmd=get kvsname={} key={}", store_, key));
    return await("get_result");
  }

  Message demand(std::string_view request, std::string_view answer_command) {
    send(request);
    Message answer = await(answer_command);
    if (!answer.succeeded()) throw Error("the launcher refused {:?} with {:?}", request, answer.line());
    return answer;
  }

  void send(std::string_view request) {
    if (fence_open_ && !native_) wait_until_read();
    unsent_.append(request).push_back('\n');
    if (!connection_.send(std::exchange(unsent_, {}), Patience::wait)) throw Error("the launcher has gone");
  }

  /// Slurm would drop a request that it read together with the unanswered barrier_in.
  void wait_until_read() const {
    for (int unread = 0; ::ioctl(descriptor(), SIOCOUTQ, &unread) == 0 && unread > 0;) {
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
  }

  std::optional<Message> receive(Patience patience) {
    auto message = connection_.receive(patience);
    if (!message && (connection_.closed() || patience == Patience::wait)) throw Error("the launcher has gone");
    return message;
  }

  Message await(std::string_view command) {
    Message message = *receive(Patience::wait);
    while (absorb(message)) message = *receive(Patience::wait);
    if (message.command() != command) throw Error("the launcher sent {:?} in place of '{}'", message.line(), command);
    return message;
  }

  /// Takes note of an answer that nobody is blocked on, and says whether the message was one.
  bool absorb(const Message& message) {
    if (unanswered_puts_ > 0 && message.command() == "put_result") {
      --unanswered_puts_;
    } else if (fence_open_ && message.command() == "barrier_out") {
      fence_open_ = false;
    } else if (message.command() == pmi::question) {
      asked_ = true;
    } else {
      return false;
    }
    if (!message.succeeded()) throw Error("the launcher reports a failure: {:?}", message.line());
    return true;
  }

  pmi::Connection connection_;
  std::optional<Watchdog> watchdog_;
  int rank_ = -1;
  int size_ = 0;
  bool native_ = false;  // whether the launcher is Weft's own
  std::string store_;
  std::optional<bool> crowded_;

  std::optional<pmi::ProcessMapping> mapping_;
  std::vector<int> hosts_;  // by rank, as far as they were asked for; only without a mapping
  std::unordered_map<std::string, int> host_numbers_;

  std::string unsent_;  // puts that leave with the next request
  int unanswered_puts_ = 0;
  bool fence_open_ = false;
  bool asked_ = false;
};

}  // namespace

std::unique_ptr<Launcher> connect_by_pmi() {
  return std::make_unique<Pmi>(std::getenv("PMI_FD") != nullptr ? nullptr : std::getenv("PMI_PORT"));
}

}  // namespace weft::runtime
