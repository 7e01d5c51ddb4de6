#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <weft/core/object.hpp>
#include <weft/datatype/predefined.hpp>

namespace weft::datatype {

class Datatype;
class Layout;
struct Recipe;

/// The sums and bounds of a type map.
struct Shape {
  std::ptrdiff_t size = 0;
  std::ptrdiff_t external_size = 0;  // in external32
  std::ptrdiff_t elements = 0;       // basic ones, of which a pair has two
  std::ptrdiff_t alignment = 1;      // a power of two
  std::ptrdiff_t data_begin = 0;     // both 0 if there is no data
  std::ptrdiff_t data_end = 0;
  std::optional<std::ptrdiff_t> lower_marker;
  std::optional<std::ptrdiff_t> upper_marker;

  std::ptrdiff_t lower_bound() const noexcept {
    if (lower_marker) return *lower_marker;
    return upper_marker ? std::min(data_begin, *upper_marker) : data_begin;
  }
  /// Without an upper marker, it is rounded up to the alignment. Throws if it overflows.
  std::ptrdiff_t extent() const;
};

/// A compiled layout, and where its origin lies. Without a layout it stands for no bytes.
struct Placement {
  std::ptrdiff_t offset = 0;
  std::shared_ptr<const Layout> layout;
};

/// A stretch of a type signature.
struct Member {
  Ref<const Datatype> type;
  std::ptrdiff_t count;
};

/// All that a datatype says about memory.
struct TypeMap {
  Shape shape;
  Placement placement;
  std::vector<Member> signature;    // what has data, in packed order; empty for a basic type
  std::optional<Predefined> basis;  // the predefined type that all the data is of, if there is only one
};

/// A type map, with the state that a handle to it has. Guarded by the engine lock.
class Datatype : public Object<Datatype> {
 public:
  static Immortal<Registry<Object<Datatype>>> registry;

  /// Walks over a type recurse, so its depth is limited.
  static constexpr int max_depth = 4096;

  /// Throws if the extent overflows or the type is nested too deeply.
  explicit Datatype(std::shared_ptr<const TypeMap> map, std::shared_ptr<const Recipe> recipe);

  std::size_t size() const noexcept { return size_; }
  std::ptrdiff_t extent() const noexcept { return extent_; }
  std::ptrdiff_t lower_bound() const noexcept { return map_->shape.lower_bound(); }
  std::ptrdiff_t true_lower_bound() const noexcept { return true_lower_bound_; }
  std::ptrdiff_t true_extent() const noexcept { return map_->shape.data_end - true_lower_bound_; }

  /// The largest count whose packed bytes lie in memory as one run, in order: 0, 1 or any.
  std::size_t contiguous_count() const noexcept { return contiguous_count_; }

  bool committed() const noexcept { return committed_; }
  void commit() noexcept { committed_ = true; }

  /// Whether it is one of `Predefined`.
  bool named() const noexcept { return id() < predefined_count; }
  /// Whether the library owns it: a named type, or one chosen by Fortran precision and range.
  bool permanent() const noexcept;
  /// The one predefined type that it is made of, if there is only one. A pair type is made of itself.
  std::optional<Predefined> basis() const noexcept { return map_->basis; }

  const TypeMap& map() const noexcept { return *map_; }
  const Recipe& recipe() const noexcept { return *recipe_; }

  const std::string& name() const noexcept { return name_; }
  void set_name(std::string name) { name_ = std::move(name); }

  /// A new object with the same type map and the given history, committed if this one is.
  Ref<Datatype> copy(Recipe recipe) const;
  /// The same, with this one's history.
  Ref<Datatype> copy() const;

 private:
  std::size_t size_;
  std::size_t contiguous_count_ = 0;
  std::ptrdiff_t true_lower_bound_;
  std::ptrdiff_t extent_;
  bool committed_ = false;
  int depth_ = 0;
  std::shared_ptr<const TypeMap> map_;
  std::shared_ptr<const Recipe> recipe_;
  std::string name_;
};

/// Filled when the library is loaded, before its other static objects are made. They are never freed.
extern std::array<Datatype*, predefined_count> predefined_types;

inline Datatype& predefined(Predefined type) noexcept { return *predefined_types[static_cast<std::size_t>(type)]; }

}  // namespace weft::datatype
