#include <cstdint>
#include <functional>
#include <string>

#include <boost/multi_index/member.hpp>
#include <boost/multi_index/ordered_index.hpp>
#include <boost/multi_index/ranked_index.hpp>
#include <boost/multi_index_container.hpp>

#include <weft/communicator/info.hpp>

namespace weft {
namespace {

namespace multi = boost::multi_index;

struct Entry {
  std::string key;
  std::uint64_t turn;
  mutable std::string value;
};

void check_key(std::string_view key) {
  if (key.empty()) throw MpiError(ErrorClass::info_key, "the key is empty");
  if (key.size() > Info::longest_key) {
    throw MpiError(ErrorClass::info_key, "the key has {} characters, and the limit is {}", key.size(),
                   Info::longest_key);
  }
}

}  // namespace

constinit Immortal<Registry<Object<Info>>> Info::registry;

/// Finding or erasing an entry takes logarithmic time, by key or by position.
struct Info::Entries {
  using ByKey = multi::ordered_unique<multi::member<Entry, std::string, &Entry::key>, std::less<>>;
  using ByTurn = multi::ranked_unique<multi::member<Entry, std::uint64_t, &Entry::turn>>;

  boost::multi_index_container<Entry, multi::indexed_by<ByKey, ByTurn>> by_key;
  std::uint64_t turns = 0;

  const auto& in_order() const noexcept { return by_key.get<1>(); }
};

Info::Info() : entries_(std::make_unique<Entries>()) {}
Info::~Info() = default;

std::size_t Info::size() const noexcept { return entries_->by_key.size(); }

std::string_view Info::key(std::size_t position) const noexcept { return entries_->in_order().nth(position)->key; }

std::optional<std::string_view> Info::get(std::string_view key) const {
  check_key(key);
  const auto found = entries_->by_key.find(key);
  if (found == entries_->by_key.end()) return std::nullopt;
  return found->value;
}

void Info::set(std::string_view key, std::string_view value) {
  check_key(key);
  if (value.size() > longest_value) {
    throw MpiError(ErrorClass::info_value, "the value of \"{}\" has {} characters, and the limit is {}", key,
                   value.size(), longest_value);
  }
  const auto [entry, is_new] = entries_->by_key.insert({std::string(key), entries_->turns++, std::string(value)});
  if (!is_new) entry->value = value;
}

void Info::erase(std::string_view key) {
  check_key(key);
  const auto found = entries_->by_key.find(key);
  if (found == entries_->by_key.end()) throw MpiError(ErrorClass::info_nokey, "the info object has no key \"{}\"", key);
  entries_->by_key.erase(found);
}

Ref<Info> Info::copy() const {
  auto copy = make_ref<Info>();
  for (const Entry& entry : entries_->in_order()) copy->set(entry.key, entry.value);
  return copy;
}

}  // namespace weft
