#include <weft/context/context.hpp>

namespace weft {

constinit Immortal<Registry<Object<Context>>> Context::registry;
constinit Immortal<Registry<Object<ErrorHandler>>> ErrorHandler::registry;

}  // namespace weft
