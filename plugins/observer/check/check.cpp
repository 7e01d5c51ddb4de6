// Finds mistakes in a program's use of its buffers and requests.
#include <map>
#include <unordered_map>

#include <weft/framework/log.hpp>
#include <weft/observer/observer.hpp>

#include "footprint.hpp"

namespace weft::observer::check {
namespace {

using request::Request;

constexpr IntegerParameter limit{.name = "observer_check_limit",
                                 .default_value = 20,
                                 .help = "How many findings each rank prints. The rest are only counted."};

/// The bytes that pending receives own.
class Claims {
 public:
  /// A receive that owns some of the footprint, if one does.
  const Request* rival(const Footprint& footprint) const noexcept {
    for (const Bytes run : footprint) {
      const auto next = by_end_.upper_bound(run.data());
      if (next != by_end_.end() && next->second.begin < run.data() + run.size()) return next->second.owner;
    }
    return nullptr;
  }

  void add(const Footprint& footprint, const Request& owner) {
    for (const Bytes run : footprint) by_end_[run.data() + run.size()] = {run.data(), &owner};
  }
  void remove(const Footprint& footprint) noexcept {
    for (const Bytes run : footprint) by_end_.erase(run.data() + run.size());
  }

 private:
  struct Claim {
    const std::byte* begin;
    const Request* owner;
  };

  std::map<const std::byte*, Claim> by_end_;
};

class Check final : public Observer {
 public:
  explicit Check(const Settings& settings) : limit_(settings.get(limit)) {}

  void on(Event event, const Transfer& transfer) noexcept override {
    if (transfer.role == Transfer::Role::message) {
      if (event == Event::msg_insert_in_unex_q)
        unreceived_.emplace(std::pair(transfer.peer, transfer.number), transfer);
      if (event == Event::msg_remove_from_unex_q) unreceived_.erase({transfer.peer, transfer.number});
    } else if (transfer.envelope.channel() == Channel::collective) {
      const bool filled = event == Event::req_xfer_end && transfer.role == Transfer::Role::receive;
      if (filled && under_valgrind()) allow(footprint_of(transfer.request->buffer()));
    } else if (transfer.role == Transfer::Role::send) {
      on_send(event, transfer.request);
    } else {
      on_receive(event, transfer.id, *transfer.request);
    }
  }

  std::string finish() override {
    for (const auto& [id, footprint] : receives_) allow(footprint);
    for (const Request* request : Request::all_active()) {
      const bool is_own = request->operation() == nullptr && request->envelope.channel() == Channel::collective;
      if (!is_own) find("no wait or test completed {} before MPI_Finalize", request->describe());
    }
    for (const auto& [key, message] : unreceived_) {
      if (message.envelope.channel() == Channel::collective) {
        find("rank {} sent data for a collective call that this rank did not make", message.peer);
      } else {
        find("a message of {} bytes from rank {} with tag {} was never received", message.bytes, message.peer,
             message.envelope.tag);
      }
    }
    return std::to_string(findings_);
  }

  void gather(int /*rank*/, std::string_view part) override { job_findings_ += std::stoll(std::string(part)); }

  void report() override {
    fmt::print(stderr, "weft: check found {} mistake{}\n", job_findings_, job_findings_ == 1 ? "" : "s");
  }

 private:
  // A buffer is the library's until a wait or test says otherwise, however soon the message has really gone. So no
  // finding depends on timing or on the protocol.
  void on_send(Event event, const Request* request) {
    if (event == Event::req_activate) {
      if (under_valgrind() && !is_initialised(footprint_of(request->buffer()))) {
        find("{} has bytes that are not initialised, or not the program's to read", request->describe());
      }
      digests_[request] = digest_of(request->buffer());
    } else if (event == Event::req_notify) {
      const std::size_t digest = digests_.extract(request).mapped();
      const bool freed_unfinished = request->is_active();
      if (!freed_unfinished && digest != digest_of(request->buffer())) {
        find("the buffer of {} was changed before a wait or test completed it", request->describe());
      }
    }
  }

  void on_receive(Event event, std::uint64_t id, const Request& request) {
    if (event == Event::req_activate) return claim(id, request);
    const auto found = receives_.find(id);
    if (found == receives_.end()) return;
    if (event == Event::req_xfer_begin || event == Event::req_notify) allow(found->second);
    if (event == Event::req_complete) forbid(found->second);
    if (event == Event::req_notify) {
      claims_.remove(found->second);
      receives_.erase(found);
    }
  }

  void claim(std::uint64_t id, const Request& request) {
    Footprint footprint = footprint_of(request.buffer());
    if (const Request* rival = claims_.rival(footprint)) {
      find("the buffer of {} overlaps that of {}, which is still pending", request.describe(), rival->describe());
    } else if (!is_addressable(footprint)) {
      find("the buffer of {} has bytes that are not the program's to write", request.describe());
    } else {
      forbid(footprint);
      claims_.add(footprint, request);
      receives_.emplace(id, std::move(footprint));
    }
  }

  template <class... Args>
  void find(fmt::format_string<Args...> text, Args&&... args) {
    if (++findings_ <= limit_) log::warning("check: {}", fmt::format(text, std::forward<Args>(args)...));
  }

  std::int64_t limit_;
  std::int64_t findings_ = 0;
  std::int64_t job_findings_ = 0;

  std::unordered_map<const Request*, std::size_t> digests_;
  std::unordered_map<std::uint64_t, Footprint> receives_;  // by the transfer's id
  Claims claims_;
  std::map<std::pair<int, std::uint64_t>, Transfer> unreceived_;  // by sender and number
};

Offer open(const Settings& settings, Place /*place*/) { return std::make_unique<Check>(settings); }

}  // namespace

extern "C" const Plugin weft_plugin{.name = "check",
                                    .summary = "Finds misused buffers, and requests and messages that are left over",
                                    .parameters = {limit},
                                    .only_when_named = true,
                                    .open = open};

}  // namespace weft::observer::check
