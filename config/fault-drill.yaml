# Watch dr repair your own program: one fragment in a hundred meets each fault, and the job ends with a count of repairs.
pml: dr
btl:
  select: [self, fault]
  fault:
    transport: tcp
    seed: 1
    drop: 0.01
    duplicate: 0.01
    reorder: 0.01
    corrupt: 0.01
