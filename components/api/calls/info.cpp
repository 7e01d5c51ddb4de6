#include <array>
#include <climits>
#include <fstream>
#include <span>
#include <string>
#include <vector>

#include <fmt/format.h>
#include <unistd.h>

#include <weft/api/calls/arguments.hpp>
#include <weft/api/calls/info.hpp>
#include <weft/communicator/world.hpp>
#include <weft/framework/host_name.hpp>

namespace weft::api {
namespace {

std::vector<std::string> own_command_line() {
  std::vector<std::string> words;
  std::ifstream file("/proc/self/cmdline");
  for (std::string word; std::getline(file, word, '\0');) words.push_back(word);
  return words;
}

/// The keys whose values are the same before MPI_Init and after it.
Ref<Info> describe_process(std::span<const std::string> command_line) {
  auto info = make_ref<Info>();
  const auto set = [&](std::string_view key, std::string_view value) {
    info->set(key, value.substr(0, Info::longest_value));
  };
  if (!command_line.empty()) set("command", command_line.front());
  if (command_line.size() > 1) set("argv", fmt::format("{}", fmt::join(command_line.subspan(1), " ")));
  set("host", host_name());
  set("arch", describe_host().machine);
  if (std::array<char, PATH_MAX> folder{}; getcwd(folder.data(), folder.size()) != nullptr) set("wdir", folder.data());
  return info;
}

}  // namespace

Ref<Info> environment_info() {
  constexpr std::array levels{"MPI_THREAD_SINGLE", "MPI_THREAD_FUNNELED", "MPI_THREAD_SERIALIZED",
                              "MPI_THREAD_MULTIPLE"};
  Ref<Info> info = describe_process(own_command_line());
  info->set("maxprocs", std::to_string(world::comm_world->size()));
  info->set("thread_level", levels[static_cast<std::size_t>(world::thread_level)]);
  return info;
}

void info_create_env(int argc, char** argv, Ref<Info>& info) {
  info =
      describe_process(argc > 0 && argv != nullptr ? std::vector<std::string>(argv, argv + argc) : own_command_line());
}

void info_get_string(const Info& info, std::string_view key, int& room, char* value, bool& found) {
  non_negative<ErrorClass::arg>(room, "buflen");
  const auto text = info.get(key);
  found = text.has_value();
  if (!found) return;
  if (room > 0) copy_string(*text, &pointee(value, "value"), room);
  room = static_cast<int>(text->size()) + 1;
}

void info_get_nthkey(const Info& info, int position, char* key) {
  if (position < 0 || static_cast<std::size_t>(position) >= info.size()) {
    throw MpiError(ErrorClass::arg, "n is {}, but the info object has {} keys", position, info.size());
  }
  copy_string(info.key(position), &pointee(key, "key"), Info::longest_key + 1);
}

void info_get(const Info& info, std::string_view key, int length, char* value, bool& found) {
  const auto text = info.get(key);
  found = text.has_value();
  if (found) copy_string(*text, &pointee(value, "value"), static_cast<std::size_t>(length) + 1);
}

void info_get_valuelen(const Info& info, std::string_view key, int& length, bool& found) {
  const auto text = info.get(key);
  found = text.has_value();
  if (found) length = static_cast<int>(text->size());
}

}  // namespace weft::api
