#include <algorithm>

#include <fmt/format.h>
#include <sys/random.h>

#include <weft/btl/plugin.hpp>
#include <weft/btl/transports.hpp>
#include <weft/framework/host_name.hpp>
#include <weft/runtime/fields.hpp>

namespace weft::btl {
namespace {

constexpr std::string_view card_key = "btl";
constexpr std::string_view secret_key = "secret";

}  // namespace

/// What a rank has published: its host's name, and then the name and address of each transport.
struct Transports::Card {
  Peer peer;
  std::vector<std::string> fields;

  const std::string* address(std::string_view transport) const {
    for (std::size_t name = 1; name + 1 < fields.size(); name += 2) {
      if (fields[name] == transport) return &fields[name + 1];
    }
    return nullptr;
  }
};

/// One running transport, and the job as it sees it.
class Transports::Opened final : public Job {
 public:
  Opened(Transports& owner, const Candidate<Kind>& candidate) : owner_(owner), candidate_(candidate) {}

  std::string_view name() const noexcept { return candidate_.name(); }

  Peer rank() const override { return owner_.launcher_.rank(); }
  Peer size() const override { return owner_.launcher_.size(); }
  bool single_host() const override { return owner_.launcher_.local_size() == size(); }
  bool named() const override { return candidate_.named(); }

  bool same_host(Peer peer) override { return owner_.launcher_.host_of(peer) == owner_.launcher_.host_of(rank()); }

  std::vector<std::byte> address_of(Peer peer) override {
    const std::string* address = owner_.card_of(peer).address(name());
    const Bytes bytes = address != nullptr ? std::as_bytes(std::span(*address)) : Bytes{};
    return {bytes.begin(), bytes.end()};
  }

  const Secret& secret() override {
    if (!owner_.secret_) {
      const std::vector<std::byte> published = owner_.launcher_.get(0, secret_key);
      if (published.size() != sizeof(Secret)) throw Error("rank 0 has not published the job's secret");
      owner_.secret_ = load<Secret>(published.data());
    }
    return *owner_.secret_;
  }

  int priority = 0;
  std::unique_ptr<Transport> transport;
  std::optional<progress::Registration> registration;

 private:
  Transports& owner_;
  Candidate<Kind> candidate_;
};

Transports::Transports(const Catalog& catalog, runtime::Launcher& launcher)
    : launcher_(launcher), folders_(fmt::format("{}", fmt::join(catalog.plugin_folders(), ", "))) {
  for (const LoadedPlugin* plugin : catalog.plugins(Kind::info.name)) {
    if (!plugin->left_out.empty()) passed_over_.push_back(fmt::format("{}: {}", plugin->title(), plugin->left_out));
  }
  std::vector<std::string> card{host_name()};
  for (const Candidate<Kind>& candidate : catalog.required_candidates<Kind>()) {
    auto opened = std::make_unique<Opened>(*this, candidate);
    Offer offer = candidate.open(catalog.settings(), static_cast<Job&>(*opened));
    if (!offer) {
      passed_over_.push_back(fmt::format("btl/{}: {}", candidate.name(), offer.reason));
      continue;
    }
    opened->priority = offer.priority.value_or(0);
    opened->transport = std::move(offer.product);
    const std::vector<std::byte> address = opened->transport->address();
    card.emplace_back(candidate.name());
    card.emplace_back(reinterpret_cast<const char*>(address.data()), address.size());
    opened_.push_back(std::move(opened));
  }
  std::ranges::stable_sort(opened_, std::greater{}, &Opened::priority);
  runtime::put_fields(launcher, card_key, card);
  if (launcher.rank() == 0) {
    checked(getrandom(secret_.emplace().data(), sizeof(Job::Secret), 0), "make the job's secret");
    launcher.put(secret_key, *secret_);
  }
}

Transports::~Transports() = default;

void Transports::start(Receiver& receiver) {
  for (const auto& opened : opened_) {
    opened->transport->start(receiver);
    opened->registration.emplace(*opened->transport);
  }
}

void Transports::stop() noexcept {
  for (const auto& opened : opened_) opened->registration.reset();
}

std::vector<std::vector<Path*>> Transports::paths_to(Peer peer, std::size_t levels) {
  std::vector<std::vector<Path*>> ranked;
  int last_priority = 0;
  for (const auto& opened : opened_) {
    const bool new_level = ranked.empty() || opened->priority != last_priority;
    if (new_level && ranked.size() == levels) break;
    const std::vector<Path*> rails = opened->transport->paths_to(peer);
    if (rails.empty()) continue;
    if (new_level) ranked.emplace_back();
    ranked.back().insert(ranked.back().end(), rails.begin(), rails.end());
    last_priority = opened->priority;
  }
  if (ranked.empty()) throw_unreachable(peer);
  return ranked;
}

std::string Transports::whereabouts(Peer peer) {
  try {
    return " on " + card_of(peer).fields.at(0);
  } catch (const std::exception&) {
    return {};  // the launcher may have gone with the peer
  }
}

bool Transports::drained() const {
  return std::ranges::all_of(opened_, [](const auto& opened) { return opened->transport->drained(); });
}

// Transports are asked about one peer in a row, so one card is all that is worth keeping.
const Transports::Card& Transports::card_of(Peer peer) {
  if (last_card_ == nullptr || last_card_->peer != peer) {
    last_card_ = std::make_unique<Card>(Card{peer, runtime::get_fields(launcher_, peer, card_key)});
  }
  return *last_card_;
}

void Transports::throw_unreachable(Peer peer) {
  std::vector<std::string> reasons;
  reasons.reserve(opened_.size() + passed_over_.size());
  for (const auto& opened : opened_)
    reasons.push_back(fmt::format("btl/{}: runs, but does not reach it", opened->name()));
  reasons.insert(reasons.end(), passed_over_.begin(), passed_over_.end());
  throw Error("no transport reaches rank {}{} from rank {}. The transport plugins in {} are:\n  {}", peer,
              whereabouts(peer), launcher_.rank(), folders_, fmt::join(reasons, "\n  "));
}

}  // namespace weft::btl
