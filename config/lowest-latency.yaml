# The shortest path for small messages, for a job with a core for each rank.
#   mpiexec --config lowest-latency.yaml -n 4 ./app

pml: uniq            # one transport for each peer, with no scheduling across rails
progress:
  awake_time: 1h     # an idle rank keeps polling, so that no message has to wake it
