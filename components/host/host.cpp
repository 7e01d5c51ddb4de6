#include <algorithm>
#include <cerrno>
#include <csignal>

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <weft/framework/error.hpp>
#include <weft/host/host.hpp>

namespace weft::host {
namespace {

std::uint64_t inode_of(const char* path) {
  struct stat status {};
  checked(stat(path, &status), fmt::format("look at {}", path));
  return status.st_ino;
}

std::uint64_t inode_of(const Descriptor& file) {
  struct stat status {};
  checked(fstat(file.get(), &status), "look at shared memory");
  return status.st_ino;
}

int datagram_socket() noexcept { return socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0); }

}  // namespace

Neighbourhood Neighbourhood::of_this_process() {
  Neighbourhood here{.user = geteuid(),
                     .process_namespace = inode_of("/proc/self/ns/pid"),
                     .network_namespace = inode_of("/proc/self/ns/net")};
  const Descriptor boot(checked(open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC), "open the boot id"));
  checked(read(boot.get(), here.boot.data(), here.boot.size()), "read the boot id");
  return here;
}

bool has_ended(std::int32_t process, std::chrono::milliseconds patience) noexcept {
  static constinit bool can_open = true;  // Valgrind may lack the call, and complains of every try
  const Descriptor watched = can_open ? open_process(process) : Descriptor();
  can_open = can_open && (watched || errno != ENOSYS);
  if (!watched) return kill(process, 0) != 0 && errno == ESRCH;
  pollfd ending{watched.get(), POLLIN};
  return poll(&ending, 1, static_cast<int>(patience.count())) > 0;
}

Mapping::Mapping(const Descriptor& file, std::size_t offset, std::size_t size) : size_(size) {
  void* mapped = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), static_cast<off_t>(offset));
  if (mapped == MAP_FAILED) throw_system_error("map shared memory");
  data_ = static_cast<std::byte*>(mapped);
}

Mapping::~Mapping() {
  if (data_ != nullptr) munmap(data_, size_);
}

SharedFile::SharedFile(const char* label, std::size_t size)
    : file_(checked(memfd_create(label, MFD_CLOEXEC | MFD_ALLOW_SEALING), "make shared memory")) {
  // The kernel would answer with SIGXFSZ.
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur) {
    throw Error("{} bytes of shared memory are over the limit on the size of a file (raise it with `ulimit -f`)", size);
  }
  checked(ftruncate(file_.get(), static_cast<off_t>(size)), "size shared memory");
  checked(fcntl(file_.get(), F_ADD_SEALS, F_SEAL_SHRINK), "seal shared memory");
}

SharedFile::SharedFile(const Address& address) {
  const std::string path = fmt::format("/proc/{}/fd/{}", address.process, address.descriptor);
  const std::string action = fmt::format("open the shared memory at {}", path);
  file_ = Descriptor(checked(open(path.c_str(), O_RDWR | O_CLOEXEC | O_NONBLOCK), action));
  if (inode_of(file_) != address.inode) throw Error("cannot {}: its maker has closed it", action);
}

SharedFile::Address SharedFile::address() const { return {getpid(), file_.get(), inode_of(file_)}; }

// Binding to no name makes the kernel choose an abstract one: a zero byte and five characters.
Doorbell::Doorbell() : socket_(checked(datagram_socket(), "make a doorbell")) {
  sockaddr_un name{.sun_family = AF_UNIX};
  socklen_t size = sizeof name;
  checked(bind(socket_.get(), reinterpret_cast<sockaddr*>(&name), sizeof name.sun_family), "name a doorbell");
  checked(getsockname(socket_.get(), reinterpret_cast<sockaddr*>(&name), &size), "name a doorbell");
  std::copy_n(name.sun_path, address_.size(), address_.begin());
}

void Doorbell::ring(const Address& other) const noexcept {
  sockaddr_un name{.sun_family = AF_UNIX};
  std::ranges::copy(other, name.sun_path);
  const auto ring_from = [&](int socket) {
    return sendto(socket, "", 1, MSG_NOSIGNAL, reinterpret_cast<sockaddr*>(&name),
                  sizeof name.sun_family + other.size());
  };
  // Unread rings count against the sender's buffer, which waking some hundreds of ranks at once can fill.
  if (ring_from(socket_.get()) < 0 && errno == EAGAIN) ring_from(Descriptor(datagram_socket()).get());
}

void Doorbell::clear() const noexcept {
  for (char ring = 0; recv(socket_.get(), &ring, 1, 0) >= 0;) {
  }
}

}  // namespace weft::host
