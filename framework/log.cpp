#include <atomic>

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <weft/framework/log.hpp>

namespace weft::log {
namespace {

std::atomic<Level> threshold = Level::warning;
std::atomic<int> own_rank = -1;

/// Never registered, since spdlog's registry belongs to the program. Never destroyed, since exit handlers may log.
spdlog::logger& logger() {
  static spdlog::logger* const instance = [] {
    auto* made = new spdlog::logger("weft", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made->set_pattern("%v");
    made->set_level(spdlog::level::trace);
    return made;
  }();
  return *instance;
}

}  // namespace

void set_level(Level level) noexcept { threshold = level; }
bool enabled(Level level) noexcept { return level >= threshold && level != Level::off; }
void set_rank(int rank) noexcept { own_rank = rank; }

void write(Level level, std::string_view text) noexcept {
  if (!enabled(level)) return;
  constexpr std::array levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn, spdlog::level::err};
  const auto theirs = levels[static_cast<std::size_t>(level)];
  const int rank = own_rank;
  const std::string prefix = rank < 0 ? "weft" : fmt::format("weft[{}]", rank);
  logger().log(theirs, fmt::format("{}: {}: {}", prefix, spdlog::level::to_string_view(theirs), text));
}

void warn_for_job(std::string_view text) noexcept { write(own_rank > 0 ? Level::info : Level::warning, text); }

}  // namespace weft::log
