#include <weft/communicator/info.hpp>

namespace weft {
namespace {

void check_key(std::string_view key) {
  if (key.empty()) throw MpiError(ErrorClass::info_key, "the key is empty");
  if (key.size() > Info::longest_key) {
    throw MpiError(ErrorClass::info_key, "the key has {} characters, and the limit is {}", key.size(),
                   Info::longest_key);
  }
}

}  // namespace

constinit Immortal<Registry<Object<Info>>> Info::registry;

std::optional<std::string_view> Info::get(std::string_view key) const {
  check_key(key);
  const auto found = values_.find(key);
  if (found == values_.end()) return std::nullopt;
  return found->second;
}

void Info::set(std::string_view key, std::string_view value) {
  check_key(key);
  if (value.size() > longest_value) {
    throw MpiError(ErrorClass::info_value, "the value of \"{}\" has {} characters, and the limit is {}", key,
                   value.size(), longest_value);
  }
  const auto [entry, is_new] = values_.insert_or_assign(std::string(key), std::string(value));
  if (is_new) order_.emplace_back(entry);
}

void Info::erase(std::string_view key) {
  check_key(key);
  const auto found = values_.find(key);
  if (found == values_.end()) throw MpiError(ErrorClass::info_nokey, "the info object has no key \"{}\"", key);
  std::erase(order_, found);
  values_.erase(found);
}

Ref<Info> Info::copy() const {
  auto copy = make_ref<Info>();
  for (const auto entry : order_) copy->set(entry->first, entry->second);
  return copy;
}

}  // namespace weft
