#include <bit>
#include <chrono>
#include <optional>

#include <weft/observer/report_file.hpp>

#include "summary.hpp"

namespace weft::observer::monitor {
namespace {

constexpr PathParameter file{
    .name = "observer_monitor_file", .default_value = "weft-monitor.html", .help = "Where rank 0 writes the report."};

double in_seconds(progress::Clock::duration span) noexcept { return std::chrono::duration<double>(span).count(); }

class Monitor final : public Observer {
 public:
  Monitor(const Settings& settings, Place place) : summary_{.bands{place.ranks}} {
    if (place.rank != 0) return;
    file_.emplace(settings.get(file));
    summary_.by_band.resize(summary_.bands.count());
  }

  void on(Event event, const Transfer& transfer) noexcept override {
    switch (event) {
      case Event::req_xfer_begin:
        if (transfer.role == Transfer::Role::send) count_send(transfer);
        break;
      case Event::req_insert_in_posted_q:
        own_.deepest_posted = std::max(own_.deepest_posted, ++posted_);
        break;
      case Event::req_remove_from_posted_q:
        --posted_;
        break;
      case Event::msg_arrived:
        ++own_.arrived;
        break;
      case Event::msg_insert_in_unex_q:
        ++own_.unexpected;
        own_.deepest_unexpected = std::max(own_.deepest_unexpected, ++unexpected_);
        break;
      case Event::msg_remove_from_unex_q:
        --unexpected_;
        break;
      default:
        break;
    }
  }

  std::string finish() override {
    own_.seconds = in_seconds(progress::Clock::now() - start_);
    own_.seconds_waiting = in_seconds(progress::time_waited());
    return {reinterpret_cast<const char*>(&own_), sizeof own_};
  }

  void gather(int rank, std::string_view part) override {
    if (part.size() != sizeof(Tally)) throw Error("rank {} runs another version of observer/monitor", rank);
    const auto tally = load<Tally>(reinterpret_cast<const std::byte*>(part.data()));
    summary_.by_band[summary_.bands.of(rank)] += tally;
    summary_.job += tally;
  }

  void report() override {
    fmt::print(stderr, "weft: {}\n", headline(summary_));
    file_->write(page(summary_));
    file_->close("the monitor's report");
  }

 private:
  void count_send(const Transfer& send) noexcept {
    const Traffic message{1, send.bytes};
    own_.sent += message;
    own_.to_band[summary_.bands.of(send.peer)] += message;
    own_.by_size[std::bit_width(send.bytes)] += message;
    own_.by_protocol[static_cast<std::size_t>(send.protocol)] += message;
  }

  Tally own_;
  std::uint64_t posted_ = 0;
  std::uint64_t unexpected_ = 0;
  progress::Clock::time_point start_ = progress::Clock::now();

  std::optional<ReportFile> file_;
  Summary summary_;
};

Offer open(const Settings& settings, Place place) { return std::make_unique<Monitor>(settings, place); }

}  // namespace

extern "C" const Plugin weft_plugin{.name = "monitor",
                                    .summary = "Who sent how much to whom, queue depths and time spent waiting",
                                    .parameters = {file},
                                    .only_when_named = true,
                                    .open = open};

}  // namespace weft::observer::monitor
