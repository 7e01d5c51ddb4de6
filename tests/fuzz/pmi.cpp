// PMI lines, and the mapping of ranks to hosts that one of them carries.
#include <climits>

#include <weft/framework/error.hpp>
#include <weft/runtime/pmi_wire.hpp>

#include "fuzzing.hpp"

namespace weft::fuzz {
namespace {

using namespace runtime::pmi;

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

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string text = Input(data, std::min(size, Connection::longest_line)).remaining_text();
  auto ends = socket_pair();
  Connection sender(std::move(ends[0]));
  Connection receiver(std::move(ends[1]));
  require(sender.send(text + '\n', Patience::none), "the socket has room");
  std::string lines;
  while (const auto message = receiver.receive(Patience::none)) {
    lines += message->line() + '\n';
    examine(*message);
  }
  require(lines == text + '\n', "every line arrives as it was sent");
  return 0;
}

}  // namespace weft::fuzz
