// The descriptor that every plugin exports, and how a component defines a kind of plugin.
//
// A kind is a type with two members, and one BuiltInKind in a source file of its component:
//
//   struct Kind {
//     static constexpr KindInfo info{.name = "coll", .help = "Collective plugins to use."};
//     using Factory = Offer<Module>(const Settings&, Communicator&);
//   };
//   using Plugin = weft::Plugin<Kind>;
//
//   const BuiltInKind registered{Kind::info};
#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <weft/framework/error.hpp>
#include <weft/framework/parameter.hpp>
#include <weft/framework/settings.hpp>
#include <weft/framework/version.hpp>

namespace weft {

struct KindInfo {
  std::string_view name;                         ///< Also the name of the list parameter that selects among them.
  std::string_view interface_version = version;  ///< A plugin built for any other is refused.
  std::string_view help;                         ///< For the list parameter.
  bool must_match = false;                       ///< The list and the priorities must be equal on all ranks.
};

/// Makes a kind known to every process that links libweft.so. Define one at namespace scope.
struct BuiltInKind {
  explicit BuiltInKind(const KindInfo& kind);
};

/// A factory's answer when its plugin cannot run here, which is no fault: `return Decline{"no RDMA device"};`
struct Decline {
  std::string reason;
};

/// What a factory returns: a product, or the reason that there is none.
template <class Product>
struct Offer {
  /// `suggested` replaces the descriptor's priority, unless the user set one.
  template <class Made>
  Offer(std::unique_ptr<Made> made, std::optional<int> suggested = {})
      : product(std::move(made)), priority(suggested) {}
  Offer(Decline decline) : reason(std::move(decline.reason)) {}

  explicit operator bool() const noexcept { return product != nullptr; }

  std::unique_ptr<Product> product;
  std::optional<int> priority;  ///< Candidate::open() fills in the effective one.
  std::string reason;
};

/// The start of every descriptor. `layout` comes first for ever, and changes whenever Plugin or Declaration does.
struct Stamp {
  std::uint64_t layout = 0x5745'4654'0000'0001;  // "WEFT", 1
  std::string_view kind;
  std::string_view interface_version;
};

/// Exported once by each plugin, as `extern "C" const weft::KIND::Plugin weft_plugin{...};`
template <class Kind>
struct Plugin {
  Stamp stamp{.kind = Kind::info.name, .interface_version = Kind::info.interface_version};
  std::string_view name;  ///< Lower-case letters, digits and underscores.
  std::string_view summary;
  int priority = 0;                               ///< The default of KIND_NAME_priority. The highest wins.
  std::initializer_list<Declaration> parameters;  ///< Each name starts with KIND_NAME_.
  bool only_when_named = false;                   ///< Runs only if its kind's list names it.
  bool protects = false;                          ///< Guards against faults, so `weft tune` never trades it for speed.
  bool always_listed = false;                     ///< Has no rival, so `weft compare` puts it in every list it tries.
  /// Throws an Error if the plugin's values contradict each other. Run when settings are loaded, if any of them is set.
  void (*check)(const Settings&) = nullptr;
  typename Kind::Factory* open = nullptr;
};

/// Stands for the kind of a descriptor that has just been loaded.
struct AnyKind {
  static constexpr KindInfo info{};
  using Factory = void();
};

}  // namespace weft
