#include <algorithm>
#include <utility>

#include <weft/communicator/attributes.hpp>

namespace weft {

constinit Immortal<Registry<Object<Keyval>>> Keyval::registry;

void Attributes::set(Keyval& keyval, Attribute attribute) {
  Entry entry{&keyval, attribute};
  const Attribute* old = find(keyval);
  if (old != nullptr) keyval.dispose(owner_, *old);
  entry.turn = turns_++;
  if (old != nullptr || spare_.empty()) {
    entries_.insert_or_assign(keyval.id(), std::move(entry));
  } else {
    spare_.key() = keyval.id();
    spare_.mapped() = std::move(entry);
    entries_.insert(entries_.end(), std::move(spare_));
  }
}

void Attributes::erase(Keyval& keyval) {
  const Attribute* attribute = find(keyval);
  if (attribute == nullptr) return;
  const Ref<Keyval> held(&keyval);
  keyval.dispose(owner_, *attribute);
  spare_ = entries_.extract(keyval.id());
  if (!spare_.empty()) spare_.mapped().keyval = nullptr;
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
