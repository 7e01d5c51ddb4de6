# Checksums, retransmission and failover on every transport. See docs/protocols.md.
pml:
  select: dr
  dr:
    timeout: 5min         # how long every path to a peer may be down before the job fails
