// What a stranger or a damaged stream can put on a connection: no greeting may pass without the secret, and frames
// must come out the same however the bytes are cut up.
#include "fuzzing.hpp"
#include "greeting.hpp"
#include "stream.hpp"

namespace weft::fuzz {
namespace {

using Data = std::vector<std::byte>;

class Recorder final : public btl::Receiver {
 public:
  void arrived(btl::Peer /*from*/, Bytes header, Bytes payload) override {
    require(!header.empty() && header.size() <= btl::max_header_size, "a header has a size that a sender can give it");
    for (const Bytes part : {header, payload}) parts.emplace_back(part.begin(), part.end());
  }
  std::byte* destination(btl::Peer /*from*/, Bytes /*header*/, std::size_t size) override {
    return size % 2 == 0 ? nullptr : (place_ = Data(size)).data();
  }
  void failed(btl::Peer /*peer*/, btl::Path& /*path*/, std::string_view /*reason*/) override {}

  std::vector<Data> parts;

 private:
  Data place_;
};

/// Writes the stream a piece at a time, for as long as `read(socket)` returns true.
template <class Read>
void feed(Bytes stream, std::size_t piece, Read read) {
  const auto ends = socket_pair();
  while (!stream.empty()) {
    const ssize_t written = send(ends[0].get(), stream.data(), std::min(piece, stream.size()), 0);
    require(written > 0, "the reader has made room");
    stream = stream.subspan(written);
    if (!read(ends[1].get())) return;
  }
}

std::vector<Data> frames_of(Bytes stream, std::size_t piece) {
  using Status = tcp::Inbox::Status;
  static tcp::Buffers buffers;
  tcp::Inbox inbox(buffers, 0);
  Recorder recorder;
  feed(stream, piece, [&](int socket) {
    Status status = Status::more;
    while (status == Status::more || status == Status::some) status = inbox.read(socket, recorder);
    return status == Status::nothing;
  });
  return std::move(recorder.parts);
}

void greet(Bytes stream, std::size_t piece) {
  using Status = tcp::GreetingReader::Status;
  tcp::GreetingReader reader;
  feed(stream, piece, [&](int socket) {
    const Status status = reader.read(socket, {std::byte{0x5e}, std::byte{0xc7}});
    require(status != Status::genuine, "a stranger is turned away");
    return status == Status::incomplete;
  });
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  Input input(data, size);
  const std::size_t piece = 3 + input.below(250);
  Data stream;
  const auto append = [&](Bytes bytes) { stream.insert(stream.end(), bytes.begin(), bytes.end()); };
  while (!input.empty()) {
    // The fuzzer would not find a prefix's check by itself.
    const std::size_t header_size = input.below(256);
    const std::size_t payload_size = input.below(16) == 0 ? input.take<std::uint32_t>() >> 8 : input.below(256);
    const std::size_t choice = input.below(8);
    if (choice == 1) append(bytes_of(tcp::Greeting().protocol));
    if (choice > 1) append(bytes_of(tcp::Prefix(header_size, payload_size)));
    append(input.bytes(header_size + payload_size % 256));
  }
  greet(stream, piece);
  require(frames_of(stream, piece) == frames_of(stream, 32_KiB), "frames do not depend on how they were cut up");
  return 0;
}

}  // namespace weft::fuzz
