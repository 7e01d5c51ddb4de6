#include <array>

#include <weft/framework/catalog.hpp>
#include <weft/observer/observers.hpp>

namespace weft::observer {
namespace {

const BuiltInKind registered{PluginKind::info};

}  // namespace

std::string_view name_of(Event event) noexcept {
  static constexpr std::array names{
      "req_activate",         "req_match_unex",        "req_insert_in_posted_q", "req_remove_from_posted_q",
      "req_xfer_begin",       "req_xfer_continue",     "req_xfer_end",           "req_complete",
      "req_notify",           "msg_arrived",           "msg_insert_in_unex_q",   "msg_remove_from_unex_q",
      "msg_match_posted_req", "search_posted_q_begin", "search_posted_q_end",    "search_unex_q_begin",
      "search_unex_q_end"};
  return names[static_cast<std::size_t>(event)];
}

std::string_view name_of(Protocol protocol) noexcept {
  static constexpr std::array names{"undecided", "eager", "rendezvous", "mapped"};
  return names[static_cast<std::size_t>(protocol)];
}

Observers::Observers(const Catalog& catalog, Place place) {
  for (const Candidate<PluginKind>& candidate : catalog.candidates<PluginKind>()) {
    if (!candidate.named()) continue;
    Offer offer = candidate.open(catalog.settings(), place);
    if (!offer) throw Error("observer/{} cannot run: {}", candidate.name(), offer.reason);
    listening_.push_back(std::move(offer.product));
  }
}

std::vector<Report> Observers::finish() {
  std::vector<Report> reports;
  for (auto& observer : std::exchange(listening_, {})) {
    std::string part = observer->finish();
    reports.push_back({std::move(observer), std::move(part)});
  }
  return reports;
}

}  // namespace weft::observer
