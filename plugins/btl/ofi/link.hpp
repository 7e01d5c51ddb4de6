#pragma once

#include <list>
#include <memory>
#include <optional>
#include <string>

#include <weft/fabric/endpoint.hpp>

#include "domain.hpp"

namespace weft::btl::ofi {

/// Posts sends, gets and puts to one peer. libfabric cannot take them back, so they outlast a reset.
class Link final : public fabric::Link {
 public:
  Link(fabric::Endpoint& endpoint, Peer to, const Traits& declared, Domain& domain, fi_addr_t address,
       progress::Clock::duration timeout)
      : fabric::Link(endpoint, to, declared), domain_(domain), address_(address), timeout_(timeout) {}

  std::string name() const override;
  std::unique_ptr<Exposure> expose(WritableBytes memory) override;
  Outcome get(WritableBytes into, const Key& key, std::size_t offset, Completion& read) override;
  Outcome put(Bytes from, const Key& key, std::size_t offset, Completion& written) override;

  /// A get or a put in flight.
  struct Transfer : fabric::Operation {
    Transfer(Link& by, Completion& then)
        : Operation(Kind::transfer), link(by), completion(then), errand(by.endpoint()) {}

    Link& link;
    Completion& completion;
    fabric::Errand errand;
    Owned<fid_mr> local;
    std::list<Transfer>::iterator place;
  };

  void finish_transfer(Transfer& transfer, bool succeeded);

 private:
  Outcome post(fabric::Packet& packet) override;
  void disconnect() override { refused_since_.reset(); }
  Outcome transfer(std::uint64_t direction, Bytes local, const Key& key, std::size_t offset, Completion& completion);
  Outcome refused();

  Domain& domain_;
  fi_addr_t address_;
  progress::Clock::duration timeout_;
  std::optional<progress::Clock::time_point> refused_since_;
  std::list<Transfer> transfers_;
};

}  // namespace weft::btl::ofi
