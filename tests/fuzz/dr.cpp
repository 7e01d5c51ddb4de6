// dr's frames. A channel with records in flight is given any frame at all, mostly with a checksum that fits it.
// Nothing with a wrong checksum may be delivered.
#include "channel.hpp"
#include "fuzzing.hpp"

namespace weft::fuzz {
namespace {

using namespace pml::dr;

/// Takes everything, in small pieces, and delivers nothing.
class Drain final : public btl::Path {
 public:
  Drain() : Path({}) {}
  std::string name() const override { return "drain"; }
  btl::Room reserve(std::size_t /*header_size*/, std::size_t payload_size) override {
    return {btl::Outcome::done, header_.data(), {payload_.data(), std::min(payload_size, payload_.size())}};
  }
  void commit() override {}

 private:
  std::array<std::byte, btl::max_header_size> header_{};
  std::array<std::byte, 200> payload_{};
};

class Subject final : public Channel {
 public:
  using Channel::Channel;

  Time time;

 private:
  Time now() const override { return time; }
  void needs_poll(bool /*at_once*/) override {}
  void rail_changed(const Rail& /*rail*/) override {}
  void gave_up(std::string_view /*tried*/) override {}
};

void send_record(Subject& channel, std::size_t size) {
  const btl::Room room = channel.reserve(pml::Traffic::ordered, 8, size);
  if (room.outcome == btl::Outcome::done) channel.commit(pml::Traffic::ordered, room);
}

template <class Deliver>
void forge(Subject& channel, Input& input, Sequence first, Deliver deliver) {
  const auto any_number = [&] { return input.below(8) == 0 ? input.take<Sequence>() : first + input.below(40); };
  auto frame = input.take<Frame>();
  frame.sequence = any_number();
  frame.acknowledged = any_number();
  frame.kind = static_cast<Frame::Kind>(input.below(6));
  std::vector<std::byte> header = input.bytes(sizeof frame + input.below(24));
  const std::vector<std::byte> payload = input.bytes(input.below(160));
  frame.header_size = static_cast<std::uint8_t>(header.size());
  frame.payload_checksum = crc32c(payload);
  store(header.data(), frame);
  store(header.data(), checksum_of(header, payload.size()));

  const bool damaged = input.below(8) == 0;
  if (damaged) header[input.below(header.size())] ^= std::byte{1} << input.below(8);
  channel.arrived(header, payload, [&](Bytes /*inner*/, Bytes /*data*/) {
    require(!damaged, "a damaged frame delivers nothing");
    deliver();
  });
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  Input input(data, size);
  std::array<Drain, 2> rails;
  Stores stores;
  const Sequence first = -static_cast<Sequence>(input.below(20));
  Subject channel(stores, {{&rails[0], &rails[1]}}, std::chrono::seconds(10), first);
  for (std::size_t frames = 0, deliveries = 0; !input.empty();) {
    const std::size_t choice = input.below(8);
    if (choice == 0) send_record(channel, input.below(600));
    if (choice == 1) channel.poll(channel.time += std::chrono::milliseconds(input.below(2000)));
    if (choice == 2) channel.failed(rails[input.below(rails.size())], "cut");
    if (choice <= 2) continue;
    ++frames;
    forge(channel, input, first, [&] { require(++deliveries <= frames, "no more is delivered than has come"); });
  }
  return 0;
}

}  // namespace weft::fuzz
