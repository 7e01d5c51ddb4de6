#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include <weft/core/object.hpp>

namespace weft {

/// A value that a program caches on an object. A language that reads it may need to know how it was written.
struct Attribute {
  enum class Form : std::uint8_t { pointer, address_integer, integer };

  std::intptr_t value;
  Form form = Form::pointer;
};

/// Names an attribute, and says what happens to it when its owner is duplicated or freed. The entry points derive the
/// kind that calls a user's functions, which may call MPI themselves; their failures are thrown.
class Keyval : public Object<Keyval> {
 public:
  virtual ~Keyval() = default;

  /// What a duplicate of `owner` gets, if anything.
  virtual std::optional<Attribute> copy(ObjectId owner, Attribute attribute) = 0;
  virtual void dispose(ObjectId owner, Attribute attribute) = 0;

  static Immortal<Registry<Object<Keyval>>> registry;
};

/// The attributes of one communicator or datatype. If a keyval throws, its attribute stays as it was.
class Attributes {
 public:
  explicit Attributes(ObjectId owner) noexcept : owner_(owner) {}

  bool empty() const noexcept { return entries_.empty(); }
  /// Null if it is not set. The address holds until the attribute is erased.
  Attribute* find(const Keyval& keyval) noexcept {
    const auto found = entries_.find(keyval.id());
    return found == entries_.end() ? nullptr : &found->second.attribute;
  }

  void set(Keyval& keyval, Attribute attribute);
  void erase(Keyval& keyval);
  /// Erases all, the last set first.
  void clear();
  /// Fills a duplicate's. If a keyval throws, what was copied until then is disposed of.
  void copy_to(Attributes& duplicate);

 private:
  struct Entry {
    Ref<Keyval> keyval;
    Attribute attribute;
    std::uint64_t turn;
  };

  /// A snapshot, since callbacks may set and erase.
  std::vector<Ref<Keyval>> keyvals_in_order_set() const;

  ObjectId owner_;
  std::uint64_t turns_ = 0;
  std::map<ObjectId, Entry> entries_;
  std::map<ObjectId, Entry>::node_type spare_;  // of the one erased last, for the next to be set
};

}  // namespace weft
