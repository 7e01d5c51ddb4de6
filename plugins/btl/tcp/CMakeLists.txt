pkg_check_modules(nettle REQUIRED IMPORTED_TARGET GLOBAL nettle>=3.5)

# What the tests use to play the other end of a connection.
add_library(tcp_parts STATIC greeting.cpp network.cpp socket.cpp stream.cpp)
target_include_directories(tcp_parts INTERFACE .)
target_link_libraries(tcp_parts PUBLIC weft weft::btl PkgConfig::nettle)

weft_add_plugin(btl tcp SOURCES dialling.cpp path.cpp transport.cpp LIBRARIES tcp_parts)
