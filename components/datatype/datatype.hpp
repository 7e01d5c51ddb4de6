#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>

#include <weft/core/object.hpp>
#include <weft/datatype/predefined.hpp>

namespace weft::datatype {

struct Description;

/// A type map, with what messages need of it close at hand, and the state that a handle to it has. That state is
/// guarded by the engine lock.
class Datatype : public Object<Datatype> {
 public:
  static Immortal<Registry<Object<Datatype>>> registry;

  /// Walks over a type recurse, so its depth is limited.
  static constexpr int max_depth = 4096;

  /// Throws if the extent overflows or the type is nested too deeply.
  explicit Datatype(Ref<const Description> description);
  ~Datatype();

  std::size_t size() const noexcept { return size_; }
  std::ptrdiff_t extent() const noexcept { return extent_; }
  std::ptrdiff_t lower_bound() const noexcept { return lower_bound_; }
  std::ptrdiff_t true_lower_bound() const noexcept { return true_lower_bound_; }
  std::ptrdiff_t true_extent() const noexcept { return true_extent_; }

  /// The largest count whose packed bytes lie in memory as one run, in order: 0, 1 or any.
  std::size_t contiguous_count() const noexcept { return contiguous_count_; }

  bool committed() const noexcept { return committed_; }
  void commit() noexcept { committed_ = true; }

  /// Whether it is one of `Predefined`.
  bool named() const noexcept { return id() < predefined_count; }
  /// The one predefined type that it is made of, if there is only one. A pair type is made of itself.
  std::optional<Predefined> basis() const noexcept { return basis_; }

  const Description& description() const noexcept { return *description_; }

  const std::string& name() const noexcept { return name_; }
  void set_name(std::string name) { name_ = std::move(name); }

  /// A new object with the same description, committed if this one is.
  Ref<Datatype> copy() const;

 private:
  std::size_t size_;
  std::size_t contiguous_count_ = 0;
  std::ptrdiff_t true_lower_bound_;
  std::ptrdiff_t extent_;
  bool committed_ = false;
  std::optional<Predefined> basis_;
  int depth_ = 0;
  std::ptrdiff_t lower_bound_;
  std::ptrdiff_t true_extent_;
  Ref<const Description> description_;
  std::string name_;
};

/// Filled when the library is loaded, before its other static objects are made. They are never freed.
extern std::array<Datatype*, predefined_count> predefined_types;

inline Datatype& predefined(Predefined type) noexcept { return *predefined_types[static_cast<std::size_t>(type)]; }

}  // namespace weft::datatype
