// PMI lines, the mapping of ranks to hosts that one of them carries, and what mpiexec makes of them as requests.
#include <climits>

#include <weft/framework/error.hpp>
#include <weft/runtime/pmi_wire.hpp>

#include "../../components/tools/mpiexec/pmi_server.hpp"
#include "fuzzing.hpp"

namespace weft::fuzz {
namespace {

using namespace runtime::pmi;

/// The fuzzer would not find the protocol's words by itself, so the highest bytes stand for them.
std::string spell_out(std::string_view brief) {
  constexpr std::array words{"\ncmd=init pmi_version=",
                             "\ncmd=put key=",
                             "\ncmd=get key=",
                             "\ncmd=get_maxes",
                             "\ncmd=get_appnum",
                             "\ncmd=barrier_in",
                             "\ncmd=finalize",
                             "\ncmd=abort exitcode=",
                             "\ncmd=cannot_start status=",
                             "\ncmd=weft_invite",
                             "\ncmd=weft_testify text=",
                             " value=",
                             " reason=",
                             " peer=",
                             " blocked=",
                             " rc="};
  std::string text;
  for (const char each : brief) {
    const std::size_t word = UCHAR_MAX - static_cast<unsigned char>(each);
    text += word < words.size() ? words[word] : std::string_view(&each, 1);
  }
  return text;
}

void examine(const Message& message) {
  require(message.command().find_first_of(" \n") == std::string_view::npos, "a value is one word");
  if (const auto mapping = ProcessMapping::parse("(vector," + message.line())) {
    for (const int rank : {0, 1, 4097, INT_MAX}) require(mapping->host_of(rank) >= 0, "every rank has a host");
  }
  try {
    const int code = message.number("rc");
    require(code == 0 || !message.succeeded(), "only a code of 0 is success");
  } catch (const Error&) {
    require(!to_number(message.find("rc").value_or("")), "only what is no number is refused");
  }
}

/// Two ranks take turns to say the lines. Nothing may escape the server, which can only end the job.
void serve(const std::vector<std::string>& lines) {
  bool ended = false;
  tool::PmiServer server(
      2, false, [&](const tool::Ending& /*ending*/) { ended = true; }, [](std::size_t /*rank*/, int /*number*/) {});
  std::vector<Connection> ranks;
  while (ranks.size() < 2) {
    auto ends = socket_pair();
    server.add_rank(std::move(ends[0]), 0);
    ranks.emplace_back(std::move(ends[1]));
  }
  for (std::size_t turn = 0; turn < lines.size() && !ended; ++turn) {
    if (lines[turn].empty()) continue;
    const std::size_t rank = turn % 2;
    if (turn % 4 == 3) server.ask_all();
    require(ranks[rank].send(lines[turn] + '\n', Patience::none), "the server reads all that it is sent");
    server.serve(rank);
    while (const auto answer = ranks[rank].receive(Patience::none)) {
      require(!answer->command().empty(), "an answer is one line, with a command");
    }
    static_cast<void>(server.testimony(rank));
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string text = spell_out(Input(data, size).remaining_text()).substr(0, Connection::longest_line);
  auto ends = socket_pair();
  Connection sender(std::move(ends[0]));
  Connection receiver(std::move(ends[1]));
  require(sender.send(text + '\n', Patience::none), "the socket has room");
  std::vector<std::string> lines;
  std::string received;
  while (const auto message = receiver.receive(Patience::none)) {
    received += lines.emplace_back(message->line()) + '\n';
    examine(*message);
  }
  require(received == text + '\n', "every line arrives as it was sent");
  serve(lines);
  return 0;
}

}  // namespace weft::fuzz
