# Shared memory within a host, and UCX between hosts. See docs/fabrics.md.
btl:
  select: [self, sm, ucx]
  ucx:
    transports: [tcp]     # on a cluster: [rc] or [dc], or leave the line out; `ucx_info -d` lists them
    # devices: [mlx5_0:1] # by default, all of them
