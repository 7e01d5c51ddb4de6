# Shared memory within a host, and libfabric between hosts. See docs/fabrics.md.
btl:
  select: [self, sm, ofi]
  ofi:
    provider: tcp         # on a cluster: verbs, efa, cxi, psm2...; `fi_info -t FI_EP_RDM` lists them
    # device: mlx5_0      # what fi_info calls a domain; by default, the provider's first
