// An observer that prints each event of the program's own messages, as "RANK TAG EVENT".
#include <weft/observer/observer.hpp>

namespace weft::observer {
namespace {

class Recorder final : public Observer {
 public:
  explicit Recorder(int rank) : rank_(rank) {}

  void on(Event event, const Transfer& transfer) noexcept override {
    if (transfer.envelope.channel() == Channel::collective) return;
    lines_ += fmt::format("{} {} {}\n", rank_, transfer.envelope.tag, name_of(event));
  }
  std::string finish() override { return lines_; }
  void gather(int /*rank*/, std::string_view part) override { fmt::print("{}", part); }
  void report() override {}

 private:
  int rank_;
  std::string lines_;
};

Offer open(const Settings& /*settings*/, Place place) { return std::make_unique<Recorder>(place.rank); }

}  // namespace

extern "C" const Plugin weft_plugin{
    .name = "recorder", .summary = "Prints events", .only_when_named = true, .open = open};

}  // namespace weft::observer
