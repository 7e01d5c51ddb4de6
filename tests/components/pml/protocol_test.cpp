#include <random>
#include <thread>

#include <gtest/gtest.h>

#include "bench.hpp"

namespace weft::pml::test {
namespace {

using btl::RemoteAccess;
using request::BufferedSpace;
using wire::Type;
using Kinds = std::vector<Type>;

/// Sends one message to a posted receive, and checks that it arrives.
void transfer(Bench& bench, std::size_t size, Kind kind = Kind::standard_send) {
  const Data out = pattern(size);
  Data in(size);
  Request& receive = bench.receiver.receive(in);
  Request& send = bench.sender.send(out, kind);
  bench.settle();
  ASSERT_TRUE(send.is_complete() && receive.is_complete());
  EXPECT_EQ(receive.status.bytes, size);
  EXPECT_EQ(in, out);
  finish(send);
  finish(receive);
}

/// Polls one side only, for long enough that it stops waiting for the other.
void outwait(Side& side) {
  for (int round = 0; round < 4; ++round) {
    side.engine.poll();
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
}

btl::Traits with(RemoteAccess access) { return {.eager_limit = 1000, .max_payload = 256, .remote_access = access}; }

TEST(Protocol, APeerIsExpectedFromExactlyWhileSomethingWaitsForIt) {
  Bench bench({.eager_limit = 1000, .max_payload = 256, .shared_memory = true});
  Engine& receiver = bench.receiver.engine;
  transfer(bench, 10, Kind::standard_send);
  EXPECT_FALSE(receiver.expects_from(0));

  const Data out = pattern(5000, 1);
  Data in(out.size());
  Request& receiving = bench.receiver.receive(in);
  EXPECT_TRUE(receiver.expects_from(0));
  Request& sending = bench.sender.send(out);
  bench.receiver.step(bench.sender);
  EXPECT_TRUE(receiver.expects_from(0)) << "it is matched, but has not all come";
  EXPECT_TRUE(bench.sender.engine.expects_from(1));
  bench.settle();
  finish(sending);
  finish(receiving);
  EXPECT_FALSE(receiver.expects_from(0));
  EXPECT_FALSE(bench.sender.engine.expects_from(1));

  EXPECT_EQ(receiver.find(bench.receiver.route().incoming()), nullptr);
  EXPECT_TRUE(receiver.expects_from(0));
}

TEST(Protocol, AProbeThatHasMissedFindsWhatComesLater) {
  Bench bench;
  const Data out = pattern(10, 1);
  for (const int tag : {1, 2}) {
    EXPECT_EQ(bench.receiver.engine.find(bench.receiver.route(2).incoming()), nullptr);
    finish(bench.sender.send(out, Kind::standard_send, tag));
    bench.settle();
  }
  EXPECT_NE(bench.receiver.engine.find(bench.receiver.route(2).incoming()), nullptr);
}

TEST(Protocol, EachSizeTakesItsOwnExchange) {
  struct Case {
    std::size_t size;
    Kind kind;
    Kinds sent, answered;
  };
  for (const Case& each : std::vector<Case>{
           {0, Kind::standard_send, {Type::whole}, {}},
           {256, Kind::standard_send, {Type::whole}, {}},
           {1000, Kind::standard_send, {Type::opening, Type::continuation}, {}},
           {1001, Kind::standard_send, {Type::opening, Type::data}, {Type::pull}},
           {0, Kind::synchronous_send, {Type::opening}, {Type::done}},
           {5000, Kind::synchronous_send, {Type::opening, Type::data}, {Type::pull}},
       }) {
    Bench bench;
    transfer(bench, each.size, each.kind);
    EXPECT_EQ(bench.sender.out.kinds, each.sent) << each.size;
    EXPECT_EQ(bench.receiver.out.kinds, each.answered) << each.size;
  }
}

TEST(Protocol, ARepeatedContextIsLeftOutOfTheHeader) {
  Bench bench;
  transfer(bench, 0);  // which meets the peer
  bench.sender.out.kinds.clear();
  const Envelope first{1, 0, 10};
  const Envelope again{1, 0, 11};
  const Envelope other{2, 0, 12};
  for (const Envelope& envelope : {first, again, other, first})
    ASSERT_TRUE(bench.sender.engine.try_send(1, envelope, {}));
  bench.settle();
  EXPECT_EQ(bench.sender.out.kinds, (Kinds{Type::whole, Type::brief, Type::whole}));
  for (const Envelope& envelope : {first, again, other}) EXPECT_NE(bench.receiver.engine.find(envelope), nullptr);
}

TEST(Protocol, ASendFromTheUsersBufferEndsOnlyWhenTheTransportLetsGo) {
  Bench bench({.eager_limit = 1000, .max_payload = 256, .in_place_from = 100});
  const Data out = pattern(200);
  Request& send = bench.sender.send(out);
  EXPECT_FALSE(send.is_complete());
  bench.settle();
  EXPECT_TRUE(send.is_complete());
  finish(send);
}

TEST(Protocol, RemoteAccessIsUsedAsOffered) {
  Bench gets(with(RemoteAccess::preferred));
  transfer(gets, 5000);
  EXPECT_EQ(gets.receiver.out.bytes_got, 5000U);

  Bench puts(with(RemoteAccess::preferred), {2, 64_KiB, RemoteProtocol::put});
  transfer(puts, 3_MiB);
  EXPECT_EQ(puts.sender.out.bytes_put, 3_MiB);

  Bench shares(with(RemoteAccess::fallback));
  shares.sender.out.mapped = shares.receiver.out.mapped = true;
  transfer(shares, 5000);
  EXPECT_EQ(shares.receiver.out.bytes_got, 2500U);
  EXPECT_EQ(shares.sender.out.bytes_put, 2500U);
}

TEST(Protocol, AMappedMessageWithinTheEagerLimitNeedsNoReceive) {
  Bench bench({.shared_memory = true, .remote_access = RemoteAccess::fallback});
  bench.sender.out.mapped = true;
  const Data out = pattern(64_KiB);
  Request& send = bench.sender.send(out);
  bench.settle();
  ASSERT_TRUE(send.is_complete());
  finish(send);
  EXPECT_EQ(bench.receiver.out.bytes_got, out.size());

  Data in(out.size());
  finish(bench.receiver.receive(in));
  EXPECT_EQ(in, out);
}

TEST(Protocol, FailedRemoteAccessFallsBackOnFragments) {
  for (const RemoteProtocol protocol : {RemoteProtocol::get, RemoteProtocol::put}) {
    for (const bool mapped : {false, true}) {
      Bench bench(with(RemoteAccess::preferred), {2, 64_KiB, protocol});
      for (Wire* wire : {&bench.sender.out, &bench.receiver.out})
        wire->remote_access_fails = true, wire->mapped = mapped;
      transfer(bench, 5000);
      EXPECT_EQ(bench.sender.out.kinds.back(), Type::data);
    }
  }
}

TEST(Protocol, AReceiverFetchesWhatAnAbsentSenderDoesNotSend) {
  Bench bench(with(RemoteAccess::fallback));
  const Data out = pattern(600_KiB);
  Data in(out.size());
  Request& receive = bench.receiver.receive(in);
  Request& send = bench.sender.send(out);
  bench.receiver.step(bench.sender);
  outwait(bench.receiver);
  ASSERT_TRUE(receive.is_complete());
  EXPECT_EQ(in, out);

  std::ranges::fill(in, std::byte{});
  bench.settle();
  EXPECT_EQ(in, Data(out.size())) << "late fragments reached a buffer that was the user's again";
  finish(send);
  finish(receive);
}

TEST(Protocol, EagerSendsEndWithoutTheReceiver) {
  Bench bench;
  Data out = pattern(1000);
  Request& first = bench.sender.send(out);
  Request& second = bench.sender.send(out);
  EXPECT_FALSE(second.is_complete());
  outwait(bench.sender);
  ASSERT_TRUE(second.is_complete());
  finish(first);
  finish(second);

  std::ranges::fill(out, std::byte{});
  bench.settle();
  for (int message = 0; message < 2; ++message) {
    Data in(1000);
    finish(bench.receiver.receive(in));
    EXPECT_EQ(in, pattern(1000));
  }
}

TEST(Protocol, ABlockedEagerSendEndsOnceTheTransportLetsGoOfItsFirstPiece) {
  Bench bench({.eager_limit = 1000, .max_payload = 256, .in_place_from = 100});
  bench.sender.out.capacity = 1;
  Data out = pattern(1000);
  Request& send = bench.sender.send(out);
  outwait(bench.sender);
  EXPECT_FALSE(send.is_complete());
  std::exchange(bench.sender.out.in_flight.front().sent, nullptr)->completed(true);
  ASSERT_TRUE(send.is_complete());
  finish(send);

  std::ranges::fill(out, std::byte{});
  Data in(out.size());
  Request& receive = bench.receiver.receive(in);
  bench.settle();
  finish(receive);
  EXPECT_EQ(in, pattern(1000));
}

TEST(Protocol, EachEagerPieceHasItsPlaceHoweverOftenItIsTried) {
  Bench bench;
  const Data out = pattern(600);
  Data in(out.size());
  Request& receive = bench.receiver.receive(in);
  finish(bench.sender.send(out));
  std::size_t offset = 0;
  for (const Wire::Fragment& piece : std::exchange(bench.sender.out.in_flight, {})) {
    for (int tries = 0; tries < 2; ++tries) {
      ASSERT_EQ(bench.receiver.engine.destination(0, piece.header, piece.payload.size()), &in[offset]);
      bench.receiver.engine.arrived(0, bytes_of(wire::Control{{wire::Type::hail}}), {});
    }
    EXPECT_FALSE(receive.is_complete());
    std::ranges::copy(piece.payload, &in[offset]);
    bench.receiver.engine.arrived(0, piece.header, {&in[offset], piece.payload.size()});
    offset += piece.payload.size();
  }
  ASSERT_TRUE(receive.is_complete());
  finish(receive);
  EXPECT_EQ(in, out);
}

TEST(Protocol, UnexpectedPayloadIsCappedAndCreditComesBack) {
  Bench bench;
  const Data out = pattern(200);
  std::vector<Request*> sends(2000);
  for (Request*& send : sends) {
    send = &bench.sender.send(out);
    bench.settle();
  }
  const auto ended = static_cast<std::size_t>(std::ranges::count_if(sends, &Request::is_complete));
  EXPECT_GT(ended * 400, 64_KiB) << "sends began to wait before the limit was reached";
  EXPECT_LT(ended * out.size(), 2 * 64_KiB);

  for (Request* send : sends) {
    Data in(out.size());
    Request& receive = bench.receiver.receive(in);
    bench.settle();
    finish(receive);
    finish(*send);
    ASSERT_EQ(in, out);
  }
  Request& later = bench.sender.send(out);
  EXPECT_TRUE(later.is_complete());
  finish(later);
}

TEST(Protocol, RandomTrafficArrivesInOrderAndTruncatesCleanly) {
  for (unsigned seed = 0; seed < 12; ++seed) {
    std::mt19937 random(seed);
    btl::Traits traits = with(static_cast<RemoteAccess>(seed % 3));
    traits.in_place_from = seed % 2 == 0 ? 100 : btl::never;
    Bench bench(traits);
    std::vector<Data> out;
    std::vector<Data> in;
    for (std::size_t i = 0; i < 150; ++i) {
      out.push_back(pattern(random() % (random() % 2 == 0 ? 300 : 3000), i));
      in.emplace_back(random() % 5 == 0 ? random() % (out.back().size() + 1) : out.back().size());
    }
    std::vector<Request*> sends;
    std::vector<Request*> receives;
    while (sends.size() < out.size() || receives.size() < in.size()) {
      const unsigned move = random() % 6;
      const Kind kind = random() % 4 == 0 ? Kind::synchronous_send : Kind::standard_send;
      if (move < 2 && sends.size() < out.size()) sends.push_back(&bench.sender.send(out[sends.size()], kind));
      if (move <= seed % 3 && receives.size() < in.size())
        receives.push_back(&bench.receiver.receive(in[receives.size()]));
      if (move == 4) bench.sender.step(bench.receiver);
      if (move == 5) bench.receiver.step(bench.sender);
    }
    bench.settle();
    for (std::size_t i = 0; i < out.size(); ++i) {
      ASSERT_TRUE(sends[i]->is_complete() && receives[i]->is_complete()) << "seed " << seed << ", message " << i;
      EXPECT_EQ(receives[i]->failure() != nullptr, in[i].size() < out[i].size());
      EXPECT_TRUE(std::equal(in[i].begin(), in[i].end(), out[i].begin())) << "seed " << seed << ", message " << i;
      sends[i]->retire();
      receives[i]->retire();
    }
  }
}

TEST(Protocol, ASendIsCancelledUnlessItHasBeenMatched) {
  for (const std::size_t size : {0, 1000, 5000}) {
    for (const bool matched : {false, true}) {
      Bench bench;
      bench.sender.out.capacity = 1;
      const Data out = pattern(size);
      Data in(size);
      Request& receive = bench.receiver.receive(in, matched ? 0 : 1);
      Request& send = bench.sender.send(out, Kind::synchronous_send);
      bench.sender.engine.cancel(send);
      bench.settle();
      bench.receiver.engine.cancel(receive);
      ASSERT_TRUE(send.is_complete() && receive.is_complete());
      EXPECT_EQ(send.is_cancelled(), !matched);
      EXPECT_EQ(receive.is_cancelled(), !matched);
      EXPECT_EQ(in, matched ? out : Data(size));
      EXPECT_EQ(bench.receiver.engine.find(bench.receiver.route(any_tag).incoming()), nullptr);
      finish(send);
      finish(receive);
    }
  }
}

TEST(Protocol, ALostPeerFailsWhatWaitsForItAndWhatComesLater) {
  Bench bench;
  Data data(5000);
  Request& send = bench.sender.send(data);
  Request& receive = bench.sender.receive(data);
  bench.sender.engine.lose(1, ": cable cut");
  bench.sender.engine.poll();
  for (Request* request : {&send, &receive, &bench.sender.send(data), &bench.sender.receive(data)}) {
    ASSERT_TRUE(request->is_complete() && request->failure() != nullptr);
    EXPECT_STREQ(request->failure()->what(), "lost rank 1: cable cut");
    request->retire();
  }
}

TEST(Protocol, AWildcardDoesNotWaitForAPeerThatWasLostEarlier) {
  Bench bench;
  bench.receiver.engine.lose(0, ": cable cut");
  bench.settle();
  const Route anyone{bench.receiver.route().context, any_source, any_tag};
  Request& receive = ireceive(Buffer::of_bytes(nullptr, 0), anyone);
  ASSERT_TRUE(receive.is_complete());
  EXPECT_THROW(finish(receive), MpiError);
  EXPECT_THROW(probe(anyone, Patience::wait), MpiError);
}

TEST(Protocol, CancellingTakesOnlyItsOwnSendAndNotOneThatAProbeHasClaimed) {
  Bench bench;
  const std::vector<Data> out{pattern(10, 1), pattern(10, 2), pattern(10, 3)};
  std::vector<Request*> sends;
  sends.reserve(out.size());
  for (const Data& data : out) sends.push_back(&bench.sender.send(data, Kind::synchronous_send));
  bench.settle();
  const Ref<Claimed> first = claim(bench.receiver.route().context, *probe(bench.receiver.route(), Patience::test));
  bench.sender.engine.cancel(*sends[1]);
  bench.sender.engine.cancel(*sends[0]);
  bench.settle();
  std::vector<Data> in(2, Data(10));
  finish(first->ireceive(Buffer::of_bytes(in[0].data(), in[0].size())));
  finish(bench.receiver.receive(in[1]));
  bench.settle();
  EXPECT_EQ(in, std::vector({out[0], out[2]}));
  for (Request* send : sends) {
    EXPECT_EQ(send->is_cancelled(), send == sends[1]);
    finish(*send);
  }
}

TEST(Protocol, ImpossibleFragmentsLoseThePeerAndNothingElse) {
  const auto bytes = [](const auto& header) { return Data(bytes_of(header).begin(), bytes_of(header).end()); };
  for (const Data& header : {Data(3), bytes(wire::Brief{}), Data(40, std::byte{0x7f}), bytes(wire::Continuation{}),
                             bytes(wire::Opening{.size = ~std::uint64_t{0}}), bytes(wire::Opening{.size = 1}),
                             bytes(wire::Control{{Type::pull}, 5, 5, 0, 10}), bytes(wire::Control{{Type::done}, 9})}) {
    Bench bench;
    bench.receiver.engine.arrived(0, header, pattern(10));
    EXPECT_NE(bench.receiver.engine.failure_of(0), nullptr);
  }
}

TEST(RequestLife, ItReturnsToThePoolOnlyWhenFreedAndCompleteForThePml) {
  Bench bench;
  const Data out = pattern(5000);
  Data in(out.size());
  Request& send = bench.sender.send(out);
  const ObjectId context = bench.sender.context->id();
  send.free();
  bench.sender.context.reset();
  EXPECT_EQ(Request::find(send.id()), nullptr);
  EXPECT_NE(Context::find(context), nullptr);

  Request& receive = bench.receiver.receive(in);
  bench.settle();
  EXPECT_EQ(Context::find(context), nullptr);
  EXPECT_EQ(in, out);
  finish(receive);
}

TEST(RequestLife, ACallbackRunsOnceForEachTimeThatItIsSet) {
  Bench bench;
  Data in(1);
  int calls = 0;
  Request& receive = bench.receiver.prepare(Kind::receive, in);
  receive.make_persistent();
  receive.on_completion([](Request&, void* count) { ++*static_cast<int*>(count); }, &calls);
  for (int run = 0; run < 2; ++run) {
    bench.receiver.start(receive);
    finish(bench.sender.send(in));
    bench.settle();
    EXPECT_TRUE(receive.is_active());
    finish(receive);
    EXPECT_FALSE(receive.is_active());
    EXPECT_EQ(calls, 1);
  }
  receive.free();
}

TEST(RequestLife, RestartingABufferedSendLeavesTheOneInFlightAlone) {
  Bench bench;
  Data space(10'000);
  BufferedSpace::attach(nullptr, space);
  Data out(5000);
  Request& send = bench.sender.prepare(Kind::buffered_send, out);
  send.make_persistent();
  for (std::size_t run = 0; run < 2; ++run) {
    std::ranges::copy(pattern(out.size(), run), out.begin());
    finish(bench.sender.start(send));
    EXPECT_FALSE(send.is_complete_for_pml());
  }
  EXPECT_THROW(bench.sender.start(send), MpiError) << "the space is full";
  send.free();

  Request& flushed = BufferedSpace::of(nullptr)->flush(nullptr);
  for (std::size_t run = 0; run < 2; ++run) {
    EXPECT_FALSE(flushed.is_complete());
    Data in(out.size());
    Request& receive = bench.receiver.receive(in);
    bench.settle();
    finish(receive);
    EXPECT_EQ(in, pattern(out.size(), run));
  }
  finish(flushed);
  EXPECT_EQ(BufferedSpace::detach(nullptr)->data(), space.data());
}

}  // namespace
}  // namespace weft::pml::test
