// One shared object that plays many plugins: a copy named sample_NAME.so is the plugin NAME, and behaves as named.
#include <dlfcn.h>

#include "sample.hpp"

namespace {

using namespace sample;

std::string_view own_name() {
  Dl_info self{};
  ::dladdr(reinterpret_cast<void*>(&own_name), &self);
  const std::string_view path = self.dli_fname;
  const std::string_view file = path.substr(path.rfind('_') + 1);
  return file.substr(0, file.find('.'));
}

Offer<std::string> open_sample(const Settings& /*settings*/) {
  const std::string_view name = own_name();
  if (name == "declines") return Decline{"no such hardware"};
  if (name == "throws") throw std::runtime_error("the device is on fire");
  auto product = std::make_unique<std::string>(name);
  if (name == "adjusts") return {std::move(product), 77};
  return product;
}

void check_full(const Settings& settings) {
  if (settings.get(flag) && settings.get(count) == 0) throw Error("the flag needs a count");
}

const std::initializer_list<Declaration> every_type{flag,  count, share,  limit,  delay,
                                                    label, mode,  output, banned, ports};
const std::initializer_list<Declaration> bad_default{IntegerParameter{.name = "sample_unsound_count", .min = 1}};

Plugin<Kind> describe(std::string_view name) {
  Plugin<Kind> plugin{.name = name, .summary = "A sample", .priority = 10, .open = open_sample};
  if (name == "full" || name == "trespasses") plugin.parameters = every_type;
  if (name == "full") plugin.check = check_full;
  if (name == "unsound") plugin.parameters = bad_default;
  if (name == "high") plugin.priority = 50;
  if (name == "shy") plugin.only_when_named = true;
  if (name == "twin") plugin.name = "full";
  if (name == "old") plugin.stamp.interface_version = "0.0.1";
  if (name == "alien") plugin.stamp.kind = "alien";
  if (name == "ancient") plugin.stamp.layout = 0;
  if (name == "idle") plugin.open = nullptr;
  if (name == "explodes") throw std::runtime_error("a constructor failed");
  return plugin;
}

}  // namespace

extern "C" const Plugin<Kind> weft_plugin = describe(own_name());
