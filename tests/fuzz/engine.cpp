// The engine's headers. Two engines exchange real traffic, whose fragments are changed, repeated, reordered and forged.
// No buffer may be overrun, and every request must end once the peer is given up.
#include <set>

#include <weft/pml/sequencer.hpp>

#include "../components/pml/bench.hpp"
#include "fuzzing.hpp"

namespace weft::fuzz {
namespace {

using namespace pml;
using namespace pml::test;

class Trial {
 public:
  explicit Trial(Input& input)
      : input_(input),
        bench_({.eager_limit = 1000,
                .max_payload = 256,
                .in_place_from = input.below(2) == 0 ? btl::never : 100,
                .remote_access = static_cast<btl::RemoteAccess>(input.below(3))},
               {2, 4_KiB, static_cast<RemoteProtocol>(input.below(3))}) {
    for (Side* side : {&bench_.sender, &bench_.receiver}) {
      side->out.remote_access_fails = true;  // the bench's keys are bare pointers
      side->out.mapped = input.below(2) == 0;
    }
  }

  void step() {
    const bool swapped = input_.below(2) == 0;
    Side& side = swapped ? bench_.receiver : bench_.sender;
    Side& other = swapped ? bench_.sender : bench_.receiver;
    switch (input_.below(8)) {
      case 0:
        return start(side, Kind::standard_send);
      case 1:
        return start(side, Kind::synchronous_send);
      case 2:
        return start(side, Kind::receive);
      case 3:
        return cancel();
      case 4:
        return tamper(side.out.in_flight);
      case 5:
        return side.out.in_flight.push_back({input_.bytes(1 + input_.below(btl::max_header_size)), any_data()});
      case 6:
        return announce(side, other);
      default:
        side.step(other);
    }
  }

  void end() {
    for (Side* side : {&bench_.sender, &bench_.receiver}) side->engine.lose(1 - side->rank, ": the trial is over");
    bench_.settle();
    for (const Started& started : started_) {
      require(started.request->is_complete(), "nothing waits for a lost peer");
      started.request->retire();
    }
  }

 private:
  struct Started {
    Side* side;
    Request* request;
    Data buffer;
  };

  Data any_data() { return Data(input_.below(256) * 3 >> input_.below(8) << input_.below(3)); }

  void start(Side& side, Kind kind) {
    Data buffer = any_data();
    Request& request = side.start(side.prepare(kind, buffer, static_cast<int>(input_.below(2))));
    started_.push_back({&side, &request, std::move(buffer)});
  }

  void cancel() {
    if (started_.empty()) return;
    const Started& started = started_[input_.below(started_.size())];
    started.side->engine.cancel(*started.request);
  }

  void tamper(std::deque<Wire::Fragment>& fragments) {
    if (fragments.empty()) return;
    Wire::Fragment& fragment = fragments[input_.below(fragments.size())];
    switch (input_.below(4)) {
      case 0:
        return fragments.push_back({fragment.header, fragment.payload});
      case 1:
        return std::swap(fragment, fragments.front());
      case 2:
        return fragment.payload.resize(any_data().size());
      default:
        fragment.header[input_.below(fragment.header.size())] = input_.take<std::byte>();
    }
  }

  /// Delivers one fragment as a stream does, which first asks where the payload belongs.
  static void announce(Side& to, Side& from) {
    if (from.out.in_flight.empty()) return;
    const Wire::Fragment fragment = std::move(from.out.in_flight.front());
    from.out.in_flight.pop_front();
    Bytes payload = fragment.payload;
    if (std::byte* place = to.engine.destination(from.rank, fragment.header, payload.size())) {
      std::ranges::copy(payload, place);
      payload = {place, payload.size()};
    }
    to.engine.arrived(from.rank, fragment.header, payload);
    if (fragment.sent != nullptr) fragment.sent->completed(true);
  }

  Input& input_;
  Bench bench_;
  std::vector<Started> started_;
};

/// What ob1 and uniq read of a header before the engine does. Numbers come in any order, twice or never.
void resequence(Input input) {
  std::uint32_t next = -static_cast<std::uint32_t>(input.below(8));
  Sequencer sequencer(next);
  std::set<std::uint32_t> seen;
  for (int fragments = 0; fragments < 32 && !input.empty(); ++fragments) {
    auto common = input.take<wire::Common>();
    if (common.type == wire::Type::brief) common.type = wire::Type::whole;  // its number lies elsewhere
    common.sequence = next + common.sequence % 8 - 2;
    const Bytes whole = bytes_of(common);
    const Data header(whole.begin(), whole.end() - (input.below(8) == 0 ? 1 : 0));
    const auto is_numbered = [](Bytes bytes) {
      return bytes.size() == sizeof(wire::Common) && (load<wire::Common>(bytes.data()).flags & wire::sequenced) != 0;
    };
    if (is_numbered(header)) seen.insert(common.sequence);
    sequencer.arrived(header, header, [&](Bytes delivered, Bytes payload) {
      require(std::ranges::equal(delivered, payload), "a payload stays with its header");
      require(!is_numbered(delivered) || load<wire::Common>(delivered.data()).sequence == next++, "order is restored");
    });
    require(!seen.contains(next), "nothing is held back once its turn has come");
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  Input input(data, size);
  Trial trial(input);
  while (!input.empty()) trial.step();
  trial.end();
  resequence(Input(data, size));
  return 0;
}

}  // namespace weft::fuzz
