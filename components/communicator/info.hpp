#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>

#include <weft/core/object.hpp>

namespace weft {

/// Text values by key, with the keys in the order in which they were first set. Usable before MPI_Init.
class Info final : public Object<Info> {
 public:
  /// The longest key and value that both ABIs can give back.
  static constexpr std::size_t longest_key = 255;
  static constexpr std::size_t longest_value = 1024;

  Info();
  ~Info();

  std::size_t size() const noexcept;
  std::string_view key(std::size_t position) const noexcept;
  /// Valid until the key is set again or erased.
  std::optional<std::string_view> get(std::string_view key) const;

  void set(std::string_view key, std::string_view value);
  /// Throws if there is no such key.
  void erase(std::string_view key);
  Ref<Info> copy() const;

  static Immortal<Registry<Object<Info>>> registry;

 private:
  struct Entries;
  std::unique_ptr<Entries> entries_;
};

}  // namespace weft
