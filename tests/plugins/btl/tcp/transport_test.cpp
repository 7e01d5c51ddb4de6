// What tcp promises beyond the conformance suite. Some tests play one end of a connection themselves.
#include <cstdlib>
#include <random>

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <weft/conformance/rig.hpp>
#include <weft/framework/catalog.hpp>
#include <weft/progress/lock.hpp>
#include <weft/progress/progress.hpp>

#include "greeting.hpp"
#include "stream.hpp"

namespace weft::tcp {
namespace {

using namespace std::chrono_literals;
using conformance::Link;
using conformance::Rig;
using conformance::Start;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

int open_descriptors() {
  int count = 0;
  for (int descriptor = 0; descriptor < 1024; ++descriptor) count += fcntl(descriptor, F_GETFD) >= 0;
  return count;
}

class Tcp : public testing::Test {
 protected:
  Tcp() {
    progress::stop_helper();
    start({});
  }

  void start(std::vector<std::pair<std::string, std::string>> settings, btl::Peer ranks = 3) {
    rig.reset();
    settings.emplace_back("btl", "tcp");
    catalog_.emplace(Sources{.mca = std::move(settings), .isolated = true});
    const auto open = [&](btl::Job& job) { return btl::open_transport("tcp", catalog_->settings(), job); };
    rig = std::make_unique<Rig>(open, 30s, ranks);
  }

  conformance::Rank& rank(btl::Peer number) { return (*rig)[number]; }
  Endpoint endpoint(btl::Peer number) { return load<Endpoint>(rank(number).address.data()); }

  void exchange() {
    rig->link(0, 1).send(Start::copy, 24, 8);
    rig->link(1, 0).send(Start::copy, 24, 8);
    rig->settle();
  }

  /// A connection to rank 1, over which nothing has been said.
  Socket call() {
    Socket socket = Socket::dial({.target = endpoint(1)}, {});
    rig->poll_until("a connection", [&] { return send(socket.get(), "", 0, MSG_NOSIGNAL) == 0; });
    return socket;
  }

  void say(const Socket& socket, Bytes bytes) {
    rig->poll_until("room", [&] {
      const ssize_t count = send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
      bytes = bytes.subspan(std::max<ssize_t>(count, 0));
      return bytes.empty();
    });
  }

  bool is_admitted(const Socket& socket) {
    GreetingReader reader;
    auto status = GreetingReader::Status::incomplete;
    rig->poll_until("an answer", [&] {
      return (status = reader.read(socket.get(), rig->secret)) != GreetingReader::Status::incomplete;
    });
    return status == GreetingReader::Status::genuine;
  }

  bool admits(const Greeting& greeting, const btl::Job::Secret& secret) {
    caller = call();
    return greeting.send(caller, secret) && is_admitted(caller);
  }

  /// Leaves `caller` connected to rank 1, in the name of rank 2.
  void pose_as_rank_2() { ASSERT_TRUE(admits({.from = 2, .to = 1, .dials = ++dials_}, rig->secret)); }

  std::string next_failure(btl::Peer number) {
    rig->failures_expected = true;
    rig->poll_until(
        "a failure", [&] { return !rank(number).failures.empty(); }, &rank(number));
    return std::exchange(rank(number).failures, {}).front();
  }

 private:
  progress::Guard guard_;
  std::optional<Catalog> catalog_;
  std::uint64_t dials_ = 0;

 protected:
  std::unique_ptr<Rig> rig;
  Socket caller;
};

TEST_F(Tcp, TheEagerLimitFallsInALargeJobUnlessItIsSet) {
  const auto limit = [&] { return rig->link(0, 1).path.traits.eager_limit; };
  EXPECT_EQ(limit(), 512_KiB);
  start({}, 256);
  EXPECT_EQ(limit(), 256_KiB);
  start({{"btl_tcp_eager_limit", "2MiB"}}, 256);
  EXPECT_EQ(limit(), 2_MiB);
}

TEST_F(Tcp, OneHostListensOnLoopbackAlone) {
  EXPECT_EQ(rank(0).address.size(), sizeof(Endpoint));
  EXPECT_EQ(endpoint(0).ip.text(), "127.0.0.1");
}

TEST_F(Tcp, APairHasNoSocketUntilItTalksAndThenOneAtEachEnd) {
  const int before = open_descriptors();
  const Link forth = rig->link(0, 1);
  const Link back = rig->link(1, 0);
  EXPECT_EQ(open_descriptors(), before);

  EXPECT_EQ(forth.offer(Start::copy, 24, 8), btl::Outcome::retry);
  EXPECT_EQ(back.offer(Start::copy, 24, 8), btl::Outcome::retry);
  exchange();

  EXPECT_NO_THROW(rig->poll_until("the spare connection to close", [&] { return open_descriptors() == before + 2; }));
}

TEST_F(Tcp, ALoneFragmentLeavesAtOnceAndABurstWithTheFlush) {
  exchange();
  const Link link = rig->link(0, 1);
  const auto receive = [&] {
    rig->poll_until(
        "arrivals", [&] { return rig->all_arrived(); }, &link.to);
  };

  ASSERT_EQ(link.offer(Start::copy, 24, 8), btl::Outcome::done);
  EXPECT_NO_THROW(receive());

  for (int count = 0; count < 200; ++count) ASSERT_EQ(link.offer(Start::copy, 24, 8), btl::Outcome::done);
  link.from.flush();
  EXPECT_NO_THROW(receive());
}

TEST_F(Tcp, StrangersNeitherGetInNorHoldUpTheJob) {
  const int before = open_descriptors();
  const Greeting unsigned_greeting;
  std::vector<Socket> lingerers;
  for (int count = 0; count < 100; ++count) {
    say(lingerers.emplace_back(call()), bytes_of(unsigned_greeting).first(count % 20));
  }
  for (const std::string_view words :
       {"hi\n", "GET / HTTP/1.1\r\nHost: localhost\r\nUser-Agent: lost\r\nAccept: */*\r\n\r\n"}) {
    const Socket stranger = call();
    say(stranger, std::as_bytes(std::span(words)));
    EXPECT_FALSE(is_admitted(stranger));
  }

  exchange();

  lingerers.clear();
  EXPECT_LE(open_descriptors(), before + 2 + 32);
}

TEST_F(Tcp, OnlyAFreshGreetingFromThisJobForThisRankIsAdmitted) {
  EXPECT_FALSE(admits({.from = 2, .to = 1, .dials = 1}, btl::Job::Secret{}));
  for (const Greeting& greeting : {Greeting{.from = 2, .to = 0, .dials = 1},
                                   {.from = 3, .to = 1, .dials = 1},
                                   {.from = -1, .to = 1, .dials = 1},
                                   {.from = 1, .to = 1, .dials = 1},
                                   {.from = 2, .to = 1, .rail = 1, .dials = 1},
                                   {.from = 2, .to = 1, .dials = 1, .answers = 1}}) {
    EXPECT_FALSE(admits(greeting, rig->secret));
  }
  pose_as_rank_2();
  const Socket first = std::move(caller);
  EXPECT_FALSE(admits({.from = 2, .to = 1, .dials = 1}, rig->secret));
  EXPECT_THAT(rank(1).failures, IsEmpty());
}

TEST_F(Tcp, ANewDialReplacesAConnectionThatOnlyOneEndBelievesIn) {
  rig->failures_expected = true;
  pose_as_rank_2();
  const Socket stale = std::move(caller);

  pose_as_rank_2();

  EXPECT_THAT(rank(1).failures, ElementsAre(HasSubstr("dialled again")));
  rig->link(1, 2).send(Start::copy, 24, 8);
  rig->poll_until("the fragment", [&] { return conformance::readable(caller.get()); });
}

TEST_F(Tcp, ResetsAtAnyMomentLeaveAPathThatWorks) {
  rig->failures_expected = true;
  const std::array links{rig->link(0, 1), rig->link(1, 0)};
  std::mt19937 random(1);
  for (int trial = 0; trial < 300; ++trial) {
    for (int step = 0; step < 12; ++step) {
      const Link& link = links[random() % 2];
      const auto action = random() % 5;
      if (action == 0) link.path.reset();
      if (action <= 2) static_cast<void>(link.path.reserve(24, 8));
      if (action >= 3) link.from.poll();
    }
    for (const Link& link : links) {
      const std::size_t before = link.to.delivered.size();
      ASSERT_NO_THROW(rig->poll_until("a fragment",
                                      [&] {
                                        if (link.offer(Start::copy, 24, 8) == btl::Outcome::failed) link.path.reset();
                                        return link.to.delivered.size() > before;
                                      }))
          << "trial " << trial;
    }
  }
}

TEST_F(Tcp, FramesMayBeCutAnywhere) {
  pose_as_rank_2();
  std::mt19937 random(1);
  std::vector<std::byte> stream;
  for (int count = 0; count < 200; ++count) {
    const Prefix prefix(1 + random() % btl::max_header_size, count % 100 == 0 ? 128_KiB : random() % 3 * count);
    const std::size_t start = stream.size();
    stream.resize(start + prefix.head_size() + prefix.payload_size());
    const WritableBytes frame = WritableBytes(stream).subspan(start);
    rig->scribble(frame);
    store(frame.data(), prefix);
    rank(1).owed.emplace_back(2, frame.subspan(sizeof prefix, prefix.header_size()), frame.last(prefix.payload_size()));
  }

  for (Bytes rest = stream; !rest.empty();) {
    const std::size_t size = std::min<std::size_t>(rest.size(), 1 + random() % (random() % 2 ? 8 : 300));
    say(caller, rest.first(size));
    rank(1).poll();
    rest = rest.subspan(size);
  }

  rig->settle();
  EXPECT_EQ(rank(1).delivered, rank(1).owed);
}

TEST_F(Tcp, AnyDamageToAPrefixFailsThePath) {
  std::vector prefixes{Prefix(0, 8), Prefix(btl::max_header_size + 1, 8), Prefix(24, max_payload + 1), Prefix()};
  for (int bit = 0; bit < 64; ++bit) {
    prefixes.push_back(std::bit_cast<Prefix>(std::bit_cast<std::uint64_t>(Prefix(24, 8)) ^ 1ULL << bit));
  }
  for (const Prefix& prefix : prefixes) {
    pose_as_rank_2();
    say(caller, bytes_of(prefix));
    EXPECT_THAT(next_failure(1), HasSubstr("damaged"));
  }
  EXPECT_THAT(rank(1).delivered, IsEmpty());
}

TEST_F(Tcp, TheReceiverMayResetInTheMiddleOfARead) {
  exchange();
  rig->failures_expected = true;
  rank(1).on_arrival = [&](btl::Peer) { rig->link(1, 0).path.reset(); };
  for (int count = 0; count < 10; ++count) ASSERT_EQ(rig->link(0, 1).offer(Start::copy, 24, 8), btl::Outcome::done);

  rig->poll_until("the reset to be noticed", [&] { return !rank(0).failures.empty(); });

  EXPECT_EQ(rank(1).delivered.size(), 2);
}

TEST_F(Tcp, APeerThatHasGoneIsReported) {
  exchange();
  const std::string where = endpoint(1).text();
  rank(1).transport.reset();

  EXPECT_THAT(next_failure(0), HasSubstr("closed"));
  EXPECT_EQ(rig->link(0, 1).offer(Start::copy, 24, 8), btl::Outcome::failed);

  static_cast<void>(rig->link(2, 1).offer(Start::copy, 24, 8));
  EXPECT_THAT(next_failure(2), HasSubstr("cannot connect to " + where));
}

TEST_F(Tcp, AnAddressThatLeadsToAnotherRankIsGivenUp) {
  rig->failures_expected = true;
  rank(1).address = rank(2).address;

  EXPECT_EQ(rig->link(0, 1).offer(Start::copy, 24, 8), btl::Outcome::retry);

  rig->poll_until("a failure", [&] { return !rank(0).failures.empty(); });
  EXPECT_THAT(rank(0).failures, ElementsAre(HasSubstr("no answer")));
}

TEST_F(Tcp, PortsComeFromTheRange) {
  start({{"btl_tcp_port_min", "21000"}, {"btl_tcp_port_max", "21999"}});
  for (btl::Peer number = 0; number < 3; ++number) {
    EXPECT_GE(endpoint(number).port, 21000);
    EXPECT_LE(endpoint(number).port, 21999);
  }
  exchange();
}

TEST_F(Tcp, ImpossibleSettingsAreExplained) {
  const auto complaint_about = [&](const std::vector<std::pair<std::string, std::string>>& settings) -> std::string {
    try {
      start(settings);
      return "none";
    } catch (const Error& error) {
      return error.what();
    }
  };
  EXPECT_THAT(complaint_about({{"btl_tcp_port_min", "21000"}, {"btl_tcp_port_max", "21001"}}), HasSubstr("no port"));
  EXPECT_THAT(complaint_about({{"btl_tcp_port_min", "21001"}, {"btl_tcp_port_max", "21000"}}), HasSubstr("is above"));
  EXPECT_THAT(complaint_about({{"btl_tcp_port_max", "21000"}}), HasSubstr("needs btl_tcp_port_min"));
  EXPECT_THAT(complaint_about({{"btl_tcp_if_include", "nosuch0"}}), HasSubstr("this host has lo (127.0.0.1)"));
  EXPECT_THAT(complaint_about({{"btl_tcp_if_exclude", "10.0.0.0/40"}}), HasSubstr("10.0.0.0/40"));
}

using TcpDeathTest = Tcp;

TEST_F(TcpDeathTest, TheSoftLimitOnOpenFilesIsRaisedAndTheHardOneNamed) {
  const auto exchange_with_no_file_to_spare = [&](rlim_t more_if_asked) {
    // UBSan needs a descriptor of its own the first time that it meets each type.
    start({});
    exchange();
    start({});
    const rlim_t lowest_free = Descriptor(dup(STDERR_FILENO)).get();
    const rlimit limit{lowest_free, lowest_free + more_if_asked};
    setrlimit(RLIMIT_NOFILE, &limit);
    try {
      exchange();
    } catch (const Error& error) {
      rig.reset();
      std::fputs(error.what(), stderr);
      std::_Exit(1);
    }
    std::_Exit(0);
  };
  rig.reset();  // a child must not share its epoll sets
  EXPECT_EXIT(exchange_with_no_file_to_spare(100), testing::ExitedWithCode(0), "");
  EXPECT_EXIT(exchange_with_no_file_to_spare(0), testing::ExitedWithCode(1), "limit of [0-9]+ open files");
}

}  // namespace
}  // namespace weft::tcp
