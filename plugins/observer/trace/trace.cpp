// One timeline for the job, in the Trace Event format: a slice for each send and receive, and a flow between the two.
#include <algorithm>
#include <chrono>
#include <functional>
#include <optional>
#include <queue>
#include <vector>

#include <weft/observer/observer.hpp>
#include <weft/observer/report_file.hpp>

namespace weft::observer::trace {
namespace {

constexpr PathParameter file{
    .name = "observer_trace_file", .default_value = "weft-trace.json", .help = "Where rank 0 writes the timeline."};
constexpr IntegerParameter limit{
    .name = "observer_trace_limit",
    .default_value = 200'000,
    .min = 1,
    .max = 100'000'000,
    .help = "How many sends and receives each rank records, at 64 bytes each. Later ones are left out.",
};

/// Nanoseconds on the wall clock, which is all that hosts have in common.
using Time = std::int64_t;

Time now() noexcept { return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count(); }

/// One send or receive, from its start to its completion.
struct Slice {
  Time begin;
  Time end;  ///< 0 until it is complete.
  matching::Envelope envelope;
  std::uint64_t bytes;
  std::uint64_t number;
  int peer;
  Transfer::Role role;
  Protocol protocol;
  bool unexpected;
};
static_assert(sizeof(Slice) <= 64);

/// Slices of one thread have to nest, so those that overlap go on different ones.
class Lanes {
 public:
  /// Slices come in the order of their beginnings.
  int place(const Slice& slice) {
    for (; !busy_.empty() && busy_.top().first < slice.begin; busy_.pop()) vacant_.push(busy_.top().second);
    if (vacant_.empty()) vacant_.push(++count_);
    const int lane = vacant_.top();
    vacant_.pop();
    busy_.emplace(slice.end, lane);
    return lane;
  }

  int count() const noexcept { return count_; }

 private:
  template <class T>
  using LeastFirst = std::priority_queue<T, std::vector<T>, std::greater<>>;

  LeastFirst<std::pair<Time, int>> busy_;
  LeastFirst<int> vacant_;
  int count_ = 0;
};

class Trace final : public Observer {
 public:
  Trace(const Settings& settings, Place place) : ranks_(place.ranks), limit_(settings.get(limit)) {
    if (place.rank == 0) file_.emplace(settings.get(file));
  }

  void on(Event event, const Transfer& transfer) noexcept override {
    if (transfer.role == Transfer::Role::message) return;
    if (event == Event::req_activate && ++starts_ <= limit_) {
      slices_.push_back({.begin = now(), .role = transfer.role});
    }
    if (transfer.id >= slices_.size()) return;
    Slice& slice = slices_[transfer.id];
    if (event == Event::req_complete) slice.end = std::max(now(), slice.begin + 2);
    if (event == Event::req_match_unex) slice.unexpected = true;
    if (event != Event::req_activate && event != Event::req_xfer_begin) return;
    slice.envelope = transfer.envelope;
    slice.bytes = transfer.bytes;
    slice.number = transfer.number;
    slice.peer = transfer.peer;
    slice.protocol = transfer.protocol;
  }

  std::string finish() override {
    if (starts_ > limit_) {
      log::warning("the trace has only the first {} of this rank's {} sends and receives; see {}", limit_, starts_,
                   limit.name);
    }
    const Time end = now();
    for (Slice& slice : slices_) slice.end = slice.end != 0 ? slice.end : end;
    const std::vector<Slice> slices = std::exchange(slices_, {});
    return {reinterpret_cast<const char*>(slices.data()), slices.size() * sizeof(Slice)};
  }

  void gather(int rank, std::string_view part) override {
    file_->write(rank == 0 ? "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n" : ",\n");
    file_->write(
        fmt::format(R"({{"ph":"M","name":"process_name","pid":{0},"args":{{"name":"rank {1}"}}}})", pid(rank), rank));
    Lanes lanes;
    for (; part.size() >= sizeof(Slice); part.remove_prefix(sizeof(Slice))) {
      const auto slice = load<Slice>(reinterpret_cast<const std::byte*>(part.data()));
      const std::string track = fmt::format(R"("pid":{},"tid":{})", pid(rank), tid(lanes.place(slice)));
      write_slice(slice, track);
      if (slice.number != 0) write_flow(slice, rank, track);
    }
    for (int lane = 1; lane <= lanes.count(); ++lane) {
      write_event(fmt::format(R"("ph":"M","name":"thread_name","pid":{},"tid":{},"args":{{"name":"lane {}"}})",
                              pid(rank), tid(lane), lane));
    }
    lanes_before_ += lanes.count();
  }

  void report() override {
    file_->write("\n]}\n");
    file_->close("the trace");
  }

 private:
  // Viewers take 0 for the kernel's idle task, and a thread's id for unique among all processes.
  static int pid(int rank) noexcept { return rank + 1; }
  std::int64_t tid(int lane) const noexcept { return ranks_ + lanes_before_ + lane; }

  static double microseconds(Time span) noexcept { return static_cast<double>(span) / 1e3; }

  void write_event(std::string_view fields) { file_->write(fmt::format(",\n{{{}}}", fields)); }

  void write_slice(const Slice& slice, std::string_view track) {
    const bool sends = slice.role == Transfer::Role::send;
    write_event(fmt::format(R"("ph":"X","name":"{} {}","cat":"{}",{},"ts":{:.3f},"dur":{:.3f},)"
                            R"("args":{{"peer":{},"tag":{},"communicator":"{:#x}","bytes":{},"protocol":"{}"{}}})",
                            sends ? "send to" : "receive from", describe_rank(slice.peer),
                            slice.envelope.channel() == Channel::collective ? "collective" : "point-to-point", track,
                            microseconds(slice.begin - origin_), microseconds(slice.end - slice.begin), slice.peer,
                            slice.envelope.tag, slice.envelope.context >> 1, slice.bytes, name_of(slice.protocol),
                            slice.unexpected ? R"(,"unexpected":true)" : ""));
  }

  /// Each end of a flow belongs to the slice around it.
  void write_flow(const Slice& slice, int rank, std::string_view track) {
    const bool sends = slice.role == Transfer::Role::send;
    const std::uint64_t id =
        (slice.number * ranks_ + (sends ? rank : slice.peer)) * ranks_ + (sends ? slice.peer : rank);
    write_event(fmt::format(R"("ph":{},"name":"message","cat":"message","id":"{:#x}",{},"ts":{:.3f})",
                            sends ? R"("s")" : R"("f","bp":"e")", id, track,
                            microseconds((sends ? slice.begin + 1 : slice.end - 1) - origin_)));
  }

  int ranks_;
  std::int64_t limit_;
  std::int64_t starts_ = 0;
  std::vector<Slice> slices_;  // by the transfer's id

  std::optional<ReportFile> file_;
  Time origin_ = now();
  std::int64_t lanes_before_ = 0;
};

Offer open(const Settings& settings, Place place) { return std::make_unique<Trace>(settings, place); }

}  // namespace

extern "C" const Plugin weft_plugin{.name = "trace",
                                    .summary = "A timeline of the job's messages, for Perfetto",
                                    .parameters = {file, limit},
                                    .only_when_named = true,
                                    .open = open};

}  // namespace weft::observer::trace
