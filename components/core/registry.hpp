#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include <weft/core/mpi_error.hpp>

namespace weft {

/// A small number that names a live object among those of its kind. Handles in both ABIs are made from it.
using ObjectId = std::uint32_t;

/// Finds objects of one kind by id. Ids count up from 0, and freed ones are used again. Guarded by the engine lock.
template <class T>
class Registry {
 public:
  /// What fits beside the kind in a 32-bit handle.
  static constexpr std::size_t capacity = std::size_t{1} << 26;

  ObjectId add(T* object) {
    if (!vacant_.empty()) {
      const ObjectId id = vacant_.back();
      vacant_.pop_back();
      objects_[id] = object;
      return id;
    }
    if (objects_.size() == capacity) {
      throw MpiError(ErrorClass::no_mem, "{} objects of this kind exist, which is the limit; free some", capacity);
    }
    objects_.push_back(object);
    vacant_.reserve(objects_.capacity());  // so that remove() never allocates
    return static_cast<ObjectId>(objects_.size() - 1);
  }

  void remove(ObjectId id) noexcept {
    objects_[id] = nullptr;
    vacant_.push_back(id);
  }

  /// Null unless `id` names a live object, so any number from a user or the wire may be given.
  T* find(std::size_t id) const noexcept { return id < objects_.size() ? objects_[id] : nullptr; }

 private:
  std::vector<T*> objects_;
  std::vector<ObjectId> vacant_;
};

/// Holds a value that is never destroyed, because programs call MPI from exit handlers and static destructors.
template <class T>
union Immortal {
  constexpr Immortal() : value() {}
  ~Immortal() {}  // NOLINT(modernize-use-equals-default): a defaulted one would be deleted
  T* operator->() noexcept { return &value; }
  T& operator*() noexcept { return value; }

  T value;
};

}  // namespace weft
