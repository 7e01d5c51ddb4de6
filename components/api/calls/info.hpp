#pragma once

#include <string_view>

#include <weft/communicator/info.hpp>

namespace weft::api {

/// What MPI_INFO_ENV holds in a running job.
Ref<Info> environment_info();

void info_create_env(int argc, char** argv, Ref<Info>& info);
void info_get_string(const Info& info, std::string_view key, int& room, char* value, bool& found);
void info_get_nthkey(const Info& info, int position, char* key);
void info_get(const Info& info, std::string_view key, int length, char* value, bool& found);
void info_get_valuelen(const Info& info, std::string_view key, int& length, bool& found);

}  // namespace weft::api
