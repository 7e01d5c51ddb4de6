#include <algorithm>

#include <weft/btl/plugin.hpp>
#include <weft/framework/catalog.hpp>

namespace weft::btl {
namespace {

const BuiltInKind registered{Kind::info};

}  // namespace

std::size_t eager_limit_for(const Job& job, const Settings& settings, const SizeParameter& parameter,
                            std::size_t suited) {
  if (settings.is_set(parameter)) return settings.get(parameter);
  return std::min(suited, std::max(64_MiB / static_cast<std::size_t>(job.size()), 128_KiB));
}

Offer open_transport(std::string_view name, const Settings& settings, Job& job) {
  return settings.catalog().candidate<Kind>(name).open(settings, job);
}

}  // namespace weft::btl
