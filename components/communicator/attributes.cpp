#include <algorithm>

#include <weft/communicator/attributes.hpp>

namespace weft {

constinit Immortal<Registry<Object<Keyval>>> Keyval::registry;

Attribute* Attributes::find(const Keyval& keyval) noexcept {
  const auto found = entries_.find(keyval.id());
  return found == entries_.end() ? nullptr : &found->second.attribute;
}

void Attributes::set(Keyval& keyval, Attribute attribute) {
  const Ref<Keyval> held(&keyval);
  if (const Attribute* old = find(keyval)) keyval.dispose(owner_, *old);
  entries_.insert_or_assign(keyval.id(), Entry{held, attribute, turns_++});
}

void Attributes::erase(Keyval& keyval) {
  const Attribute* attribute = find(keyval);
  if (attribute == nullptr) return;
  const Ref<Keyval> held(&keyval);
  keyval.dispose(owner_, *attribute);
  entries_.erase(keyval.id());
}

void Attributes::clear() {
  while (!empty()) {
    for (auto keyvals = keyvals_in_order_set(); !keyvals.empty(); keyvals.pop_back()) erase(*keyvals.back());
  }
}

void Attributes::copy_to(Attributes& duplicate) {
  try {
    for (const Ref<Keyval>& keyval : keyvals_in_order_set()) {
      const Attribute* attribute = find(*keyval);
      if (attribute == nullptr) continue;
      if (const auto copy = keyval->copy(owner_, *attribute)) duplicate.set(*keyval, *copy);
    }
  } catch (...) {
    duplicate.clear();
    throw;
  }
}

std::vector<Ref<Keyval>> Attributes::keyvals_in_order_set() const {
  std::vector<const Entry*> entries;
  entries.reserve(entries_.size());
  for (const auto& [id, entry] : entries_) entries.push_back(&entry);
  std::ranges::sort(entries, {}, &Entry::turn);
  std::vector<Ref<Keyval>> keyvals(entries.size());
  std::ranges::transform(entries, keyvals.begin(), &Entry::keyval);
  return keyvals;
}

}  // namespace weft
