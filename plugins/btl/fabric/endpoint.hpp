// The part of a transport that is the same over any fabric library: its links, its packets, and polling.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <utility>
#include <vector>

#include <weft/btl/transport.hpp>
#include <weft/core/list.hpp>
#include <weft/fabric/link.hpp>
#include <weft/fabric/packet.hpp>

namespace weft::btl::fabric {

/// Keeps the endpoint polled while it lives, even if the program is computing: the libraries move data only when they
/// are called, at the target of a get or put too.
class Errand {
 public:
  explicit Errand(Endpoint& endpoint) noexcept;
  ~Errand();
  Errand(const Errand&) = delete;
  Errand& operator=(const Errand&) = delete;

 private:
  Endpoint& endpoint_;
};

class Endpoint : public Transport {
 public:
  void start(Receiver& receiver) final;
  std::vector<Path*> paths_to(Peer peer) final;
  std::size_t poll() final;
  void flush() final;
  progress::Clock::duration prepare_to_sleep() final;
  bool drained() const final { return outstanding_ == 0; }

  /// Has the completion signalled from poll(), where that is allowed.
  void signal(Completion& completion, bool succeeded) { signals_.emplace_back(&completion, succeeded); }
  /// Notes that the caller was told to retry, so that the process does not sleep for good before it has.
  void expect_retry() noexcept { refused_ = true; }

 protected:
  Endpoint(Job& job, std::size_t packet_size) : job_(job), packet_size_(packet_size) {}

  /// The link to a peer that published `address`, or null if that is on another network.
  virtual std::unique_ptr<Link> make_link(Peer peer, Bytes address) = 0;
  /// Lets the library work, passes on what it reports, and returns how many things happened.
  virtual std::size_t advance() = 0;
  /// Arranges for descriptor() to turn readable when there is work. False if there is some already.
  virtual bool arm() = 0;
  /// Makes memory fit to send from until the endpoint closes.
  virtual void* register_packets(WritableBytes /*memory*/) { return nullptr; }

  /// Takes the head off a packet, and returns the link to its sender: null if that is not a rank of this job.
  Link* admit(Bytes& packet);
  /// Hands the receiver every fragment of a packet.
  void deliver(Bytes packet);

  Job& job() const noexcept { return job_; }
  Receiver& receiver() const noexcept { return *receiver_; }
  /// Memory that lasts longer than the derived class's members.
  WritableBytes allocate(std::size_t size);
  /// Links hold objects of the library, so the derived class's destructor says when they go.
  void drop_links() noexcept;

 private:
  friend class Link;
  friend class Errand;

  Link* link_to(Peer peer);
  void add_packets();
  std::size_t post_queues();
  bool has_reports() const noexcept { return !signals_.empty() || !failures_.empty(); }
  std::size_t report();

  Job& job_;
  std::size_t packet_size_;
  Receiver* receiver_ = nullptr;
  Signature token_ = 0;
  Signature signature_ = 0;

  std::vector<std::unique_ptr<std::byte[]>> buffers_;
  std::deque<Packet> packets_;
  List<Packet> spare_;
  std::size_t outstanding_ = 0;
  std::size_t errands_ = 0;

  std::vector<std::unique_ptr<Link>> links_;
  List<Link> queued_;
  std::vector<Link*> failures_;
  std::deque<std::pair<Completion*, bool>> signals_;

  /// Counts polls and flushes.
  std::uint64_t burst_ = 1;
  bool polling_ = false;
  bool refused_ = false;
};

}  // namespace weft::btl::fabric
