pkg_check_modules(nettle REQUIRED IMPORTED_TARGET nettle>=3.5)
weft_add_plugin(btl tcp SOURCES greeting.cpp network.cpp path.cpp socket.cpp stream.cpp transport.cpp
                LIBRARIES PkgConfig::nettle)
