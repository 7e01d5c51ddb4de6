# Spreads messages between hosts over two network cards. Put the names or subnets of yours in the list.
#   mpiexec --config multi-rail.yaml -n 4 ./app

pml: ob1
btl:
  select: [self, sm, tcp]
  tcp:
    if_include: [eth0, eth1]   # or subnets, such as 10.1.0.0/16
