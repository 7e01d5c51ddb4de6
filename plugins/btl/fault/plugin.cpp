#include <chrono>
#include <utility>

#include <weft/btl/plugin.hpp>

#include "faulty_transport.hpp"

namespace weft::btl::fault {
namespace {

using namespace std::chrono_literals;

void check_not_itself(std::string_view name) {
  if (name == "fault") throw Error("the fault transport cannot wrap itself");
}

constexpr TextParameter transport{.name = "btl_fault_transport",
                                  .default_value = "tcp",
                                  .help = "The transport that really carries the fragments.",
                                  .must_match = true,
                                  .check = check_not_itself};
constexpr IntegerParameter seed{
    .name = "btl_fault_seed", .default_value = 1, .help = "Decides which fragments meet which faults."};
constexpr RealParameter drop{.name = "btl_fault_drop", .max = 1, .help = "Probability that a fragment is lost."};
constexpr RealParameter duplicate{
    .name = "btl_fault_duplicate", .max = 1, .help = "Probability that a fragment arrives twice."};
constexpr RealParameter reorder{.name = "btl_fault_reorder",
                                .max = 1,
                                .help = "Probability that a fragment is overtaken by the next few.",
                                .must_match = true};
constexpr RealParameter delay{
    .name = "btl_fault_delay", .max = 1, .help = "Probability that a fragment is held up, with those behind it."};
constexpr RealParameter corrupt{.name = "btl_fault_corrupt",
                                .max = 1,
                                .help = "Probability that a byte of a fragment's header or payload changes."};
constexpr DurationParameter max_delay{.name = "btl_fault_max_delay",
                                      .default_value = Faults{}.max_delay,
                                      .max = 24h,
                                      .help = "The longest that a delayed or reordered fragment is held."};
constexpr RealParameter cut{.name = "btl_fault_cut",
                            .max = 1,
                            .help = "Probability that a fragment finds its rail cut. A cut rail loses everything."};
constexpr DurationParameter cut_for{
    .name = "btl_fault_cut_for", .default_value = 2s, .max = 8760h, .help = "How long a rail stays cut."};
constexpr IntegerParameter cut_after{
    .name = "btl_fault_cut_after", .help = "How many fragments a rail is sure to carry at first, and after each cut."};
constexpr IntegerParameter cut_rail{.name = "btl_fault_cut_rail",
                                    .default_value = -1,
                                    .min = -1,
                                    .help = "The only rail that is ever cut, counting from 0; -1 for any rail."};

Offer open_fault(const Settings& settings, Job& job) {
  Offer inner = open_transport(settings.get(transport), settings, job);
  if (!inner) return Decline{fmt::format("{} cannot run: {}", settings.get(transport), inner.reason)};
  const Plan plan{
      .seed = static_cast<std::uint64_t>(settings.get(seed)),
      .faults = {.drop = settings.get(drop),
                 .duplicate = settings.get(duplicate),
                 .reorder = settings.get(reorder),
                 .delay = settings.get(delay),
                 .corrupt = settings.get(corrupt),
                 .max_delay = settings.get(max_delay)},
      .cuts = {.rate = settings.get(cut),
               .length = settings.get(cut_for),
               .after = static_cast<std::uint64_t>(settings.get(cut_after))},
      .cut_rail = settings.get(cut_rail),
  };
  return make_faulty(std::move(inner.product), job.rank(), plan);
}

}  // namespace

extern "C" const Plugin weft_plugin{
    .name = "fault",
    .summary = "Wraps another transport and damages its traffic, for tests",
    .priority = 90,
    .parameters = {transport, seed, drop, duplicate, reorder, delay, corrupt, max_delay, cut, cut_for, cut_after,
                   cut_rail},
    .only_when_named = true,
    .open = open_fault,
};

}  // namespace weft::btl::fault
