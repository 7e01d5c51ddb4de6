#pragma once

#include <cstdint>
#include <utility>

#include <boost/smart_ptr/intrusive_ptr.hpp>

#include <weft/core/registry.hpp>

namespace weft {

/// Base of everything that a user holds a handle to: an id and a reference count, both guarded by the engine lock.
///
/// `T` declares `static Immortal<Registry<Object<T>>> registry;` and defines it in one source file, so that every
/// shared object sees the same one.
template <class T>
class Object {
 public:
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;

  ObjectId id() const noexcept { return id_; }
  static T* find(std::size_t id) noexcept { return static_cast<T*>(T::registry->find(id)); }

  void retain() const noexcept { ++references_; }
  void release() const noexcept {
    if (--references_ == 0) [[unlikely]] {
      destroy();
    }
  }

 protected:
  Object() : id_(T::registry->add(this)) {}
  ~Object() { T::registry->remove(id_); }

 private:
  [[gnu::noinline]] void destroy() const noexcept { delete static_cast<const T*>(this); }

  friend void intrusive_ptr_add_ref(const Object* object) noexcept { object->retain(); }
  friend void intrusive_ptr_release(const Object* object) noexcept { object->release(); }

  ObjectId id_;
  mutable std::uint32_t references_ = 0;
};

template <class T>
using Ref = boost::intrusive_ptr<T>;

template <class T, class... Args>
Ref<T> make_ref(Args&&... args) {
  return Ref<T>(new T(std::forward<Args>(args)...));
}

}  // namespace weft
