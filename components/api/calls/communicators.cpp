#include <functional>

#include <weft/api/calls/arguments.hpp>
#include <weft/api/calls/communicators.hpp>
#include <weft/communicator/world.hpp>

namespace weft::api {
namespace {

constexpr std::string_view resource_key = "mpi_hw_resource_type";
constexpr std::string_view shared_memory = "mpi_shared_memory";

int host_of(const Communicator& comm, int rank) { return world::launcher().host_of(comm.group().world_rank(rank)); }

bool spans_hosts(const Communicator& comm) {
  for (int rank = 1; rank < comm.size(); ++rank) {
    if (host_of(comm, rank) != host_of(comm, 0)) return true;
  }
  return false;
}

/// The host is the one resource that communicators are split by.
bool splits_by_host(const Communicator& comm, SplitType type, const Info* info) {
  return type == SplitType::shared || (type == SplitType::unguided && spans_hosts(comm)) ||
         (type == SplitType::guided && info != nullptr && info->get(resource_key) == shared_memory);
}

int tag_for(std::string_view text) { return static_cast<int>(std::hash<std::string_view>()(text) & highest_tag); }

}  // namespace

Communicator& require_intra(Communicator& comm, const char* name) {
  if (comm.is_inter()) throw MpiError(ErrorClass::comm, "{} must not be an intercommunicator", name);
  return comm;
}

Communicator& require_inter(Communicator& comm, const char* name) {
  if (!comm.is_inter()) throw MpiError(ErrorClass::comm, "{} must be an intercommunicator", name);
  return comm;
}

void throw_no_member(int rank, const Group& group, const char* name) {
  throw MpiError(ErrorClass::rank, "{} is {}, but the group has {} members", name, rank, group.size());
}

std::string_view trimmed_name(std::string_view name, std::size_t room) {
  name = name.substr(0, room - 1);
  return name.substr(0, name.find_last_not_of(' ') + 1);
}

Ref<Communicator> apply_hints(Ref<Communicator> comm, const Info* info) {
  if (comm != nullptr && info != nullptr) comm->hints.update(*info);
  return comm;
}

void comm_idup_with_info(Communicator& comm, const Info* info, Ref<Communicator>& newcomm, request::Request*& request) {
  const construction::PendingDuplicate pending = construction::start_duplicate(comm);
  newcomm = apply_hints(pending.communicator, info);
  request = pending.request;
}

void comm_split(Communicator& comm, int colour, int key, Ref<Communicator>& newcomm) {
  if (colour < 0 && colour != undefined) {
    throw MpiError(ErrorClass::arg, "color is {}, but must be MPI_UNDEFINED or not negative", colour);
  }
  newcomm = construction::split(comm, colour, key);
}

void comm_split_type(Communicator& comm, SplitType type, int key, Info* info, Ref<Communicator>& newcomm) {
  const int colour = splits_by_host(comm, type, info) ? host_of(comm, comm.rank()) : undefined;
  newcomm = apply_hints(construction::split(comm, colour, key), info);
  if (type == SplitType::unguided && newcomm != nullptr && info != nullptr) info->set(resource_key, shared_memory);
}

void comm_create_from_group(Group& group, std::string_view tag, const Info* info, ErrorHandler& handler,
                            Ref<Communicator>& newcomm) {
  require_running();
  newcomm = apply_hints(construction::create_among(*world::comm_world, group, tag_for(tag)), info);
  if (newcomm != nullptr) newcomm->error_handler = &handler;
}

void intercomm_create(Communicator& side, int leader, Communicator* bridge, int remote_leader, int tag,
                      Ref<Communicator>& newcomm) {
  if (bridge != nullptr) require_member(remote_leader, bridge->peers(), "remote_leader");
  newcomm = construction::connect(side, leader, {bridge, remote_leader, tag});
}

void intercomm_create_from_groups(Group& local, int leader, const Group& remote, int remote_leader,
                                  std::string_view tag, const Info* info, ErrorHandler& handler,
                                  Ref<Communicator>& newcomm) {
  if (remote.size() == 0) return;
  Ref<Communicator> side;
  comm_create_from_group(local, tag, nullptr, handler, side);
  if (side == nullptr) return;
  construction::Bridge bridge{world::comm_world, proc_null, tag_for(tag)};
  if (side->rank() == require_member(leader, local, "local_leader")) {
    bridge.remote_leader = remote.world_rank(require_member(remote_leader, remote, "remote_leader"));
  }
  newcomm = apply_hints(construction::connect(*side, leader, bridge), info);
}

void comm_disconnect(Communicator& comm) {
  comm.collectives.run({collective::Collective::barrier});
  comm.retire();
}

}  // namespace weft::api
