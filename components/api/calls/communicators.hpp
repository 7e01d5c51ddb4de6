#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <weft/communicator/construction.hpp>
#include <weft/communicator/groups.hpp>
#include <weft/communicator/info.hpp>

namespace weft::api {

enum class SplitType : std::uint8_t { none, shared, guided, unguided };

[[noreturn, gnu::cold]] void throw_no_member(int rank, const Group& group, const char* name);

// Each gives back its first argument, or throws an error that names it.
Communicator& require_intra(Communicator& comm, const char* name);
Communicator& require_inter(Communicator& comm, const char* name);
inline int require_member(int rank, const Group& group, const char* name) {
  if (rank < 0 || rank >= group.size()) throw_no_member(rank, group, name);
  return rank;
}

/// What fits into `room` bytes with a terminator, less the spaces at its end.
std::string_view trimmed_name(std::string_view name, std::size_t room);
/// Either may be null. Gives back `comm`.
Ref<Communicator> apply_hints(Ref<Communicator> comm, const Info* info);

inline void comm_compare(const Communicator& first, const Communicator& second, groups::Likeness& result) noexcept {
  const auto members =
      std::max(groups::compare(first.group(), second.group()), groups::compare(first.peers(), second.peers()));
  result = &first == &second ? groups::Likeness::identical : std::max(members, groups::Likeness::congruent);
}

void comm_idup_with_info(Communicator& comm, const Info* info, Ref<Communicator>& newcomm, request::Request*& request);
void comm_split(Communicator& comm, int colour, int key, Ref<Communicator>& newcomm);
void comm_split_type(Communicator& comm, SplitType type, int key, Info* info, Ref<Communicator>& newcomm);
void comm_create_from_group(Group& group, std::string_view tag, const Info* info, ErrorHandler& handler,
                            Ref<Communicator>& newcomm);
void intercomm_create(Communicator& side, int leader, Communicator* bridge, int remote_leader, int tag,
                      Ref<Communicator>& newcomm);
void intercomm_create_from_groups(Group& local, int leader, const Group& remote, int remote_leader,
                                  std::string_view tag, const Info* info, ErrorHandler& handler,
                                  Ref<Communicator>& newcomm);
void comm_disconnect(Communicator& comm);

}  // namespace weft::api
