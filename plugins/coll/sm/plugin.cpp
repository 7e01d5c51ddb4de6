// The plugin, and how a communicator comes by its shared memory.

#include <memory>
#include <optional>

#include <weft/collective/plugin.hpp>
#include <weft/context/fatal.hpp>
#include <weft/framework/log.hpp>
#include <weft/pml/calls.hpp>

#include "streams.hpp"

namespace weft::collective::sm {
namespace {

constexpr IntegerParameter after_calls{
    .name = "coll_sm_after_calls",
    .default_value = 16,
    .max = 1'000'000,
    .help = "How many blocking collectives a communicator makes by messages before it sets up shared memory.",
    .must_match = true};
constexpr SizeParameter memory_limit{
    .name = "coll_sm_memory_limit",
    .default_value = 32_MiB,
    .help =
        "Most shared memory that a rank writes to for collectives. A communicator takes up to 521 KiB of it, and "
        "uses messages if any member has no more."};

/// What the communicators of a process share. Those that the program never frees outlive the plugin.
struct Commons {
  std::uint64_t after_calls;
  std::size_t boards_left;
  std::optional<Porter> porter;  // for as long as the plugin lives
};

/// One rank's claim on the memory limit.
class Allowance {
 public:
  explicit Allowance(Commons& commons) : commons_(commons) {
    if (commons.boards_left == 0) throw Error("{} is reached", memory_limit.name);
    --commons.boards_left;
  }
  ~Allowance() { ++commons_.boards_left; }
  Allowance(const Allowance&) = delete;
  Allowance& operator=(const Allowance&) = delete;

 private:
  Commons& commons_;
};

struct Membership {
  Membership(Commons& commons, const host::SharedFile& file, const Group& members, int rank)
      : allowance(commons), board(file.map(0, memory_size(members.size())), members, rank, *commons.porter) {}

  Allowance allowance;
  Board board;
  Streams streams{board};
};

/// What rank 0 tells the others.
struct Invitation {
  bool stands;
  host::Neighbourhood neighbourhood;
  host::SharedFile::Address file;
};

/// Runs one rank's part of a step in setting up. A failure is no error, since messages will do.
template <class Step>
bool attempt(Step step) {
  try {
    return step();
  } catch (const Error& error) {
    log::info("a communicator's collectives will use messages rather than shared memory: {}", error.what());
    return false;
  }
}

class SharedShortcut final : public Shortcut {
 public:
  SharedShortcut(std::shared_ptr<Commons> commons, Collectives& collectives, const Team& team) noexcept
      : commons_(std::move(commons)), collectives_(collectives), team_(team), next_try_(commons_->after_calls) {}

  bool run(const Call& call) override { return has_memory_for_next_call() && membership_->streams.run(call); }
  bool sit_out(const Call& call) override { return has_memory_for_next_call() && membership_->streams.sit_out(call); }
  void hear_of(const Call& call) noexcept override {
    if (membership_ != nullptr) membership_->streams.hear_of(call);
  }

 private:
  /// Memory that was short may have been freed since, so a communicator tries again, ever more rarely.
  static constexpr std::uint64_t patience = 64;

  bool has_memory_for_next_call() { return membership_ != nullptr || (calls_++ == next_try_ && set_up()); }

  /// Collective, and gives the same answer on every member.
  [[gnu::noinline]] bool set_up() {
    next_try_ = calls_ * patience;
    const Group& members = team_.group;
    std::optional<host::SharedFile> file;
    Invitation invitation{};
    if (team_.rank == 0) {
      invitation.stands = attempt([&] {
        if (!shares_memory_with_all()) return false;
        invitation.neighbourhood = host::Neighbourhood::of_this_process();
        invitation.file = file.emplace("weft-coll", memory_size(members.size())).address();
        return true;
      });
    }
    const Buffer invited = Buffer::of_bytes(&invitation, sizeof invitation);
    const bool is_invited = confer({Collective::bcast, invited, invited, 0}) && invitation.stands;

    std::unique_ptr<Membership> membership;
    const bool joined =
        is_invited && attempt([&] {
          if (invitation.neighbourhood != host::Neighbourhood::of_this_process() || !shares_memory_with_all())
            return false;
          if (!file) file.emplace(invitation.file);
          membership = std::make_unique<Membership>(*commons_, *file, members, team_.rank);
          return true;
        });
    struct {
      bool joined;
      bool has_heavy_fence;
    } all{joined, joined && commons_->porter->enable_heavy_fence()};
    const Buffer answers = Buffer::of_bytes(&all, sizeof all);
    const bool has_answers = confer({.what = Collective::allreduce,
                                     .send = answers,
                                     .receive = answers,
                                     .op = &Op::predefined(datatype::Reduction::band),
                                     .in_place = true});
    if (!joined || !membership->board.agree_to_open(has_answers && all.joined)) return false;
    if (!has_answers || !all.has_heavy_fence) membership->board.fence_every_post();
    membership_ = std::move(membership);
    return true;
  }

  /// Returns false if the call fails, as when a member is lost. This rank then still has to take its part in the rest.
  bool confer(const Call& call) try {
    collectives_.run_by_messages(team_, call);
    return true;
  } catch (const MpiError&) {
    if (errors_are_fatal(collectives_.context())) throw;
    return false;
  }

  bool shares_memory_with_all() const {
    for (int rank = team_.size(); rank-- > 0;) {
      if (rank != team_.rank && !pml::selected->shares_memory_with(team_.group.world_rank(rank))) return false;
    }
    return true;
  }

  std::shared_ptr<Commons> commons_;
  Collectives& collectives_;
  Team team_;
  std::unique_ptr<Membership> membership_;
  std::uint64_t calls_ = 0;
  std::uint64_t next_try_;
};

class SharedMemory final : public Provider {
 public:
  explicit SharedMemory(const Settings& settings) : commons_(std::make_shared<Commons>()) {
    commons_->porter.emplace();
    commons_->after_calls = settings.get(after_calls);
    commons_->boards_left = settings.get(memory_limit) / (sizeof(Lane) + ring_size);
  }
  ~SharedMemory() override { commons_->porter.reset(); }

  std::unique_ptr<Shortcut> shortcut_for(Collectives& collectives, const Team& team) override {
    if (team.remote != nullptr || team.size() == 1 || team.size() > Streams::max_ranks) return nullptr;
    return std::make_unique<SharedShortcut>(commons_, collectives, team);
  }

 private:
  std::shared_ptr<Commons> commons_;
};

Offer<Provider> open(const Settings& settings) { return std::make_unique<SharedMemory>(settings); }

}  // namespace

extern "C" const Plugin weft_plugin{
    .name = "sm",
    .summary = "Blocking collectives straight through shared memory",
    .priority = 80,
    .parameters = {after_calls, memory_limit},
    .open = open,
};

}  // namespace weft::collective::sm
