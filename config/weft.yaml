# Weft's settings for everybody who uses this installation. A user's own file, the environment and the command line
# override them. `weft info` lists every parameter, and share/weft/config has examples.

# plugin_path: [/opt/weft-plugins]  # searched before lib/weft
# btl:
#   sm:
#     eager_limit: 256KiB
