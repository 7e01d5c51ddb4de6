// PMIx, as offered by `srun --mpi=pmix` and Open MPI's launcher. No other job loads libpmix.

#include <atomic>
#include <cstdlib>
#include <string>

#include <boost/dll/shared_library.hpp>
#include <pmix.h>
#include <sys/eventfd.h>

#include <weft/framework/descriptor.hpp>
#include <weft/framework/error.hpp>
#include <weft/runtime/protocols.hpp>

namespace weft::runtime {
namespace {

/// Asking for a key that was never put would otherwise wait for ever.
constexpr int get_timeout_seconds = 60;

boost::dll::shared_library load_libpmix() {
  namespace mode = boost::dll::load_mode;
  try {
    const auto for_good = static_cast<mode::type>(RTLD_NODELETE);
    return boost::dll::shared_library("libpmix.so.2", mode::search_system_folders | for_good);
  } catch (const std::exception& error) {
    throw Error("the launcher speaks PMIx, but libpmix cannot be loaded (`srun --mpi=pmi2` needs none): {}",
                error.what());
  }
}

struct Library {
  boost::dll::shared_library file = load_libpmix();
  decltype(PMIx_Init)& init = file.get<decltype(PMIx_Init)>("PMIx_Init");
  decltype(PMIx_Finalize)& finalize = file.get<decltype(PMIx_Finalize)>("PMIx_Finalize");
  decltype(PMIx_Abort)& abort = file.get<decltype(PMIx_Abort)>("PMIx_Abort");
  decltype(PMIx_Put)& put = file.get<decltype(PMIx_Put)>("PMIx_Put");
  decltype(PMIx_Commit)& commit = file.get<decltype(PMIx_Commit)>("PMIx_Commit");
  decltype(PMIx_Fence_nb)& fence = file.get<decltype(PMIx_Fence_nb)>("PMIx_Fence_nb");
  decltype(PMIx_Get)& get = file.get<decltype(PMIx_Get)>("PMIx_Get");
  decltype(PMIx_Error_string)& describe = file.get<decltype(PMIx_Error_string)>("PMIx_Error_string");
  decltype(PMIx_Register_event_handler)& subscribe =
      file.get<decltype(PMIx_Register_event_handler)>("PMIx_Register_event_handler");
};

pmix_info_t directive(std::string_view key, pmix_value_t value) {
  pmix_info_t info{.value = value};
  key.copy(info.key, PMIX_MAX_KEYLEN);
  return info;
}

/// Of the values that are asked for here, only a byte object owns more memory.
struct ReleaseValue {
  void operator()(pmix_value_t* value) const noexcept {
    if (value->type == PMIX_BYTE_OBJECT) std::free(value->data.bo.bytes);
    std::free(value);
  }
};
using Value = std::unique_ptr<pmix_value_t, ReleaseValue>;

class Pmix final : public Launcher {
 public:
  Pmix() {
    require(library_.init(&self_, nullptr, 0), "reach the launcher");
    pmix_status_t lost = PMIX_ERR_LOST_CONNECTION;
    const pmix_notification_fn_t die = [](auto...) { die_orphaned(); };
    require(library_.subscribe(&lost, 1, nullptr, 0, die, nullptr, nullptr), "watch the launcher");
    size_ = number(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE).value_or(0);
    if (rank() >= size_) throw Error("the launcher calls this process rank {} of {}", rank(), size_);
    publish_affinity(*this);
  }

  int rank() const noexcept override { return static_cast<int>(self_.rank); }
  int size() const noexcept override { return size_; }
  std::optional<int> app_number() override { return number(self_.rank, PMIX_APPNUM); }
  std::optional<int> universe_size() override { return number(PMIX_RANK_WILDCARD, PMIX_UNIV_SIZE); }
  int local_size() override { return number(PMIX_RANK_WILDCARD, PMIX_LOCAL_SIZE).value_or(0); }

  int host_of(int rank) override {
    if (const auto node = number(static_cast<pmix_rank_t>(rank), PMIX_NODEID)) return *node;
    throw Error("the launcher does not say which host rank {} is on", rank);
  }

  bool crowded() override { return pooled_cpus_outnumbered(*this); }

  void put(std::string_view key, Bytes value) override {
    // PMIx takes an empty object for a missing one, so each has a byte to spare at its end.
    std::string padded(reinterpret_cast<const char*>(value.data()), value.size());
    pmix_value_t object{.type = PMIX_BYTE_OBJECT, .data = {.bo = {padded.data(), padded.size() + 1}}};
    require(library_.put(PMIX_GLOBAL, own_key(key).c_str(), &object), "publish an address");
    uncommitted_ = true;
  }

  std::vector<std::byte> get(int rank, std::string_view key) override {
    const pmix_info_t limit = directive(PMIX_TIMEOUT, {.type = PMIX_INT, .data = {.integer = get_timeout_seconds}});
    const Value value = fetch(static_cast<pmix_rank_t>(rank), own_key(key).c_str(), limit);
    if (!value || value->type != PMIX_BYTE_OBJECT || value->data.bo.size == 0) {
      throw Error("rank {} has not published '{}'", rank, key);
    }
    const auto* first = reinterpret_cast<const std::byte*>(value->data.bo.bytes);
    return {first, first + value->data.bo.size - 1};
  }

  void begin_fence() override {
    if (std::exchange(uncommitted_, false)) require(library_.commit(), "publish an address");
    fence_open_ = true;
    const pmix_status_t status = library_.fence(nullptr, 0, &collect_data_, 1, end_fence, this);
    if (status == PMIX_OPERATION_SUCCEEDED) return end_fence(PMIX_SUCCESS, this);
    require(status, "enter a barrier");
  }

  bool fence_passed() override {
    if (eventfd_t count = 0; fence_open_ && ::eventfd_read(fence_signal_.get(), &count) == 0) {
      fence_open_ = false;
      require(fence_status_, "pass a barrier");
    }
    return !fence_open_;
  }

  int descriptor() const noexcept override { return fence_signal_.get(); }

  void finalize() override { require(library_.finalize(nullptr, 0), "take leave of the launcher"); }

  [[noreturn]] void abort(int exit_code) noexcept override {
    flush_standard_streams();
    // Some servers ignore an abort whose status is zero.
    library_.abort(exit_code != 0 ? exit_code : EXIT_FAILURE, "MPI_Abort", nullptr, 0);
    std::_Exit(exit_status_for(exit_code));
  }

 private:
  static std::string own_key(std::string_view key) { return fmt::format("weft.{}", key); }

  /// Runs on libpmix's thread.
  static void end_fence(pmix_status_t status, void* launcher) {
    Pmix& self = *static_cast<Pmix*>(launcher);
    const int signal = self.fence_signal_.get();
    self.fence_status_ = status;
    ::eventfd_write(signal, 1);
  }

  void require(pmix_status_t status, std::string_view action) const {
    if (status < PMIX_SUCCESS) throw Error("cannot {} through PMIx: {}", action, library_.describe(status));
  }

  Value fetch(pmix_rank_t rank, const char* key, const pmix_info_t& how) const {
    pmix_proc_t process = self_;
    process.rank = rank;
    pmix_value_t* value = nullptr;
    return Value(library_.get(&process, key, &how, 1, &value) == PMIX_SUCCESS ? value : nullptr);
  }

  /// A fact about the job. The launcher gave all that it knows at the start.
  std::optional<int> number(pmix_rank_t rank, const char* key) const {
    const Value value = fetch(rank, key, directive(PMIX_OPTIONAL, yes));
    if (!value || (value->type != PMIX_UINT32 && value->type != PMIX_INT)) return std::nullopt;
    return value->type == PMIX_INT ? value->data.integer : static_cast<int>(value->data.uint32);
  }

  static constexpr pmix_value_t yes{.type = PMIX_BOOL, .data = {.flag = true}};

  Library library_;
  pmix_proc_t self_{};
  int size_ = 0;
  bool uncommitted_ = false;

  const pmix_info_t collect_data_ = directive(PMIX_COLLECT_DATA, yes);  // read for as long as a fence is open
  Descriptor fence_signal_{checked(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "make an event descriptor")};
  std::atomic<pmix_status_t> fence_status_ = PMIX_SUCCESS;
  bool fence_open_ = false;
};

}  // namespace

std::unique_ptr<Launcher> connect_by_pmix() { return std::make_unique<Pmix>(); }

}  // namespace weft::runtime
