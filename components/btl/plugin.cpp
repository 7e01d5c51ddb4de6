#include <weft/btl/plugin.hpp>
#include <weft/framework/catalog.hpp>

namespace weft::btl {
namespace {

const BuiltInKind registered{Kind::info};

}  // namespace

Offer open_transport(std::string_view name, const Settings& settings, Job& job) {
  return settings.catalog().candidate<Kind>(name).open(settings, job);
}

}  // namespace weft::btl
