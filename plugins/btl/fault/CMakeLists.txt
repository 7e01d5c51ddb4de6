weft_add_plugin(btl fault SOURCES faulty_transport.cpp plugin.cpp)
# Tests and simulations reach the schedule as <weft/fault/schedule.hpp>.
weft_headers(fault USES framework)
